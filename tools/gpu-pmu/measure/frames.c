// SPDX-License-Identifier: GPL-2.0
/*
 * The frames of unmodified programs that use EGL, GLX or Vulkan.
 *
 * The probes report every process's swaps, into a ring for each CPU. The same rings tell of new
 * processes, so that descendants are followed, and of the libraries that these load.
 */

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/ticker.h"
#include "measure/frame_probes.h"
#include "measure/frames.h"
#include "model/swappers.h"
#include "system/layer.h"
#include "system/offline.h"
#include "system/perf.h"
#include "system/ring.h"
#include "system/uprobes.h"

/* What the rings hold. Every record but a sample has its time in its last 8 bytes. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t time;
		uint32_t raw_size, probe;
	} sample;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid;
	} fork;
	struct {
		struct perf_event_header header;
		uint32_t pid;
	} exec;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t address, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[];
	} mapping;
};

/* The records before @done have been handled. The next one is from @next_time, or NEVER. */
struct frames_cpu {
	struct ring ring;
	uint64_t done;
	uint64_t next_time;
	uint64_t losses;
};

struct watched {
	uint32_t pid;
	bool followed;
	struct swapper swapper;
};

static int compare_pids(const void *a, const void *b)
{
	const struct watched *left = a, *right = b;

	return compare_numbers(left->pid, right->pid);
}

static struct watched *find_process(struct frames *frames, uint32_t pid)
{
	struct watched **node = tfind(&(struct watched){ .pid = pid }, &frames->processes,
				      compare_pids);

	return node ? *node : NULL;
}

static struct watched *find_or_add_process(struct frames *frames, uint32_t pid)
{
	struct watched key = { .pid = pid };

	return tree_find_or_add(&frames->processes, &key, sizeof(key), compare_pids);
}

static bool is_followed(struct frames *frames, uint32_t pid)
{
	const struct watched *process = find_process(frames, pid);

	return process && process->followed;
}

static void doubt_until(struct frames *frames, uint64_t time)
{
	frames->doubtful_until = MAX(frames->doubtful_until, time);
}

/* If one of the lost records told of a descendant, all of its frames will be missing. */
static void note_lost_records(struct frames *frames)
{
	doubt_until(frames, frames->of_everyone ? monotonic_ns() : NEVER);
}

/* Among all of a machine's processes, one that cannot be probed just shows no frames. */
static void note_coverage(struct frames *frames, enum coverage coverage)
{
	if (coverage == PROBED_NOW)
		doubt_until(frames, monotonic_ns());
	if (coverage == CANNOT_BE_PROBED && !frames->of_everyone)
		doubt_until(frames, NEVER);
	if (probes_miss())
		set_text(&frames->unseen, must(strdup(probes_miss())));
}

static void take_swap(struct frames *frames, const union record *record)
{
	struct frame frame = { record->sample.time, record->sample.pid, record->sample.tid };
	uint32_t probe = record->sample.probe;
	enum swap_meaning meaning;

	if (!frame.pid || !(frames->of_everyone || is_followed(frames, frame.pid)))
		return;
	meaning = judge_swap(&find_or_add_process(frames, frame.pid)->swapper, probed_swap(probe),
			     probe);
	if (meaning == SWAP_IS_FRAME_AFTER_GAP)
		doubt_until(frames, frame.time);
	if (meaning != SWAP_IS_PASSED_ON)
		frames->take(frames->context, &frame);
}

/* A process is forgotten only when its PID is used again, as its first thread may exit early. */
static void take_new_process(struct frames *frames, uint32_t pid, uint32_t parent_pid)
{
	struct watched *earlier = find_process(frames, pid);

	if (earlier) {
		tdelete(earlier, &frames->processes, compare_pids);
		free(earlier);
	}
	if (is_followed(frames, parent_pid))
		find_or_add_process(frames, pid)->followed = true;
}

static void take_exec(struct frames *frames, uint32_t pid)
{
	struct watched *process = find_process(frames, pid);

	if (process)
		process->swapper = (struct swapper){};
}

