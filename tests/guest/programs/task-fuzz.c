// SPDX-License-Identifier: GPL-2.0
/*
 * usage: task-fuzz SEED SECONDS TYPE NODE RING...
 *
 * To be run as a plain user. From two CPUs, it opens, groups, maps, controls, reads
 * and closes random events of a gpu_task PMU, while it and its short-lived children
 * submit jobs to those rings of model_sched. Fails if it may watch a stranger, or if
 * a count outruns the clock. Prints how often each kind of thing happened.
 */

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../models/sched/ioctl.h"
#include "fuzzing.h"

#define NR_EVENTS	12
#define MAX_JOB_NS	500000
#define LOST_SAMPLES	0x23
#define JOBS		0x30
#define PER_JOB		0x100

/* The word that holds the attribute's bit fields, of which this many are defined. */
#define FLAGS_WORD	5
#define NR_FLAGS	38

enum tally {
	OPENED, SAMPLING, STACKS, PER_JOBS, GROUPED, REFUSED, MAPPED, COUNTED, CHILDREN, NR_TALLIES
};

static const char * const tally_names[NR_TALLIES] = {
	"opened", "sampling", "with stacks", "per job", "grouped", "refused", "mapped", "counted",
	"children",
};

union attribute {
	struct perf_event_attr attr;
	__u64 words[20];
};

struct event {
	int fd;
	struct perf_event_attr attr;
	__u64 opened_at;
	void *map;
	size_t map_size;
};

static __u32 type;
static int node, nr_rings;
static char **rings;
static atomic_ulong tallies[NR_TALLIES];

static __thread struct event events[NR_EVENTS];

static __u64 any_size(void)
{
	return (1ULL << below(64)) - below(2);
}

static void make_sampling(struct perf_event_attr *attr)
{
	attr->freq = below(2);
	attr->sample_period = 1 + below(below(2) ? 3 : 1000);
	attr->sample_type = below(2 * PERF_SAMPLE_RAW);
	if (attr->config == JOBS) {
		attr->sample_type |= below(2) * PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = 8 * below(1024);
		return;
	}

	attr->sample_type &= ~PERF_SAMPLE_READ;
	if (below(2)) {
		attr->config |= PER_JOB;
		attr->sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	}
}

static void make_attribute(union attribute *attribute)
{
	static const __u64 numbers[] = {
		0x01, 0x02, 0x03, 0x04, 0x04, 0x07, LOST_SAMPLES, JOBS, JOBS
	};
	struct perf_event_attr *attr = &attribute->attr;

	attr->size = sizeof(*attribute);
	attr->type = below(8) ? type : PERF_TYPE_SOFTWARE;
	attr->config = attr->type == type ? PICK(numbers) : PERF_COUNT_SW_TASK_CLOCK;
	attr->exclude_kernel = 1;
	attr->exclude_callchain_kernel = 1;
	attr->inherit = below(2);
	attr->disabled = !below(4);
	attr->enable_on_exec = !below(4);
	attr->read_format = below(4) ? 0 : below(2 * PERF_FORMAT_GROUP);
	if (attr->type != type)
		return;

	if (below(2))
		make_sampling(attr);
	while (!below(3)) {
		attribute->words[FLAGS_WORD] ^= (__u64)below(2) << below(NR_FLAGS);
		attr->sample_type ^= (__u64)below(2) << below(26);
		/* Any word but the first, whose type would lead to another PMU. */
		if (!below(4))
			attribute->words[1 + below(LENGTH(attribute->words) - 1)] = any_size();
	}
}

static void open_event(struct event *event)
{
	const int strangers[] = { -1, 1, getppid() }, own[] = { 0, 0, 0, getpid() };
	int stranger = !below(16), pid = stranger ? PICK(strangers) : PICK(own);
	int cpu = (int)below(NR_THREADS + 1) - 1, group = below(2) ? PICK(events).fd : -1;
	union attribute attribute = { .words = {} };

	make_attribute(&attribute);
	event->attr = attribute.attr;
	event->opened_at = now_ns();
	event->fd = syscall(SYS_perf_event_open, &attribute, pid, cpu, group, 0);
	if (event->fd >= 0 && stranger)
		errx(1, "an event opened on pid %d", pid);
	if (event->attr.type != type)
		return;

	tallies[event->fd < 0 ? REFUSED : OPENED]++;
	tallies[SAMPLING] += event->fd >= 0 && event->attr.sample_period;
	tallies[STACKS] += event->fd >= 0 && event->attr.sample_period &&
			   event->attr.sample_type & PERF_SAMPLE_STACK_USER;
	tallies[PER_JOBS] += event->fd >= 0 && event->attr.config & PER_JOB;
	tallies[GROUPED] += event->fd >= 0 && group >= 0;
}

