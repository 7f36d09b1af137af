// SPDX-License-Identifier: GPL-2.0
/* One screenful of top, for a terminal or for --frame. A program's frames are another matter. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "model/fields.h"
#include "output/frame.h"
#include "output/process_table.h"

#define HISTORY		200
#define LABEL_WIDTH	16
#define FIGURE_WIDTH	11
#define BAR_WIDTH	20
#define HISTORY_COLUMN	(2 + LABEL_WIDTH + 1 + FIGURE_WIDTH + 2 + BAR_WIDTH + 3)
#define BRIEF_BAR_WIDTH	10
#define MARKS_COLUMN	57
/* A blank line, the table's heading, and its first rows. */
#define PROCESS_ROWS	5
#define NOTE_ROWS	2
/* The least that prints as more than 100.0 %. */
#define OVERFULL	100.05

/* A partition's latest figures and doubts, of the @length intervals that there have been. */
struct history {
	uint64_t length;
	double figure[HISTORY][MAX_EVENTS];
	uint64_t doubtful[HISTORY];
};

/* The latest interval has an @age of 1. */
static double past(const struct history *history, int age, enum event event)
{
	return history->figure[(history->length - age) % HISTORY][event];
}

/* Level 0 is for exactly nothing, and 8 is full. */
static const char *level_symbol(int level)
{
	static const char * const blocks[] = {
		"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"
	};
	static const char * const ascii[] = { ".", "_", ",", "-", "=", "+", "*", "%", "#" };

	return (canvas_is_utf8() ? blocks : ascii)[level];
}

/* Adds the latest interval to each partition's history. */
void frame_remember(struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		struct history *history = part->history ?: must(calloc(1, sizeof(*history)));
		unsigned int row = history->length++ % HISTORY;

		history->doubtful[row] = part->last.doubtful;
		/* Also for unused places in events[]: an event added later had no figure here. */
		for (event = 0; event < MAX_EVENTS; event++)
			history->figure[row][event] = interval_figure(&part->last, event);
		part->history = history;
	}
}

/* How many intervals fit to the right of @column. */
static int oldest_shown(const struct canvas *canvas, const struct history *history, int column)
{
	return MIN((int)MIN(history->length, HISTORY), MAX(canvas->columns - 1 - column, 0));
}

static double peak(const struct canvas *canvas, const struct history *history, enum event event)
{
	double highest = fmax(0, past(history, 1, event));

	for (int age = oldest_shown(canvas, history, HISTORY_COLUMN); age; age--)
		highest = fmax(highest, past(history, age, event));
	return highest;
}

static void draw_history(const struct canvas *canvas, const struct history *history,
			 enum event event, enum style style, int column)
{
	bool percent = events[event].unit == UNIT_PERCENT;
	double full = percent ? 100 : peak(canvas, history, event);

	for (int age = oldest_shown(canvas, history, column); age; age--) {
		double figure = past(history, age, event);

		if (isnan(figure))
			canvas->put(STYLE_PLAIN, " ");
		else if (history->doubtful[(history->length - age) % HISTORY] & EVENT_BIT(event))
			canvas->put(STYLE_LOSS, "!");
		else if (percent && figure >= OVERFULL)
			canvas->put(STYLE_CAVEAT, "^");
		else if (!figure)
			canvas->put(STYLE_PLAIN, level_symbol(0));
		else
			canvas->put(style, level_symbol(MAX(1, lround(8 * figure / full))));
	}
}

static void draw_bar(const struct canvas *canvas, double percent, enum style style, int width)
{
	canvas->put(STYLE_PLAIN, "[");
	for (int cell = 0; cell < width; cell++)
		canvas->put(style, percent * width / 100 >= cell + 0.5 ? level_symbol(8) : " ");
	if (percent >= OVERFULL)
		canvas->put(STYLE_CAVEAT, "> ");
	else
		canvas->put(STYLE_PLAIN, "] ");
}

const char *figure_prefix(const struct partition *part, enum event event)
{
	if (!is_busy_event(event) || !source_caveat(part))
		return "";
	return source_gives_upper_bound(part) ? "<=" : "~";
}

static void draw_figure(const struct canvas *canvas, const struct partition *part, enum event event,
			double figure)
{
	struct figure_text text = figure_text(event, figure);

	put_format(canvas, STYLE_TITLE, "%*s%s", MAX(FIGURE_WIDTH - (int)strlen(text.text), 0),
		   figure_prefix(part, event), text.text);
	canvas->put(STYLE_LOSS, part->last.doubtful & EVENT_BIT(event) ? "! " : "  ");
}

