// SPDX-License-Identifier: GPL-2.0
/*
 * Every process's GPU time, as samples from the gpu_task PMUs.
 *
 * Each CPU has one ring buffer, which all partitions share. It belongs to a dummy event,
 * which also reports each new cgroup, so that we know the path of one that is soon gone.
 */

#include <errno.h>
#include <linux/gpu_pmu_task.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "measure/tasks.h"
#include "system/births.h"
#include "system/cgroups.h"
#include "system/offline.h"
#include "system/perf.h"
#include "system/ring.h"

#define SAMPLE_FIELDS	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
			 PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

/* With per_job, @sample has a &struct gpu_task_job in place of @raw and @cgroup. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint64_t id;
		uint32_t pid, tid;
		uint64_t time, period;
		uint32_t raw_size;
		struct gpu_task_sample raw;
		uint64_t cgroup;
	} sample;
	struct {
		struct perf_event_header header;
		uint64_t id;
		char path[];
	} cgroup;
};

/* A partition's events on one CPU. @id, which marks its samples, is 0 while they are closed. */
struct tap {
	int busy_fd, lost_fd;
	uint64_t id;
	uint64_t losses;
	uint64_t left_out_ns;
};

/* A partition's events on all CPUs. */
struct stream {
	struct stream *next;
	struct partition *part;
	struct tap taps[];
};

/* Returns 0 or an errno, which is ENODEV if the CPU is offline. */
static int open_ring(struct tasks *tasks, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.cgroup = true,
		/* perf sends cgroup records only to an event that wants others too. */
		.ksymbol = true,
		.task = tasks->with_births,
	};

	return ring_open(&tasks->rings[cpu], attr, cpu, tasks->fd);
}

static void close_tap(struct tap *tap)
{
	if (tap->id) {
		close(tap->lost_fd);
		close(tap->busy_fd);
	}
	*tap = (struct tap){};
}

/* Returns 0 or an errno. */
static int open_tap(struct tap *tap, int type, int cpu, int ring_fd, bool per_job)
{
	struct perf_event_attr lost = { .type = type, .config = GPU_TASK_LOST_SAMPLES };
	struct perf_event_attr busy = {
		.type = type,
		.config = GPU_TASK_BUSY | (per_job ? GPU_TASK_PER_JOB : 0),
		.sample_period = 1,
		.sample_type = SAMPLE_FIELDS | (per_job ? 0 : PERF_SAMPLE_CGROUP),
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_LOST | BOTH_TIMES,
		.disabled = true,
	};
	int error;

	tap->busy_fd = open_event(busy, -1, cpu, -1);
	if (tap->busy_fd < 0)
		return errno;
	tap->lost_fd = open_event(lost, -1, cpu, tap->busy_fd);
	if (tap->lost_fd >= 0 && !ioctl(tap->busy_fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) &&
	    !ioctl(tap->busy_fd, PERF_EVENT_IOC_ENABLE, 0) &&
	    !ioctl(tap->busy_fd, PERF_EVENT_IOC_ID, &tap->id))
		return 0;

	error = errno;
	close(tap->lost_fd);
	close(tap->busy_fd);
	return error;
}

static void close_ring(struct tasks *tasks, int cpu)
{
	for (struct stream *stream = tasks->streams; stream; stream = stream->next)
		close_tap(&stream->taps[cpu]);
	ring_close(&tasks->rings[cpu]);
}

static void take_sample(struct tasks *tasks, int cpu, const union record *record)
{
	struct stream *stream = tasks->streams;
	struct task_sample sample = {
		.time = record->sample.time,
		.ns = record->sample.period,
		.pid = record->sample.pid,
		.uid = record->sample.raw.uid,
	};

	while (stream && stream->taps[cpu].id != record->sample.id)
		stream = stream->next;
	if (!stream)
		return;
	sample.part = stream->part;
	if (tasks->per_job) {
		sample.job = (const struct gpu_task_job *)&record->sample.raw;
		sample.written = record->sample.time;
		sample.time = sample.job->submitted ?: sample.written;
	} else {
		sample.cgroup = record->sample.cgroup;
	}
	memcpy(sample.name, record->sample.raw.comm, sizeof(sample.name) - 1);
	tasks->take(tasks->context, &sample);
}

static void take_records(struct tasks *tasks, int cpu, enum perf_event_type type)
{
	const struct ring *ring = &tasks->rings[cpu];
	uint64_t at = ring->page->data_tail;
	const union record *record;

	while ((record = ring_next(ring, &at))) {
		if (record->header.type != type)
			continue;
		if (type == PERF_RECORD_CGROUP)
			cgroup_remember(record->cgroup.id, record->cgroup.path);
		else if (type == PERF_RECORD_FORK)
			births_note(record);
		else
			take_sample(tasks, cpu, record);
	}
}

/* Hands over the samples that wait. New cgroups and processes come first, from every CPU. */
void tasks_drain(struct tasks *tasks)
{
	for (int cpu = 0; cpu < tasks->nr_cpus; cpu++) {
		struct ring *ring = &tasks->rings[cpu];

		if (!ring->page)
			continue;
		ring_look(ring);
		take_records(tasks, cpu, PERF_RECORD_CGROUP);
		if (tasks->with_births)
			take_records(tasks, cpu, PERF_RECORD_FORK);
	}
	for (int cpu = 0; cpu < tasks->nr_cpus; cpu++) {
		struct ring *ring = &tasks->rings[cpu];

		if (!ring->page)
			continue;
		take_records(tasks, cpu, PERF_RECORD_SAMPLE);
		ring_release(ring, ring->head);
	}
}