static void take_mapping(struct frames *frames, const union record *record)
{
	struct file_id id = { makedev(record->mapping.major, record->mapping.minor),
			      record->mapping.inode };

	if (is_followed(frames, record->mapping.pid))
		note_coverage(frames, probe_mapping(record->mapping.pid, id, record->mapping.path));
}

static void take_record(struct frames *frames, const union record *record)
{
	switch (record->header.type) {
	case PERF_RECORD_SAMPLE:
		take_swap(frames, record);
		break;
	case PERF_RECORD_FORK:
		if (record->fork.pid == record->fork.tid)
			take_new_process(frames, record->fork.pid, record->fork.parent_pid);
		break;
	case PERF_RECORD_COMM:
		if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
			take_exec(frames, record->exec.pid);
		break;
	case PERF_RECORD_MMAP2:
		take_mapping(frames, record);
		break;
	}
}

static void find_next_time(struct frames_cpu *cpu)
{
	uint64_t at = cpu->done;
	const union record *record = ring_next(&cpu->ring, &at);

	if (!record)
		cpu->next_time = NEVER;
	else if (record->header.type == PERF_RECORD_SAMPLE)
		cpu->next_time = record->sample.time;
	else
		cpu->next_time = ((const uint64_t *)record)[record->header.size / 8 - 1];
}

static struct frames_cpu *cpu_with_oldest_record(struct frames *frames)
{
	struct frames_cpu *oldest = frames->cpus;

	for (struct frames_cpu *cpu = frames->cpus; cpu < frames->cpus + frames->nr_cpus; cpu++) {
		if (cpu->next_time < oldest->next_time)
			oldest = cpu;
	}
	return oldest;
}

/* Newer records wait: what led to them may have come to a ring that we had already looked at. */
static void drain_rings(struct frames *frames)
{
	struct frames_cpu *cpu, *end = frames->cpus + frames->nr_cpus;
	uint64_t until = monotonic_ns();

	for (cpu = frames->cpus; cpu < end; cpu++) {
		cpu->done = cpu->ring.page ? ring_look(&cpu->ring) : 0;
		cpu->next_time = NEVER;
		if (cpu->ring.page)
			find_next_time(cpu);
	}
	while ((cpu = cpu_with_oldest_record(frames))->next_time <= until) {
		take_record(frames, ring_next(&cpu->ring, &cpu->done));
		ring_release(&cpu->ring, cpu->done);
		find_next_time(cpu);
	}
}

static void take_note(void *context, const struct layer_note *note)
{
	struct frames *frames = context;

	frames->take(frames->context, &(struct frame){ note->time, note->pid, note->tid });
}

/* Hands over the frames that wait. The sooner it is called, the sooner new libraries are found. */
void frames_drain(struct frames *frames)
{
	if (frames->cpus)
		drain_rings(frames);
	if (frames->pipe >= 0 && !layer_read_pipe(frames->pipe, take_note, frames))
		doubt_until(frames, monotonic_ns());
}

/* Returns 0 or an errno, which is ENODEV if the CPU is offline. */
static int open_cpu(struct frames *frames, int number)
{
	struct perf_event_attr attr = {
		UPROBE_REPORTS,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST,
		.sample_id_all = true,
		.task = true,
		.comm = true,
		.mmap = true,
		.mmap2 = true,
	};
	struct frames_cpu *cpu = &frames->cpus[number];
	int error;

	ring_close(&cpu->ring);
	cpu->losses = 0;
	error = ring_open(&cpu->ring, attr, number, frames->fd);
	error = error ?: uprobes_report_to(number, cpu->ring.fd);
	if (error)
		ring_close(&cpu->ring);
	return error;
}

/* Returns false if the CPU has been offline: perf then stops its events for good. */
static bool check_ring(struct frames *frames, struct frames_cpu *cpu)
{
	struct {
		uint64_t count, running_ns, losses;
	} first, second;

	if (read(cpu->ring.fd, &first, sizeof(first)) <= 0 ||
	    read(cpu->ring.fd, &second, sizeof(second)) <= 0)
		return false;
	if (second.losses != cpu->losses)
		note_lost_records(frames);
	cpu->losses = second.losses;
	return second.running_ns != first.running_ns;
}

