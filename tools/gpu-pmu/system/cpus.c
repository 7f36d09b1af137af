// SPDX-License-Identifier: GPL-2.0
/*
 * Which process runs on each CPU, from perf's records of context switches. /proc/stat
 * counts in steps of 10 ms, which is most of a frame.
 *
 * A CPU may not switch for a long time, so its event also takes samples of the running
 * process until we have had a first record.
 */

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/ticker.h"
#include "system/births.h"
#include "system/cpus.h"
#include "system/offline.h"
#include "system/ring.h"

#define FIRST_SAMPLE_US	1000
#define START_ATTEMPTS	20

struct moment {
	uint32_t pid, tid;
	uint64_t time;
};

/* @switched.moment names the running process. @other is the one that comes, or that went. */
struct record {
	struct perf_event_header header;
	union {
		struct moment sample;
		struct {
			uint32_t other_pid, other_tid;
			struct moment moment;
		} switched;
	};
};

/* &cpus.take has had this CPU's time until @since. @pid has run since then, if @known. */
struct cpu {
	struct ring ring;
	bool known;
	uint32_t pid;
	uint64_t since;
};

/* Returns 0 or an errno. */
static int open_cpu(struct cpus *cpus, int number)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = FIRST_SAMPLE_US * 1000,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.context_switch = true,
		.task = true,
	};
	struct cpu *cpu = &cpus->each[number];
	int error;

	cpus->nr_online -= !!cpu->ring.page;
	ring_close(&cpu->ring);
	*cpu = (struct cpu){ .since = monotonic_ns() };
	error = ring_open(&cpu->ring, attr, number, cpus->fd);
	cpus->nr_online += !error;
	return error;
}

static void hand_over(struct cpus *cpus, struct cpu *cpu, uint64_t until)
{
	if (until <= cpu->since)
		return;
	if (cpu->known)
		cpus->take(cpus->context, cpu->pid, cpu->since, until - cpu->since);
	cpu->since = until;
}

static void note_running(struct cpus *cpus, struct cpu *cpu, uint32_t pid, uint64_t time)
{
	uint64_t never = INT64_MAX / 2;

	if (!cpu->known)
		ioctl(cpu->ring.fd, PERF_EVENT_IOC_PERIOD, &never);
	hand_over(cpus, cpu, time);
	cpu->pid = pid;
	cpu->known = true;
}

/* Returns false if the ring was full, so that records may be missing. */
static bool drain_cpu(struct cpus *cpus, struct cpu *cpu, uint64_t until)
{
	uint64_t done = ring_look(&cpu->ring), at = done;
	const struct record *record;

	if (cpu->ring.head - done >= RING_BYTES - 4 * sizeof(*record))
		return false;
	for (; (record = ring_next(&cpu->ring, &at)); done = at) {
		bool switched = record->header.type == PERF_RECORD_SWITCH_CPU_WIDE;
		bool leaves = switched && (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT);
		struct moment moment = switched ? record->switched.moment : record->sample;

		if (record->header.type == PERF_RECORD_LOST)
			return false;
		if (!switched && record->header.type != PERF_RECORD_SAMPLE)
			continue;
		if (moment.time > until)
			break;
		note_running(cpus, cpu, leaves ? record->switched.other_pid : moment.pid,
			     moment.time);
	}
	ring_release(&cpu->ring, done);
	hand_over(cpus, cpu, until);
	return true;
}

static void note_births(struct ring *ring)
{
	uint64_t at = ring_look(ring);
	const struct record *record;

	while ((record = ring_next(ring, &at))) {
		if (record->header.type == PERF_RECORD_FORK)
			births_note(record);
	}
}

/* Hands over all time before @until. Returns false if any since the last call is missing. */
bool cpus_drain(struct cpus *cpus, uint64_t until)
{
	bool complete = cpus->nr_online;

	/* Read all forks first, since a process may run on another CPU than its parent did. */
	for (int number = 0; number < cpus->nr_possible; number++) {
		if (cpus->each[number].ring.page)
			note_births(&cpus->each[number].ring);
	}
	for (int number = 0; number < cpus->nr_possible; number++) {
		struct cpu *cpu = &cpus->each[number];

		if (!cpu->ring.page)
			continue;
		complete &= cpu->known;
		if (!drain_cpu(cpus, cpu, until)) {
			open_cpu(cpus, number);
			complete = false;
		}
	}
	return complete;
}

/* perf stops a CPU's events for good when it goes offline, and their clock with them. */
static bool is_alive(const struct cpu *cpu)
{
	uint64_t first, second;

	return read(cpu->ring.fd, &first, sizeof(first)) > 0 &&
	       read(cpu->ring.fd, &second, sizeof(second)) > 0 && first != second;
}

/* Reopens CPUs after hotplug. Returns false if time since the last call may be missing. */
bool cpus_check(struct cpus *cpus)
{
	bool unchanged = !offline_cpu_has_run(&cpus->offline_softirqs);

	for (int number = 0; number < cpus->nr_possible; number++) {
		const struct cpu *cpu = &cpus->each[number];
		bool was_open = cpu->ring.page;

		if (!was_open || !is_alive(cpu))
			unchanged &= open_cpu(cpus, number) == ENODEV && !was_open;
	}
	return unchanged;
}

/* Returns 0, or an errno after which nothing is recorded. It may already call &cpus.take. */
int cpus_start(struct cpus *cpus)
{
	cpus->fd = epoll_create1(EPOLL_CLOEXEC);
	if (cpus->fd < 0)
		return errno;
	cpus->nr_possible = sysconf(_SC_NPROCESSORS_CONF);
	cpus->each = must(calloc(cpus->nr_possible, sizeof(*cpus->each)));
	offline_cpu_has_run(&cpus->offline_softirqs);

	for (int number = 0; number < cpus->nr_possible; number++) {
		int error = open_cpu(cpus, number);

		if (!error || error == ENODEV)
			continue;
		while (number--)
			ring_close(&cpus->each[number].ring);
		cpus->nr_possible = 0;
		cpus->nr_online = 0;
		return error;
	}

	for (int left = START_ATTEMPTS; left && !cpus_drain(cpus, monotonic_ns()); left--)
		usleep(FIRST_SAMPLE_US);
	return 0;
}
