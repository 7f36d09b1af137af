// SPDX-License-Identifier: GPL-2.0
/* top's table of processes. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/fields.h"
#include "output/process_table.h"
#include "system/cgroups.h"

#define USER_WIDTH	10
#define NAME_WIDTH	24
#define MEMORY_WIDTH	8
/* As docker ps shortens it. */
#define ID_WIDTH	12
#define CGROUP_COLUMN	79
#define CGROUP_WIDTH	20

struct row {
	const struct partition *part;
	struct process process;
};

static bool is_from_fdinfo(const struct partition *part)
{
	return part->processes.origin && !strcmp(part->processes.origin, FROM_FDINFO);
}

static bool is_unnamed(const struct partition *part)
{
	return !part->processes.origin && !is_whole_gpu(part) && !is_from_fdinfo(part->gpu->first);
}

static bool is_hidden(const struct partition *part)
{
	return part->processes.hidden;
}

static bool is_estimated(const struct partition *part)
{
	return part->processes.estimated;
}

static bool is_doubtful(const struct partition *part)
{
	return part->processes.doubtful;
}

static void draw_note(const struct canvas *canvas, const struct monitor *monitor,
		      bool (*applies)(const struct partition *part), enum style style,
		      const char *note)
{
	struct partition *part;
	bool any = false;

	for_each_partition(part, monitor) {
		if (!applies(part))
			continue;
		put_format(canvas, style, "%s%s", any ? "," : "GPU ", short_name(part));
		any = true;
	}
	if (any)
		put_format(canvas, style, ": %s\n", note);
}

static void draw_notes(const struct canvas *canvas, const struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		if (part->tasks.error)
			put_format(canvas, STYLE_LOSS,
				   "GPU %s: cannot record its gpu_task PMU: %s\n",
				   short_name(part), strerror(part->tasks.error));
		else if (task_pmu_misses_more(part))
			put_format(canvas, STYLE_CAVEAT, "GPU %s: [unseen: %s]\n", short_name(part),
				   part->task_unseen);
	}
	draw_note(canvas, monitor, is_unnamed, STYLE_CAVEAT, "processes cannot be listed");
	draw_note(canvas, monitor, is_from_fdinfo, STYLE_CAVEAT,
		  "from DRM fdinfo (whole device, no exited processes, may include waits)");
	draw_note(canvas, monitor, is_estimated, STYLE_CAVEAT, "shares with ~ are estimates");
	draw_note(canvas, monitor, is_hidden, STYLE_CAVEAT, "some processes are hidden from you");
	draw_note(canvas, monitor, is_doubtful, STYLE_LOSS, "this list may be wrong or incomplete");
}

static bool has_room_for_cgroups(const struct canvas *canvas)
{
	return canvas->columns > CGROUP_COLUMN + CGROUP_WIDTH;
}

static void draw_share(const struct canvas *canvas, const struct row *row)
{
	char *figure = format_text("%s%.1f %%", is_estimated(row->part) ? "~" : "",
				   row->process.percent);

	if (isnan(row->process.percent))
		put_format(canvas, STYLE_PLAIN, "%8s", "-");
	else
		put_format(canvas, STYLE_TITLE, "%8s", figure);
	canvas->put(STYLE_LOSS, is_doubtful(row->part) ? "! " : "  ");
	free(figure);
}

static void draw_memory(const struct canvas *canvas, double bytes)
{
	double mebibytes = ceil(bytes / (1024 * 1024));

	if (isnan(bytes))
		put_format(canvas, STYLE_PLAIN, "%*s ", MEMORY_WIDTH, "-");
	else if (mebibytes < 10000)
		put_format(canvas, STYLE_TRAFFIC, "%4.0f MiB ", mebibytes);
	else
		put_format(canvas, STYLE_TRAFFIC, "%4.*f GiB ", bytes / GIBIBYTE < 99.95,
			   bytes / GIBIBYTE);
}

static void draw_rate_or_exit(const struct canvas *canvas, const struct process *process)
{
	if (process->exited || !process->frame_rate) {
		canvas->put(STYLE_CAVEAT, process->exited ? "exited" : "      ");
		return;
	}
	put_format(canvas, STYLE_TITLE, "%5.*f", process->frame_rate < 99.95, process->frame_rate);
	canvas->put(STYLE_LOSS, process->frames_doubtful ? "!" : " ");
}

