// SPDX-License-Identifier: GPL-2.0
/* What stat prints. */

#include <string.h>
#include <sys/param.h>

#include "output/estimates.h"
#include "output/frame.h"
#include "output/frame_figures.h"
#include "output/limits.h"
#include "output/mean.h"
#include "output/records.h"
#include "output/summary.h"

struct line {
	struct tally amount;
	struct tally figure;
	bool doubtful;
};

static FILE *output;

static void put_text(enum style style, const char *text)
{
	(void)style;
	fputs(text, output);
}

static const struct canvas canvas = { .columns = 80, .put = put_text };

static void add_to_line(struct line *line, double amount, double figure, bool doubtful)
{
	line->doubtful |= doubtful || isnan(amount);
	if (isnan(amount))
		return;
	tally_add(&line->amount, amount);
	tally_add(&line->figure, figure);
}

static double amount_of(const struct result *result, enum event event)
{
	return result->counted_ns[event] ? (double)result->count[event] : NAN;
}

static double figure_of(const struct result *result, enum event event)
{
	if (!result->counted_ns[event])
		return NAN;
	return event_figure(event, result->count[event], result->counted_ns[event]);
}

static uint64_t counted_events(const struct result *result)
{
	uint64_t set = 0;
	enum event event;

	for_each_event(event, ALL_EVENTS)
		set |= result->counted_ns[event] ? EVENT_BIT(event) : 0;
	return set;
}

static uint64_t doubtful_events(const struct result *result)
{
	return (result->missed | result->doubtful) & ~EVENT_BIT(EVENT_LOST);
}

/* @unit_of is an event that has the line's unit. */
static void write_line(const char *label, const struct line *line, enum event unit_of,
		       const char *prefix)
{
	const struct tally *amount = &line->amount;
	const struct unit_info *unit = &units[events[unit_of].unit];
	char *figure = format_text("%s%s", prefix, figure_text(unit_of, line->figure.mean).text);

	fprintf(output, "  %-18s %15.*f %1s", label, MIN(unit->amount_decimals, 6),
		amount->mean / unit->counts_per_amount, unit->amount_symbol);
	fprintf(output, " %12s%s", figure, line->doubtful ? "!" : "");
	if (amount->count > 1 && amount->mean)
		fprintf(output, "%s  +- %.1f %%", line->doubtful ? "" : " ",
			100 * tally_deviation(amount) / amount->mean);
	fputc('\n', output);
	free(figure);
}

/* In a run that ended before the partition appeared, nothing was counted. */
static const struct result *result_in(const struct run *run, size_t index)
{
	static const struct result none = { .own_ns = NAN };

	return result_at(run, index) ?: &none;
}

static void write_event(const struct run *runs, size_t count, size_t index, enum event event)
{
	const struct partition *part = runs[count - 1].results[index].part;
	bool no_slot = false;
	struct line line = {};

	for (const struct run *run = runs; run < runs + count; run++) {
		const struct result *result = result_in(run, index);

		add_to_line(&line, amount_of(result, event), figure_of(result, event),
			    doubtful_events(result) & EVENT_BIT(event));
		no_slot |= (result->no_slot & EVENT_BIT(event)) != 0;
	}
	if (line.amount.count)
		write_line(events[event].label, &line, event, figure_prefix(part, event));
	else if (no_slot)
		fprintf(output, "  %-18s no free counter slot\n", events[event].label);
}

static void write_own_time(const char *label, const struct partition *part, const struct line *own)
{
	if (!own->amount.count)
		return;
	write_line(label, own, EVENT_ANY, part->processes.estimated ? "~" : "");
	if (task_pmu_misses_more(part))
		fprintf(output, "    [unseen: %s]\n", part->task_unseen);
}

static void write_partition(const struct plan *plan, const struct run *runs, size_t count,
			    size_t index)
{
	struct partition whole = *runs[count - 1].results[index].part;
	struct line own = {};
	bool unfed = false;
	enum event event;

	whole.last = (struct interval){};
	for (const struct run *run = runs; run < runs + count; run++) {
		const struct result *result = result_in(run, index);

		whole.last.count[EVENT_LOST] += result->count[EVENT_LOST];
		whole.last.count[EVENT_RESETS] += result->count[EVENT_RESETS];
		unfed |= result->unfed;
		add_to_line(&own, result->own_ns, 100 * result->own_ns / run->elapsed_ns,
			    result->own_doubtful);
	}

	frame_draw_heading(&canvas, &whole);
	write_own_time(plan->pids.count ? "these processes" : "this command", &whole, &own);
	for_each_event(event, ALL_EVENTS & ~IN_HEADING)
		write_event(runs, count, index, event);
	if (count == 1)
		write_estimates(output, &runs->results[index].processes);
	if (unfed)
		fputs("  (counts are missing, as 'gpu-pmu feed' is not running for this GPU)\n",
		      output);
	if (whole.source.delay_ns)
		fprintf(output,
			"  (counted until %g s after the %s, as its counts come late)\n",
			(double)whole.source.delay_ns / NSEC_PER_SEC,
			plan->command ? "command" : "end");
	fputc('\n', output);
}