static void draw_row(const struct canvas *canvas, const struct partition *part, enum event event)
{
	enum style style = is_busy_event(event) ? STYLE_LOAD : STYLE_TRAFFIC;
	double figure = interval_figure(&part->last, event);
	const struct history *history = part->history;

	put_format(canvas, STYLE_PLAIN, "  %-*s ", LABEL_WIDTH, events[event].label);
	if (part->no_slot & EVENT_BIT(event)) {
		canvas->put(STYLE_CAVEAT, "no free counter slot\n");
		return;
	}
	if (isnan(figure)) {
		canvas->put(STYLE_PLAIN, "measuring\n");
		return;
	}

	draw_figure(canvas, part, event, figure);
	if (events[event].unit == UNIT_PERCENT)
		draw_bar(canvas, figure, style,
			 BAR_WIDTH - MAX(HISTORY_COLUMN + 1 - canvas->columns, 0));
	else if (canvas->columns > HISTORY_COLUMN)
		put_format(canvas, STYLE_PLAIN, " peak %-*s", BAR_WIDTH - 3,
			   figure_text(event, peak(canvas, history, event)).text);
	draw_history(canvas, history, event, style, HISTORY_COLUMN);
	canvas->put(STYLE_PLAIN, "\n");
}

void frame_draw_heading(const struct canvas *canvas, const struct partition *part)
{
	put_format(canvas, STYLE_TITLE, "%s  ", part->name);
	put_and_free(canvas, STYLE_TITLE, printable(part->gpu->name));
	if (is_whole_gpu(part))
		canvas->put(STYLE_PLAIN, "  the whole GPU");
	else
		put_format(canvas, STYLE_PLAIN, "  partition %u", part->number);
	if (part->profile) {
		canvas->put(STYLE_PLAIN, " (");
		put_and_free(canvas, STYLE_PLAIN, printable(part->profile));
		canvas->put(STYLE_PLAIN, ")");
	}
	put_format(canvas, STYLE_PLAIN, "  %s", part->source.name);
	if (part->bytes_used >= 0 && part->bytes_total > 0)
		put_format(canvas, STYLE_TRAFFIC, "  %.1f/%.1f GiB", part->bytes_used / GIBIBYTE,
			   part->bytes_total / GIBIBYTE);
	if (!state_is(part, "active"))
		put_format(canvas, STYLE_CAVEAT, "  [%s]", part->source.state);
	if (source_caveat(part))
		put_format(canvas, STYLE_CAVEAT, "  [%s]", source_caveat(part));
	if (part->last.count[EVENT_RESETS])
		canvas->put(STYLE_LOSS, "  [reset]");
	if (part->last.count[EVENT_LOST])
		canvas->put(STYLE_LOSS, "  [lost samples]");
	if (part->error)
		put_format(canvas, STYLE_LOSS, "  [cannot count: %s]", strerror(part->error));
	if (source_misses_work(part))
		put_format(canvas, STYLE_CAVEAT, "  [unseen: %s]", part->source.unseen);
	canvas->put(STYLE_PLAIN, "\n");
}

static void print_reading(FILE *file, const struct field *field, const struct gpu *gpu)
{
	double figure = gpu->sensors[field->sensor] / field->screen.scale;
	double total = gpu->sensors[field->screen.total] / field->screen.scale;
	int decimals = figure < 99.95 || field->screen.total ? field->screen.decimals : 0;
	const char *unit = field->screen.unit;

	if (isnan(figure) || (field->screen.total && isnan(total)))
		return;
	if (gpu->sensors[field->sensor] <= gpu->sensors[field->screen.if_above])
		return;
	fprintf(file, "  %.*f", decimals, figure);
	if (field->screen.total)
		fprintf(file, "/%.*f", decimals, total);
	while ((*unit & 0x80) && !canvas_is_utf8())
		unit++;
	fprintf(file, " %s", unit);
}

/* Each reading begins with two spaces. */
static char *describe_readings(const struct gpu *gpu)
{
	char *text;
	size_t size;
	FILE *file = must(open_memstream(&text, &size));

	for (const struct field *field = fields; field->records; field++) {
		if (field->screen.unit)
			print_reading(file, field, gpu);
	}
	fclose(file);
	return must(text);
}

/* One line, in which the model's name gives way to the readings. */
static void draw_device(const struct canvas *canvas, const struct gpu *gpu, const char *title)
{
	const char *model = gpu->vendor_model ?: gpu->model;
	char *name = format_text("  %s%s%s", gpu->driver ?: "no driver", model ? "  " : "",
				 model ?: "");
	char *readings = describe_readings(gpu);
	int left = canvas->columns - 1;

	left -= put_cut(canvas, STYLE_TITLE, title, left / 3);
	left -= put_cut(canvas, STYLE_PLAIN, name, left - (int)strlen(readings));
	put_cut(canvas, STYLE_TRAFFIC, readings, left);
	canvas->put(STYLE_PLAIN, "\n");
	free(readings);
	free(name);
}

