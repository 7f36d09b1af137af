/* SPDX-License-Identifier: GPL-2.0 */
/* A recording of figures over time. */
#ifndef TIMELINE_H
#define TIMELINE_H

#include "model/events.h"

/* @figure holds from @time until the next point. NAN is no figure. */
struct point {
	uint64_t time;
	double figure;
};

/* A track that has any point ends with a NAN. */
struct track {
	struct point *points;
	size_t length;
};

/**
 * struct job - one job on a GPU
 * @submitted: when its wait began, or 0 if that was before the recording
 * @started: when it became the oldest running job of its ring
 * @ended: when it ended, or was last known to run
 * @gpu_ns: its GPU time, which is less than its length if other rings were busy too
 * @process: its submitter, as an index into &timeline.processes
 * @unfinished: its end was not seen
 */
struct job {
	uint64_t submitted;
	uint64_t started;
	uint64_t ended;
	uint64_t gpu_ns;
	uint32_t process;
	bool unfinished;
};

/**
 * struct job_ring - a queue whose jobs run one after another
 * @name: its kind and a number, such as "render ring 1"
 * @groups: see &gpu_task_job.groups
 * @gpu_ns: the sum of its jobs' GPU time
 * @jobs: those, in order. No two overlap.
 * @nr_jobs: how many there are
 */
struct job_ring {
	char *name;
	uint32_t groups;
	uint64_t gpu_ns;
	struct job *jobs;
	size_t nr_jobs;
};

/**
 * struct recording - one partition, for as long as it had one source
 * @next: the next recording
 * @title: the partition, its source, and any caveat
 * @limits: the work that its figures lack and how late they are, each after a space
 * @pmu: the name of its PMU
 * @no_slot: the events that at some time had no counter slot
 * @tracks: the figures. That of lost-samples has one whenever the partition was measured.
 * @doubts: for each event, 1 where its figure may be wrong or is missing, and 0 elsewhere
 * @process_losses: while its processes were recorded, 1 where jobs of theirs may be
 *	missing, and 0 elsewhere
 * @rings: those that ran a job, with the most GPU time first
 * @nr_rings: how many there are
 * @never_ran: the jobs that ended in a queue, and so only waited. It has no name.
 */
struct recording {
	struct recording *next;
	char *title;
	char *limits;
	char *pmu;
	uint64_t no_slot;
	struct track tracks[MAX_EVENTS];
	struct track doubts[MAX_EVENTS];
	struct track process_losses;
	struct job_ring **rings;
	size_t nr_rings;
	struct job_ring never_ran;
};

/**
 * struct process_tracks - the user's command, or a process that had GPU time or frames
 * @pid: its number, or 0 for all that have none in our PID namespace
 * @pid_is_taken: an earlier process in the timeline had the same number
 * @name: its name, in the bytes that it chose
 * @cpu: its CPU time, in percent of one CPU
 * @gpus: its time on each partition that it used, in percent
 * @nr_gpus: how many those are
 * @frames: when each of its frames ended, in order
 * @nr_frames: how many there were
 */
struct process_tracks {
	uint32_t pid;
	bool pid_is_taken;
	char *name;
	struct track cpu;
	struct process_gpu {
		const struct recording *recording;
		struct track track;
	} *gpus;
	size_t nr_gpus;
	uint64_t *frames;
	size_t nr_frames;
};

/**
 * struct timeline - all that was recorded
 * @begin: its start, in nanoseconds of the monotonic clock like all its times
 * @end: its end. A track or a job may reach a little beyond either.
 * @first: the partitions
 * @cpu: the load of all CPUs together, in percent
 * @processes: the command, and then the others, with the most GPU time first
 * @nr_processes: how many there are
 * @frame_doubts: 1 where frames may be missing, and 0 elsewhere
 * @frames_unseen: NULL, or which frames could not be seen, and why
 */
struct timeline {
	uint64_t begin;
	uint64_t end;
	struct recording *first;
	struct track cpu;
	struct process_tracks *processes;
	size_t nr_processes;
	struct track frame_doubts;
	const char *frames_unseen;
};

static inline uint64_t track_end(const struct track *track)
{
	return track->length ? track->points[track->length - 1].time : 0;
}

void track_add(struct track *track, uint64_t begin, uint64_t end, double figure);
bool track_rises_above_zero(const struct track *track);
struct track frame_times(const struct process_tracks *process);
char *job_name(const struct timeline *timeline, const struct job *job);

#endif
