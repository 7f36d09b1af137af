/* SPDX-License-Identifier: GPL-2.0 */
/* A part of a GPU that is counted by itself, and all that the outputs show of it. */
#ifndef PARTITION_H
#define PARTITION_H

#include "model/events.h"
#include "model/gpu.h"
#include "model/processes.h"

/**
 * struct source - where a partition's counts come from. Text is printable UTF-8.
 * @name: the source's name
 * @method: how it arrives at busy time
 * @state: "active", "suspended" or "detached"
 * @unseen: the kinds of work that it cannot see, with a space between two
 * @delay_ns: how late its counts can arrive
 * @offered: its events
 * @direct: we read it from the driver ourselves, and not through a PMU
 */
struct source {
	char *name;
	char *method;
	char *state;
	char *unseen;
	uint64_t delay_ns;
	uint64_t offered;
	bool direct;
};

/**
 * struct interval - what happened between two reads
 * @begin: when the first read began, in nanoseconds of the monotonic clock
 * @end: when the second began
 * @latest: when the second returned. The kernel took its counts between @end and then.
 * @counted: the events that counted all the way; none if there was no interval
 * @doubtful: the events whose figures may be wrong
 * @count: their counts. An interval that had to be left out has one lost sample.
 */
struct interval {
	uint64_t begin;
	uint64_t end;
	uint64_t latest;
	uint64_t counted;
	uint64_t doubtful;
	uint64_t count[MAX_EVENTS];
};

/**
 * struct task_state - a partition's recording, as of the last tasks_update()
 * @recording: its samples are being taken
 * @lost: some may be missing from the interval that this update ended
 * @error: the errno that keeps its gpu_task PMU from recording, or 0, also if it has none
 */
struct task_state {
	bool recording;
	bool lost;
	int error;
};

/**
 * struct partition - a partition, known by its GPU and number as in the kernel
 * @next: the next in order of appearance
 * @gpu: its GPU
 * @number: its number there
 * @name: its PMU's name, or else one that we make up. It ends in _ and a number.
 * @source: its source, at the last scan that found it
 * @task_pmu: its gpu_task PMU's name, or NULL
 * @task_unseen: that PMU's &source.unseen, or NULL
 * @uuid: its own identifier, if its vendor gives it one, or NULL
 * @profile: its vendor's name for its size, such as "1g.10gb", or NULL
 * @bytes_used: how much is in use of memory that it has to itself, or NAN
 * @bytes_total: the size of that memory, or NAN
 * @present: the last scan found it
 * @changed: that scan found another source, or other events
 * @reader: how it is counted
 * @group: its open perf events, or NULL
 * @channel: its readings while they come straight from the driver, or NULL
 * @counting: the events that are being counted
 * @no_slot: the events that wait for a counter slot
 * @error: the errno that keeps it from being counted, or 0
 * @last: the latest interval
 * @total: the sum of all intervals' counts
 * @total_ns: the sum of their lengths
 * @doubtful_ns: the part of that in which each event was doubtful
 * @tasks: the recording of its gpu_task PMU
 * @processes: those that used it in the latest interval, if they are asked for
 * @shares: what divide_busy_time() keeps from one interval to the next, or NULL
 * @cgroups: its cgroups' total times, or NULL
 * @recording: its tracks in a timeline, or NULL
 * @history: its past figures for the screen, or NULL
 */
struct partition {
	struct partition *next;
	struct gpu *gpu;
	unsigned int number;
	char *name;
	struct source source;
	char *task_pmu;
	char *task_unseen;
	char *uuid;
	char *profile;
	double bytes_used;
	double bytes_total;
	bool present;
	bool changed;

	const struct reader *reader;
	struct event_group *group;
	struct channel *channel;
	uint64_t counting;
	uint64_t no_slot;
	int error;

	struct interval last;
	uint64_t total[MAX_EVENTS];
	uint64_t total_ns;
	uint64_t doubtful_ns[MAX_EVENTS];
	struct task_state tasks;
	struct processes processes;
	struct shares *shares;
	struct partition_times *cgroups;
	struct recording *recording;
	struct history *history;
};

void source_free(struct source *source);
const char *short_name(const struct partition *part);
bool state_is(const struct partition *part, const char *state);
bool counts_for(const struct partition *part, const struct gpu *gpu);
bool is_whole_gpu(const struct partition *part);
struct partition *gpu_partition(const struct gpu *gpu, unsigned int number);
const struct partition *stands_for_gpu(const struct gpu *gpu);
enum event main_load(const struct partition *part);
bool source_gives_upper_bound(const struct partition *part);
double source_dating_error(const struct partition *part);
bool source_misses_work(const struct partition *part);
const char *source_caveat(const struct partition *part);
bool task_pmu_misses_more(const struct partition *part);
double interval_figure(const struct interval *interval, enum event event);

#endif