/* Memory takes its room from the name. */
static int name_width(bool with_memory)
{
	return with_memory ? NAME_WIDTH - MEMORY_WIDTH - 1 : NAME_WIDTH;
}

static void draw_process(const struct canvas *canvas, const struct row *row, bool with_memory)
{
	const struct process *process = &row->process;
	struct container container = cgroup_container(process->cgroup);
	const char *name = process->comm;

	put_format(canvas, STYLE_PLAIN, "%3s ", short_name(row->part));
	if (process->pid)
		put_format(canvas, STYLE_PLAIN, "%7u ", process->pid);
	else
		put_format(canvas, STYLE_PLAIN, "%7s ", "-");
	put_column(canvas, STYLE_PLAIN, process->uid == NO_UID ? "-" : user_name(process->uid),
		   USER_WIDTH);
	draw_share(canvas, row);
	if (with_memory)
		draw_memory(canvas, process->bytes);
	put_column(canvas, STYLE_LOAD, *name ? name : "-", name_width(with_memory));
	put_format(canvas, STYLE_TRAFFIC, "%-*.*s ", ID_WIDTH, ID_WIDTH,
		   *container.id ? container.id : "-");
	draw_rate_or_exit(canvas, process);
	if (has_room_for_cgroups(canvas)) {
		canvas->put(STYLE_PLAIN, "  ");
		put_cut(canvas, STYLE_PLAIN, process->cgroup ?: "-",
			canvas->columns - CGROUP_COLUMN - 1);
	}
	canvas->put(STYLE_PLAIN, "\n");
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return process_compare_shares(&left->process, &right->process) ?:
	       strverscmp(left->part->name, right->part->name);
}

/* Without any GPU that can name its processes, an empty table would claim that there are none. */
bool process_table_is_shown(const struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		if (part->processes.origin || part->tasks.error || part->processes.count)
			return true;
	}
	return false;
}

static struct row *add_rows(struct row *rows, size_t *count, const struct partition *part)
{
	const struct processes *processes = &part->processes;
	struct process unknown = { .uid = NO_UID, .comm = "unknown", .bytes = NAN };

	for (size_t i = 0; i < processes->count; i++) {
		rows = append(rows, count, sizeof(*rows));
		rows[*count - 1] = (struct row){ part, *processes->list[i] };
	}
	unknown.percent = 100 * processes->unknown_ns / (part->last.end - part->last.begin);
	if (unknown.percent >= 0.05) {
		rows = append(rows, count, sizeof(*rows));
		rows[*count - 1] = (struct row){ part, unknown };
	}
	return rows;
}

/* Rows out of view are only counted, but on a narrow canvas each wraps and counts for more. */
static bool blank_row_will_do(const struct canvas *canvas)
{
	return canvas->columns >= CGROUP_COLUMN && canvas->is_past_view && canvas->is_past_view();
}

void process_table_draw(const struct canvas *canvas, const struct monitor *monitor)
{
	bool with_memory = false, with_frames = false;
	struct partition *part;
	struct row *rows = NULL;
	size_t count = 0;

	for_each_partition(part, monitor) {
		rows = add_rows(rows, &count, part);
		with_memory |= part->processes.has_memory;
	}
	if (count)
		qsort(rows, count, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < count; i++)
		with_frames |= rows[i].process.frame_rate && !rows[i].process.exited;

	draw_notes(canvas, monitor);
	put_format(canvas, STYLE_TITLE, "GPU %7s %-*s %8s  %s%-*s CONTAINER", "PID", USER_WIDTH,
		   "USER", "SHARE", with_memory ? "  MEMORY " : "", name_width(with_memory),
		   "NAME");
	if (with_frames || has_room_for_cgroups(canvas))
		put_format(canvas, STYLE_TITLE, "%9s%s", with_frames ? "FPS" : "",
			   has_room_for_cgroups(canvas) ? "   CGROUP" : "");
	canvas->put(STYLE_PLAIN, "\n");
	for (size_t i = 0; i < count; i++) {
		if (blank_row_will_do(canvas))
			canvas->put(STYLE_PLAIN, "\n");
		else
			draw_process(canvas, &rows[i], with_memory);
	}
	free(rows);
}