/* Drains, looks for losses and follows CPU hotplug. Call it each second, and before a result. */
void frames_check(struct frames *frames)
{
	bool missed_cpu = frames->cpus && offline_cpu_has_run(&frames->offline_softirqs);

	frames_drain(frames);
	for (int number = 0; frames->cpus && number < frames->nr_cpus; number++) {
		struct frames_cpu *cpu = &frames->cpus[number];
		bool was_open = cpu->ring.page;

		if (!was_open || !check_ring(frames, cpu))
			missed_cpu |= open_cpu(frames, number) != ENODEV || was_open;
	}
	if (missed_cpu)
		note_lost_records(frames);
}

/* Returns 0 or an errno. */
static int open_rings(struct frames *frames)
{
	int error = uprobes_start(frames->nr_cpus);

	if (error)
		return error;
	frames->cpus = must(calloc(frames->nr_cpus, sizeof(*frames->cpus)));
	offline_cpu_has_run(&frames->offline_softirqs);
	for (int number = 0; number < frames->nr_cpus && (!error || error == ENODEV); number++)
		error = open_cpu(frames, number);
	if (!error || error == ENODEV)
		return 0;

	for (int number = 0; number < frames->nr_cpus; number++)
		ring_close(&frames->cpus[number].ring);
	free(frames->cpus);
	frames->cpus = NULL;
	return error;
}

/* It cannot fail: what cannot be seen is in @frames->unseen. */
void frames_start(struct frames *frames)
{
	int error;

	frames->pipe = -1;
	frames->nr_cpus = sysconf(_SC_NPROCESSORS_CONF);
	frames->fd = epoll_create1(EPOLL_CLOEXEC);
	if (frames->fd < 0)
		die("cannot wait for frames: %s", strerror(errno));

	if (!holds_capability(CAP_SYS_ADMIN)) {
		frames->unseen = must(strdup("probing for frames takes root or CAP_SYS_ADMIN"));
		return;
	}
	if (!file_exists(PMU_DIRECTORY, "uprobe")) {
		frames->unseen = must(strdup("probing for frames takes CONFIG_UPROBE_EVENTS"));
		return;
	}
	error = open_rings(frames);
	if (error)
		frames->unseen = format_text("cannot probe for frames (%s)", strerror(error));
	else
		probe_usual_libraries();
}

/*
 * Turns the Vulkan layer on in the commands that child_prepare() makes from now on. Without
 * probes it writes to a pipe, and the commands' Vulkan frames are then all that can be seen.
 */
void frames_prepare_commands(struct frames *frames)
{
	bool has_layer = layer_turn_on();

	if (frames->cpus && !has_layer)
		frames->unseen = must(strdup("gpu-pmu's Vulkan layer is not installed"));
	if (frames->cpus || !has_layer)
		return;
	frames->pipe = layer_open_pipe();
	if (frames->pipe >= 0)
		set_text(&frames->unseen,
			 format_text("%s, so only Vulkan's can be seen", frames->unseen));
}

/*
 * Follows a process and those that it starts from now on, and looks into it for libraries of its
 * own, as in a container. It costs little to call this for a process that is followed already.
 */
void frames_follow(struct frames *frames, uint32_t pid)
{
	if (!frames->cpus || !pid || is_followed(frames, pid))
		return;
	/* Read the process's fork record first, since that would make us forget it again. */
	drain_rings(frames);
	find_or_add_process(frames, pid)->followed = true;
	note_coverage(frames, probe_process(pid));
}

/* Stops following all processes, and clears &frames.doubtful_until. */
void frames_forget(struct frames *frames)
{
	frames_check(frames);
	tdestroy(frames->processes, free);
	frames->processes = NULL;
	frames->doubtful_until = 0;
}