static uint64_t shown_events(const struct partition *part)
{
	return (part->counting | part->no_slot) & ~IN_HEADING;
}

static void draw_in_full(const struct canvas *canvas, const struct partition *part)
{
	enum event event;

	frame_draw_heading(canvas, part);
	if (part == part->gpu->first && part->gpu->driver)
		draw_device(canvas, part->gpu, "");
	for_each_event(event, shown_events(part))
		draw_row(canvas, part, event);
}

/* Reads and writes together, if both are counted. */
static void draw_memory_traffic(const struct canvas *canvas, const struct interval *last)
{
	uint64_t set = EVENT_BIT(EVENT_MEMORY_READ) | EVENT_BIT(EVENT_MEMORY_WRITE);
	enum event event = event_find("memory-bytes");
	double traffic = 0;

	if (event != NO_EVENT && (last->counted & EVENT_BIT(event)))
		set = EVENT_BIT(event);
	for_each_event(event, set)
		traffic += interval_figure(last, event);

	put_format(canvas, STYLE_TRAFFIC, "%9s",
		   isnan(traffic) ? "" : figure_text(EVENT_MEMORY_READ, traffic).text);
	canvas->put(STYLE_LOSS, !isnan(traffic) && (last->doubtful & set) ? "!" : " ");
}

/* Draws the notes that no figure's ! covers, and the history in the room that is left. */
static void draw_brief_marks(const struct canvas *canvas, const struct partition *part,
			     enum event load)
{
	bool active = state_is(part, "active");
	bool unmarked_loss = load == NO_EVENT && part->last.count[EVENT_LOST];
	char *marks = format_text("%s%s%s%s%s%s%s", part->error ? "[cannot count]" : "",
				  active ? "" : "[", active ? "" : part->source.state,
				  active ? "" : "]", unmarked_loss ? "[lost]" : "",
				  part->last.count[EVENT_RESETS] ? "[reset]" : "",
				  source_misses_work(part) ? "[unseen]" : "");
	int used = put_cut(canvas, STYLE_CAVEAT, marks, canvas->columns - 1 - MARKS_COLUMN);

	if (load != NO_EVENT)
		draw_history(canvas, part->history, load, STYLE_LOAD,
			     MARKS_COLUMN + used);
	free(marks);
}

static void draw_briefly(const struct canvas *canvas, const struct partition *part)
{
	enum event load = main_load(part);

	canvas->put(STYLE_PLAIN, "  ");
	put_column(canvas, STYLE_PLAIN, part->name, strlen("gpu_pmu_255"));
	if (load == NO_EVENT) {
		put_format(canvas, STYLE_PLAIN, "%-*s", 7 + FIGURE_WIDTH + BRIEF_BAR_WIDTH + 5,
			   is_whole_gpu(part) ? "the whole GPU" : "");
	} else {
		const char *label = events[load].label;
		double figure = interval_figure(&part->last, load);

		put_format(canvas, STYLE_PLAIN, "%-7.*s", (int)MIN(strcspn(label, "-"), 7), label);
		draw_figure(canvas, part, load, figure);
		draw_bar(canvas, figure, STYLE_LOAD, BRIEF_BAR_WIDTH);
	}
	draw_memory_traffic(canvas, &part->last);
	draw_brief_marks(canvas, part, load);
	canvas->put(STYLE_PLAIN, "\n");
}

/* Whether the full view leaves room for some processes, however many there are just now. */
bool frame_fits(const struct monitor *monitor, int rows)
{
	struct partition *part;

	rows -= monitor->note ? NOTE_ROWS : 0;
	rows -= process_table_is_shown(monitor) ? PROCESS_ROWS : 0;
	for_each_partition(part, monitor)
		rows -= 2 + (part == part->gpu->first) +
			__builtin_popcountll(shown_events(part));
	return rows >= -1;
}

/* A @brief frame has a line for each device and one for each partition. */
void frame_draw(const struct canvas *canvas, const struct monitor *monitor, bool brief)
{
	const struct gpu *previous = NULL;
	struct partition *part;

	if (monitor->note) {
		put_and_free(canvas, STYLE_CAVEAT, printable(monitor->note));
		canvas->put(STYLE_CAVEAT, "\n");
	}
	for_each_partition(part, monitor) {
		if (brief) {
			if (part->gpu != previous)
				draw_device(canvas, part->gpu, part->gpu->name);
			draw_briefly(canvas, part);
		} else {
			canvas->put(STYLE_PLAIN, previous ? "\n" : "");
			draw_in_full(canvas, part);
		}
		previous = part->gpu;
	}
	if (!previous)
		canvas->put(STYLE_CAVEAT, "waiting for a GPU with a PMU\n");
	if (process_table_is_shown(monitor)) {
		canvas->put(STYLE_PLAIN, "\n");
		process_table_draw(canvas, monitor);
	}
}