static void close_event(struct event *event)
{
	close(event->fd);
	event->fd = -1;
}

static void read_event(struct event *event)
{
	__u64 words[128];

	if (read(event->fd, words, sizeof(words)) <= 0 || event->attr.type != type ||
	    event->attr.config == LOST_SAMPLES || event->attr.read_format & PERF_FORMAT_GROUP)
		return;
	if (words[0] > now_ns() - event->opened_at)
		errx(1, "event %#llx outran the clock with %llu ns", event->attr.config, words[0]);
	tallies[COUNTED] += !!words[0];
}

static void control_event(struct event *event)
{
	static const unsigned long switches[] = {
		PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
		PERF_EVENT_IOC_RESET, PERF_EVENT_IOC_REFRESH, PERF_EVENT_IOC_PAUSE_OUTPUT,
	};
	__u64 period = any_size();

	if (below(4))
		ioctl(event->fd, PICK(switches), below(2));
	else if (below(2))
		ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, (long)PICK(events).fd);
	else
		ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period);
}

/* Until now, the mapping may have kept an earlier event alive. */
static void map_event(struct event *event)
{
	if (event->map != MAP_FAILED)
		munmap(event->map, event->map_size);
	event->map_size = (1 + below(3)) * getpagesize();
	event->map = mmap(NULL, event->map_size, PROT_READ | (below(2) ? PROT_WRITE : 0),
			  MAP_SHARED, event->fd, 0);
	tallies[MAPPED] += event->map != MAP_FAILED;
}

static void submit(struct event *unused)
{
	struct model_submit job = {
		.ring = parse_number(rings[below(nr_rings)]),
		.count = 1 + below(3),
		.wait = below(MODEL_WAIT_FINISHED + 1),
		.length_ns = below(2) * below(MAX_JOB_NS),
	};

	(void)unused;
	if (ioctl(node, DRM_IOCTL_MODEL_SUBMIT, &job) && errno != EINTR)
		err(1, "submitting a job");
}

/* The child exits or execs with its jobs in flight, while its parent closes an event. */
static void run_child(struct event *event)
{
	pid_t child;

	if (below(8))
		return;
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		submit(NULL);
		if (!below(8))
			execlp("true", "true", NULL);
		_exit(0);
	}
	close_event(event);
	waitpid(child, NULL, 0);
	tallies[CHILDREN]++;
}

static void step(void)
{
	static void (* const actions[])(struct event *) = {
		close_event, close_event, read_event, read_event, control_event, control_event,
		map_event, submit, submit, run_child,
	};
	struct event *event = &PICK(events);

	if (event->fd < 0)
		open_event(event);
	else
		PICK(actions)(event);
}

static void *fuzz(void *cpu)
{
	seed_thread((long)cpu);
	for (int i = 0; i < NR_EVENTS; i++)
		events[i] = (struct event) { .fd = -1, .map = MAP_FAILED };
	take_steps(step);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];

	if (argc < 6)
		errx(2, "usage: task-fuzz SEED SECONDS TYPE NODE RING...");
	seed = parse_number(argv[1]);
	deadline = now_ns() + parse_number(argv[2]) * 1000000000;
	type = parse_number(argv[3]);
	node = open(argv[4], O_RDWR);
	if (node < 0)
		err(1, "%s", argv[4]);
	rings = argv + 5;
	nr_rings = argc - 5;
	/* An event can ask for this at each sample. */
	signal(SIGTRAP, SIG_IGN);

	start_on_each_cpu(threads, fuzz);
	join_all(threads);

	for (int i = 0; i < NR_TALLIES; i++)
		printf("%lu %s\n", (unsigned long)tallies[i], tally_names[i]);
	return 0;
}