static void write_subject(const struct plan *plan)
{
	for (size_t i = 0; i < plan->pids.count; i++)
		fprintf(output, "%s%d", i ? "," : "process ", plan->pids.each[i]);
	if (!plan->pids.count)
		print_printable(output, "%s", plan->command ? *plan->command : "all processes");
}

static void add_time(struct line *line, const struct run *run, double ns, bool doubtful)
{
	add_to_line(line, ns, 100 * ns / run->elapsed_ns, doubtful);
}

/* For several runs, it gives each amount's mean and standard deviation. */
void write_summary(FILE *file, const struct plan *plan, const struct run *runs, size_t count)
{
	struct line elapsed = {}, cpu = {}, user = {}, system = {};

	output = file;
	fputc('\n', output);
	for (size_t i = 0; i < runs[count - 1].nr_results; i++)
		write_partition(plan, runs, count, i);

	for (const struct run *run = runs; run < runs + count; run++) {
		add_time(&elapsed, run, run->elapsed_ns, false);
		add_time(&cpu, run, run->cpu_ns, run->cpu_doubtful);
		add_time(&user, run, run->user_ns, false);
		add_time(&system, run, run->system_ns, false);
	}
	write_subject(plan);
	if (count > 1)
		fprintf(output, "  (mean of %zu runs)", count);
	fputc('\n', output);
	write_line("elapsed", &elapsed, EVENT_ANY, "");
	if (user.amount.count) {
		write_line("CPU, user", &user, EVENT_ANY, "");
		write_line("CPU, system", &system, EVENT_ANY, "");
	} else if (cpu.amount.count) {
		write_line("CPU", &cpu, EVENT_ANY, "");
	}
}

static struct json_object *describe_result(const struct run *run, const struct result *result)
{
	struct json_object *record = describe_partition(result->part, IN_STAT, 0);
	uint64_t counted = counted_events(result), doubtful = doubtful_events(result) & counted;
	uint64_t expected = result->part->counting | result->no_slot;
	enum event event;
	int first;

	add_number(record, "seconds", 9, (double)result->measured_ns / NSEC_PER_SEC);
	first = json_object_object_length(record);
	add_number(record, "command_seconds", 9, result->own_ns / NSEC_PER_SEC);
	add_number(record, "command_percent", 6, 100 * result->own_ns / run->elapsed_ns);
	doubt_members(record, first, result->own_doubtful);
	add_bool(record, "command_doubtful", result->own_doubtful);
	add_member(record, "command_unseen", list_words(result->part->task_unseen));
	for_each_event(event, FIXED_EVENTS | counted | expected) {
		bool missing = !(counted & EVENT_BIT(event)) &&
			       ((expected & EVENT_BIT(event)) || result->unfed ||
				result->part->error);

		first = json_object_object_length(record);
		add_amount(record, event, amount_of(result, event));
		add_figure(record, event, figure_of(result, event));
		doubt_members(record, first, missing || (doubtful & EVENT_BIT(event)));
	}
	add_bool(record, "doubtful", result->count[EVENT_LOST] || doubtful || result->unfed);
	add_member(record, "doubtful_events", list_events(doubtful));
	add_estimates(record, &result->processes);
	add_bool(record, "feeder_missing", result->unfed);
	add_member(record, "no_slot", list_events(result->no_slot));
	add_string(record, "error", result->part->error ? strerror(result->part->error) : NULL);
	return record;
}

static void add_subject(struct json_object *record, const struct plan *plan)
{
	struct json_object *words = must(json_object_new_array());
	struct json_object *pids = must(json_object_new_array());

	for (char **command = plan->command; command && *command; command++)
		add_element(words, new_name(*command));
	for (size_t i = 0; i < plan->pids.count; i++)
		add_element(pids, must(json_object_new_int(plan->pids.each[i])));
	add_member(record, "command", words);
	add_member(record, "pids", pids);
}

struct json_object *describe_run(const struct plan *plan, const struct run *run, const char *note)
{
	struct json_object *record = must(json_object_new_object());
	struct json_object *partitions = must(json_object_new_array());
	const struct result *result;
	int first;

	for_each_result(result, run)
		add_element(partitions, describe_result(run, result));

	add_subject(record, plan);
	add_number(record, "status", 0, run->status);
	add_number(record, "seconds", 9, (double)run->elapsed_ns / NSEC_PER_SEC);
	add_number(record, "user_seconds", 6, run->user_ns / NSEC_PER_SEC);
	add_number(record, "system_seconds", 6, run->system_ns / NSEC_PER_SEC);
	first = json_object_object_length(record);
	add_number(record, "cpu_seconds", 6, run->cpu_ns / NSEC_PER_SEC);
	doubt_members(record, first, run->cpu_doubtful);
	if (note)
		add_string(record, "note", note);
	add_member(record, "partitions", partitions);
	add_frame_figures(record, run, frames_unseen(plan));
	return record;
}
