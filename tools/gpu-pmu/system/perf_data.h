/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a perf.data file, and writing a copy whose samples have other weights. */
#ifndef PERF_DATA_H
#define PERF_DATA_H

#include <linux/perf_event.h>

#include "base/util.h"

/**
 * struct perf_data - a file that perf record has written on this machine
 * @bytes: all of it
 * @size: its length
 * @ids: the ID and attributes of each event that perf opened, in the order of the IDs
 * @nr_ids: how many there are
 * @stack_attr: the attributes of an event whose samples have the user's stack
 * @attr_size: their length, which a newer perf may have made more than we know
 */
struct perf_data {
	const char *bytes;
	size_t size;
	struct event_id *ids;
	size_t nr_ids;
	const struct perf_event_attr *stack_attr;
	uint32_t attr_size;
};

/* How each sample begins, with the options that perf_record_start() gives. */
struct sample_head {
	struct perf_event_header header;
	uint64_t id, ip;
	uint32_t pid, tid;
	uint64_t time, address, cpu, period;
};

/**
 * struct perf_sample - the parts of a sample in the file
 * @head: its start
 * @config: its event's
 * @raw: its raw data
 * @raw_size: their length
 * @regs: the user's registers, after a word that says their kind
 * @regs_size: the length of both, or 0 if the event has no registers
 * @stack: the user's stack
 * @stack_size: how much of that the kernel could copy
 */
struct perf_sample {
	const struct sample_head *head;
	uint64_t config;
	const void *raw;
	uint32_t raw_size;
	const void *regs;
	size_t regs_size;
	const void *stack;
	uint64_t stack_size;
};

/* A sample becomes @count samples, each of which has this @period. */
struct copies {
	uint64_t count;
	uint64_t period;
};

/**
 * struct reweighting - the one event of a copy
 * @name: what perf is to call it
 * @config: its config
 * @period: its sample_period
 * @weigh: says what becomes of a sample. It is asked twice.
 * @context: is passed to @weigh
 */
struct reweighting {
	const char *name;
	uint64_t config;
	uint64_t period;
	struct copies (*weigh)(const void *context, const struct perf_sample *sample);
	const void *context;
};

void perf_data_open(struct perf_data *data, int fd);
const struct perf_event_header *perf_data_next(const struct perf_data *data,
					       const struct perf_event_header *previous);
struct perf_sample perf_data_sample(const struct perf_data *data,
				    const struct perf_event_header *record);
void perf_data_write(FILE *file, const struct perf_data *data, const struct reweighting *event);

#endif
