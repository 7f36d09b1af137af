// SPDX-License-Identifier: GPL-2.0
/* What top shows, wherever it is shown. */

#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "formats/frame.h"

#define HISTORY		200
#define LABEL_WIDTH	16
#define FIGURE_WIDTH	11
#define BAR_WIDTH	20
#define HISTORY_COLUMN	(2 + LABEL_WIDTH + 1 + FIGURE_WIDTH + 2 + BAR_WIDTH + 3)
/* The least that prints as more than 100.0 %. */
#define OVERFULL	100.05

/* A partition's latest figures, the newest last. */
struct history {
	int length;
	double figure[HISTORY][MAX_EVENTS];
};

/* Level 0 is for exactly nothing, and 8 is full. */
static const char *level_symbol(int level)
{
	static const char * const blocks[] = {
		"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"
	};
	static const char * const ascii[] = { ".", "_", ",", "-", "=", "+", "*", "%", "#" };

	return (strcmp(nl_langinfo(CODESET), "UTF-8") ? ascii : blocks)[level];
}

/* Adds the latest interval to each partition's history. */
void frame_remember(struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		struct history *history = part->priv ?: must(calloc(1, sizeof(*history)));

		memmove(history->figure[0], history->figure[1],
			sizeof(history->figure) - sizeof(history->figure[0]));
		/* Also for events that are yet to be met, which had no figure until then. */
		for (event = 0; event < MAX_EVENTS; event++)
			history->figure[HISTORY - 1][event] = interval_figure(&part->last, event);
		history->length = MIN(history->length + 1, HISTORY);
		part->priv = history;
	}
}

static void put_and_free(const struct canvas *canvas, enum style style, char *text)
{
	canvas->put(style, text);
	free(text);
}

#define put_format(canvas, style, ...)	put_and_free(canvas, style, format_text(__VA_ARGS__))

static int oldest_shown(const struct canvas *canvas, const struct history *history)
{
	return HISTORY - MIN(history->length, MAX(canvas->columns - 1 - HISTORY_COLUMN, 0));
}

static double peak(const struct canvas *canvas, const struct history *history, enum event event)
{
	double highest = fmax(0, history->figure[HISTORY - 1][event]);

	for (int i = oldest_shown(canvas, history); i < HISTORY; i++)
		highest = fmax(highest, history->figure[i][event]);
	return highest;
}

static void draw_history(const struct canvas *canvas, const struct history *history,
			 enum event event, enum style style)
{
	bool percent = events[event].unit == UNIT_PERCENT;
	double full = percent ? 100 : peak(canvas, history, event);

	for (int i = oldest_shown(canvas, history); i < HISTORY; i++) {
		double figure = history->figure[i][event];

		if (isnan(figure))
			canvas->put(STYLE_PLAIN, " ");
		else if (history->figure[i][EVENT_LOST])
			canvas->put(STYLE_LOSS, "!");
		else if (percent && figure >= OVERFULL)
			canvas->put(STYLE_CAVEAT, "^");
		else if (!figure)
			canvas->put(STYLE_PLAIN, level_symbol(0));
		else
			canvas->put(style, level_symbol(MAX(1, lround(8 * figure / full))));
	}
}

static void draw_bar(const struct canvas *canvas, double percent, enum style style)
{
	int width = BAR_WIDTH - MAX(HISTORY_COLUMN + 1 - canvas->columns, 0);

	canvas->put(STYLE_PLAIN, "[");
	for (int cell = 0; cell < width; cell++)
		canvas->put(style, percent * width / 100 >= cell + 0.5 ? level_symbol(8) : " ");
	if (percent >= OVERFULL)
		canvas->put(STYLE_CAVEAT, "> ");
	else
		canvas->put(STYLE_PLAIN, "] ");
}

static const char *figure_prefix(const struct pmu *pmu, enum event event)
{
	if (!is_busy_event(event) || !pmu_caveat(pmu))
		return "";
	return pmu_gives_upper_bound(pmu) ? "<=" : "~";
}

static void draw_row(const struct canvas *canvas, const struct partition *part, enum event event)
{
	enum style style = is_busy_event(event) ? STYLE_LOAD : STYLE_TRAFFIC;
	double figure = interval_figure(&part->last, event);
	struct figure_text text = figure_text(event, figure);
	const char *prefix = figure_prefix(&part->pmu, event);

	put_format(canvas, STYLE_PLAIN, "  %-*s ", LABEL_WIDTH, events[event].label);
	if (part->no_slot & EVENT_BIT(event)) {
		canvas->put(STYLE_CAVEAT, "no free counter slot\n");
		return;
	}
	if (isnan(figure)) {
		canvas->put(STYLE_PLAIN, "measuring\n");
		return;
	}

	put_format(canvas, STYLE_TITLE, "%*s%s", MAX(FIGURE_WIDTH - (int)strlen(text.text), 0),
		   prefix, text.text);
	canvas->put(STYLE_LOSS, part->last.count[EVENT_LOST] ? "! " : "  ");
	if (events[event].unit == UNIT_PERCENT)
		draw_bar(canvas, figure, style);
	else if (canvas->columns > HISTORY_COLUMN)
		put_format(canvas, STYLE_PLAIN, " peak %-*s", BAR_WIDTH - 3,
			   figure_text(event, peak(canvas, part->priv, event)).text);
	draw_history(canvas, part->priv, event, style);
	canvas->put(STYLE_PLAIN, "\n");
}

static void draw_heading(const struct canvas *canvas, const struct partition *part)
{
	const struct pmu *pmu = &part->pmu;

	put_format(canvas, STYLE_TITLE, "%s  %s", pmu->name, pmu->device);
	put_format(canvas, STYLE_PLAIN, "  partition %s  %s", pmu->partition, pmu->source);
	if (!pmu_is(pmu, "active"))
		put_format(canvas, STYLE_CAVEAT, "  [%s]", pmu->state);
	if (pmu_caveat(pmu))
		put_format(canvas, STYLE_CAVEAT, "  [%s]", pmu_caveat(pmu));
	if (part->last.count[EVENT_RESETS])
		canvas->put(STYLE_LOSS, "  [reset]");
	if (part->last.count[EVENT_LOST])
		canvas->put(STYLE_LOSS, "  [lost samples]");
	if (part->error)
		put_format(canvas, STYLE_LOSS, "  [cannot count: %s]", strerror(part->error));
	if (pmu_misses_work(pmu))
		put_format(canvas, STYLE_CAVEAT, "  [unseen: %s]", pmu->unseen);
	canvas->put(STYLE_PLAIN, "\n");
}

void frame_draw(const struct canvas *canvas, const struct monitor *monitor)
{
	const uint64_t in_heading = EVENT_BIT(EVENT_RESETS) | EVENT_BIT(EVENT_LOST);
	bool empty = true;
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		canvas->put(STYLE_PLAIN, empty ? "" : "\n");
		draw_heading(canvas, part);
		for_each_event(event, (part->group.open | part->no_slot) & ~in_heading)
			draw_row(canvas, part, event);
		empty = false;
	}
	if (empty)
		canvas->put(STYLE_CAVEAT, "waiting for a GPU with a PMU\n");
}
