/* SPDX-License-Identifier: GPL-2.0 */
/* The processes that used or held a GPU in an interval. */
#ifndef PROCESSES_H
#define PROCESSES_H

#include "base/util.h"

#define FROM_TASK_PMU	"gpu_task"
#define FROM_FDINFO	"fdinfo"
#define NO_UID		UINT32_MAX
/*
 * How long we reuse what /proc said of a process that has not run. Even such a process can have its
 * buffers evicted, or be moved to another cgroup.
 */
#define SLEEPER_KEPT_NS	(5 * NSEC_PER_SEC)

/**
 * struct process - a process, as seen on one partition in one interval
 * @pid: its ID. 0 stands for all that are outside our PID namespace and have one @comm.
 * @host_pid: while @pid is 0, its ID on the host, if a driver has given that
 * @born: when it began, if that was in this interval, and otherwise 0
 * @uid: its real user, or NO_UID if nothing is known of it but its ID
 * @comm: its name, in the bytes that it chose
 * @cgroup: its cgroup's path, or NULL
 * @named_at: the time of the job's sample that gave @uid, @comm and @cgroup, or 0
 * @cgroup_until: if @cgroup is from /proc, the time until which it holds for a process that sleeps
 * @ns: its GPU time; NAN if that is not known
 * @percent: that, as a share of the interval
 * @load: its driver's rough figure for @percent, from which @ns is estimated
 * @bytes: the memory that it holds; NAN if that is not known
 * @frame_rate: its frames a second on all GPUs, or 0 if none was seen
 * @frames_doubtful: some may be missing
 * @in_subject: it is one of those that stat measures, or descends from one
 * @exited: it was gone when the interval ended
 */
struct process {
	uint32_t pid;
	uint32_t host_pid;
	uint64_t born;
	uint32_t uid;
	char comm[16];
	char *cgroup;
	uint64_t named_at;
	uint64_t cgroup_until;
	double ns;
	double percent;
	double load;
	double bytes;
	double frame_rate;
	bool frames_doubtful;
	bool in_subject;
	bool exited;
};

/**
 * struct processes - a partition's processes; all zero to begin with
 * @list: those of the last interval, the busiest first
 * @count: their number
 * @growing: those of the interval under way
 * @nr_growing: their number
 * @index: a tree to find them by
 * @origin: where @list comes from, or NULL if nothing can name the processes
 * @unknown_ns: the partition's busy time that no process is charged with, or NAN if the
 *	processes' times are counted apart from it
 * @estimated: the times are the partition's, divided by the processes' loads
 * @has_memory: the driver has said how much memory each holds
 * @doubtful: its shares may be wrong, and some processes may be missing
 * @hidden: we may not look into every process
 */
struct processes {
	struct process **list;
	size_t count;
	struct process **growing;
	size_t nr_growing;
	void *index;
	const char *origin;
	double unknown_ns;
	bool estimated;
	bool has_memory;
	bool doubtful;
	bool hidden;
};

struct process *processes_add(struct processes *processes, uint32_t pid, uint64_t born,
			      const char *comm, double ns);
struct process *processes_add_like(struct processes *processes, const struct process *other,
				   double ns);
struct process *processes_add_live(struct processes *processes, uint32_t pid, double ns);
void processes_add_host(struct processes *processes, uint32_t host_pid, double bytes, double load);
void processes_end_interval(struct processes *processes, uint64_t elapsed_ns);
int process_compare_shares(const struct process *a, const struct process *b);
bool pids_are_the_hosts(void);
const char *user_name(uint32_t uid);

#endif
