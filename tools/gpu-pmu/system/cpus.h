/* SPDX-License-Identifier: GPL-2.0 */
/* Which process runs on each CPU, from perf's records of context switches. */
#ifndef CPUS_H
#define CPUS_H

#include "base/util.h"

/**
 * struct cpus - the recording of all CPUs. The caller sets the first two members.
 * @take: is given each stretch of a process's time on a CPU, which began at @since. A @pid
 *	of 0 is the idle task, or any process outside our PID namespace. By then, birth_before()
 *	knows of the process.
 * @context: is passed to @take
 * @fd: after cpus_start(), is readable when cpus_drain() is due
 * @nr_online: how many CPUs are recorded
 * @nr_possible: how many there can be
 * @offline_softirqs: for offline_cpu_has_run()
 * @each: the state of each
 */
struct cpus {
	void (*take)(void *context, uint32_t pid, uint64_t since, uint64_t ns);
	void *context;
	int fd;
	int nr_online;
	int nr_possible;
	uint64_t offline_softirqs;
	struct cpu *each;
};

int cpus_start(struct cpus *cpus);
bool cpus_drain(struct cpus *cpus, uint64_t until);
bool cpus_check(struct cpus *cpus);

#endif