/*
 * Notes what the PMU has dropped or doubts, and what found the ring full. perf would report
 * the last in the ring too, but only ahead of the next sample, which may never come.
 *
 * Returns false if the CPU has been offline: perf then breaks up its groups for good.
 */
static bool check_tap(struct stream *stream, struct tap *tap)
{
	struct {
		uint64_t size, enabled_ns, running_ns, busy_ns, ring_full, dropped, unused;
	} group;

	if (read(tap->busy_fd, &group, sizeof(group)) != sizeof(group))
		return false;
	stream->part->tasks.lost |= group.ring_full + group.dropped != tap->losses ||
				    group.enabled_ns - group.running_ns != tap->left_out_ns;
	tap->losses = group.ring_full + group.dropped;
	tap->left_out_ns = group.enabled_ns - group.running_ns;
	return true;
}

static void check_cpu(struct tasks *tasks, int cpu)
{
	bool intact = true;

	for (struct stream *stream = tasks->streams; stream; stream = stream->next) {
		if (stream->taps[cpu].id)
			intact &= check_tap(stream, &stream->taps[cpu]);
	}
	if (intact)
		return;
	for (struct stream *stream = tasks->streams; stream; stream = stream->next)
		stream->part->tasks.lost |= stream->part->tasks.recording;
	close_ring(tasks, cpu);
}

/* Opens what is missing, and returns 0 or an errno. */
static int open_taps(struct tasks *tasks, struct stream *stream, int type)
{
	for (int cpu = 0; cpu < tasks->nr_cpus; cpu++) {
		struct ring *ring = &tasks->rings[cpu];
		int error;

		if (stream->taps[cpu].id)
			continue;
		error = ring->page ? 0 : open_ring(tasks, cpu);
		error = error ?: open_tap(&stream->taps[cpu], type, cpu, ring->fd, tasks->per_job);
		if (error && error != ENODEV)
			return error;
		/* Jobs may have been submitted on this CPU before now. */
		stream->part->tasks.lost |= !error;
	}
	return 0;
}

/* Closes the events of a partition that the monitor has closed, so that modules can unload. */
static void follow_partition(struct tasks *tasks, struct stream *stream)
{
	struct partition *part = stream->part;
	int type = part->present && part->group ? task_pmu_type(part) : -1;
	bool recording = false;

	part->tasks.error = type < 0 ? 0 : open_taps(tasks, stream, type);
	for (int cpu = 0; cpu < tasks->nr_cpus; cpu++) {
		if (type < 0 || part->tasks.error)
			close_tap(&stream->taps[cpu]);
		recording |= stream->taps[cpu].id != 0;
	}
	if (recording)
		part->tasks.lost |= task_pmu_misses_more(part);
	else
		part->tasks.lost = part->tasks.recording;
	part->tasks.recording = recording;
}

/* The monitor's list only grows at its end, so ours keeps step with it. */
static void add_streams(struct tasks *tasks, const struct monitor *monitor)
{
	struct stream **link = &tasks->streams;

	for (struct partition *part = monitor->first; part; part = part->next) {
		if (!*link)
			*link = must(calloc(1, sizeof(**link) +
					    tasks->nr_cpus * sizeof(struct tap)));
		(*link)->part = part;
		part->tasks.lost = false;
		link = &(*link)->next;
	}
}

/*
 * Call it after monitor_start() and after each monitor_update(). It hands over the
 * interval's last samples, and follows the partitions and CPUs that have come or gone.
 */
void tasks_update(struct tasks *tasks, const struct monitor *monitor)
{
	bool first = !tasks->nr_cpus, was_idle = true, idle = true;
	bool missed_cpu = offline_cpu_has_run(&tasks->offline_softirqs);

	if (first) {
		tasks->nr_cpus = sysconf(_SC_NPROCESSORS_CONF);
		tasks->rings = must(calloc(tasks->nr_cpus, sizeof(*tasks->rings)));
		tasks->fd = epoll_create1(EPOLL_CLOEXEC);
		if (tasks->fd < 0)
			die("cannot wait for samples: %s", strerror(errno));
	}

	add_streams(tasks, monitor);
	tasks_drain(tasks);
	for (int cpu = 0; cpu < tasks->nr_cpus; cpu++)
		check_cpu(tasks, cpu);
	for (struct stream *stream = tasks->streams; stream; stream = stream->next) {
		was_idle &= !stream->part->tasks.recording;
		stream->part->tasks.lost |= missed_cpu;
		follow_partition(tasks, stream);
		idle &= !stream->part->tasks.recording;
		stream->part->tasks.lost &= !first;
	}

	for (int cpu = 0; idle && cpu < tasks->nr_cpus; cpu++)
		close_ring(tasks, cpu);
	/* The rings report cgroups from now on. These are the ones from before. */
	if (was_idle && !idle)
		cgroups_scan();
}
