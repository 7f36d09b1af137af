/* SPDX-License-Identifier: GPL-2.0 */
/* The table of what is shown of a partition and its GPU. Each output walks it. */
#ifndef FIELDS_H
#define FIELDS_H

#include "model/partition.h"

#define GIBIBYTE	(1024 * 1024 * 1024)

enum field_type {
	/* A figure of the whole GPU. It is in top's records, and a metric. */
	FIELD_READING,
	FIELD_NUMBER,
	FIELD_FLAG,
	FIELD_TEXT,
	/* Text that is a list, with a space between two words. */
	FIELD_WORDS,
	FIELD_EVENTS,
	/* A figure for each event before NR_FIXED_EVENTS, or for each of the others. */
	FIELD_FIXED_FIGURES,
	FIELD_OTHER_FIGURES,
	FIELD_PROCESSES,
};

/* The records that have a field. IN_INFO makes text a label of the metric "info". */
enum { IN_LIST = 1, IN_STAT = 2, IN_TOP = 4, IN_INFO = 8 };

/**
 * struct field - one row. A reader gives NAN or NULL where there is no value.
 * @key: its name in JSON and CSV
 * @type: its kind, which says which of the next four reads it
 * @records: IN_LIST and the like
 * @sensor: that of a FIELD_READING
 * @number: reads a FIELD_NUMBER or FIELD_FLAG
 * @text: reads a FIELD_TEXT or FIELD_WORDS
 * @events: reads a FIELD_EVENTS
 * @decimals: of a number or reading, in records and metrics
 * @metric: its name as a metric, or NULL. Several rows may share one.
 * @help: that metric's description, in the first of its rows
 * @label: a further label of that metric, with its value
 * @screen: how top shows a reading; it has no @screen.unit if another row shows it
 * @screen.unit: follows the figure
 * @screen.scale: how much of the reading is one such unit
 * @screen.decimals: for a figure below 100
 * @screen.total: if set, the sensor that the figure is a part of
 * @screen.if_above: if set, a sensor that the figure must exceed to be worth the room
 */
struct field {
	const char *key;
	enum field_type type;
	unsigned int records;
	enum sensor sensor;
	double (*number)(const struct partition *part);
	const char *(*text)(const struct partition *part);
	uint64_t (*events)(const struct partition *part);
	int decimals;
	const char *metric;
	const char *help;
	const char *label;
	struct {
		const char *unit;
		double scale;
		int decimals;
		enum sensor total;
		enum sensor if_above;
	} screen;
};

/* In the order of CSV's columns. It ends with a row that no record has. */
extern const struct field fields[];

#endif
