// SPDX-License-Identifier: GPL-2.0
/*
 * usage: fuzz-events SEED SECONDS TYPE...
 *
 * Opens, groups, maps, controls, reads and closes random events of the simulator's
 * PMUs, from two CPUs. The seed fixes what each CPU tries, but not how the two
 * interleave. Fails if an invalid event opens, a plain one does not, or a busy
 * count outruns the clock. Prints how often each kind of thing happened.
 */

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzzing.h"

#define NR_EVENTS	12
#define MAX_TYPES	8
#define TICK_NS		1280

#define RAW		0x100
#define LAST_BUSY	0x07
#define SUSPENDED_TIME	0x21

enum tally { OPENED, SAMPLING, GROUPED, REFUSED, NO_SLOT, MAPPED, IOCTLS, READS, NR_TALLIES };

static const char * const tally_names[NR_TALLIES] = {
	"opened", "sampling", "grouped", "refused", "found no slot", "mapped", "ioctls", "reads",
};

static const __u64 event_numbers[] = {
	0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15,
	0x20, 0x21, 0x22, 0x23,
};

/* Newer kernels know a longer attribute than these headers do. */
union attribute {
	struct perf_event_attr attr;
	__u64 words[20];
};

/* The word that holds the attribute's bit fields, of which this many are defined. */
#define FLAGS_WORD	5
#define NR_FLAGS	38

struct event {
	int fd;
	bool ours;
	struct perf_event_attr attr;
	__u64 opened_at;
	void *map;
	size_t map_size;
};

static __u32 types[MAX_TYPES];
static int nr_types;
static atomic_ulong tallies[NR_TALLIES];

static __thread struct event events[NR_EVENTS];

static bool one_in(unsigned int n)
{
	return !below(n);
}

/* Favours the values at which arithmetic goes wrong. */
static __u64 wild_number(void)
{
	__u64 number = (__u32)jrand48(random_state);

	number = number << 32 | (__u32)jrand48(random_state);
	switch (below(4)) {
	case 0:
		return (int)below(5) - 2;
	case 1:
		return (1ULL << number % 64) + (int)below(3) - 1;
	default:
		return number >> below(64);
	}
}

static bool is_valid(const struct perf_event_attr *attr, int pid)
{
	__u64 number = attr->config & ~RAW;
	bool known = false;

	for (int i = 0; i < LENGTH(event_numbers); i++)
		known |= number == event_numbers[i];
	if (!known || attr->config1 || attr->config2 || pid != -1 || attr->exclude_user ||
	    attr->exclude_kernel || attr->exclusive)
		return false;
	if (!attr->sample_period)
		return true;
	return number != SUSPENDED_TIME && (!attr->freq || attr->sample_type & PERF_SAMPLE_PERIOD);
}

/* An event that must open, if there is a slot for it. */
static void make_plain(struct perf_event_attr *attr)
{
	attr->type = types[below(nr_types)];
	attr->config = PICK(event_numbers);
	attr->config |= one_in(4) ? RAW : 0;
	attr->disabled = one_in(4);
	attr->read_format = below(2 * PERF_FORMAT_GROUP);
	if (attr->config % RAW == SUSPENDED_TIME || !one_in(3))
		return;

	attr->freq = one_in(2);
	attr->sample_period = attr->freq ? 1 + below(1000) : 100000 + below(10000000);
	attr->sample_type = PERF_SAMPLE_PERIOD | (one_in(2) ? PERF_SAMPLE_READ : 0);
}

static void mutate(union attribute *attribute)
{
	struct perf_event_attr *attr = &attribute->attr;
	int word;

	switch (below(8)) {
	case 0:
		attr->config = one_in(2) ? below(2 * RAW) : wild_number();
		break;
	case 1:
		attr->sample_period = wild_number();
		break;
	case 2:
		attr->sample_type ^= 1ULL << below(26);
		break;
	case 3:
		attr->sample_type = below(2 * PERF_SAMPLE_RAW);
		break;
	case 4:
		/* Any word but the first, whose type would lead to another PMU. */
		word = 1 + below(LENGTH(attribute->words) - 1);
		attribute->words[word] = wild_number();
		break;
	case 5:
		/* These decide how perf schedules the other readers. */
		attr->pinned = one_in(2);
		attr->exclusive = one_in(2);
		break;
	default:
		attribute->words[FLAGS_WORD] ^= 1ULL << below(NR_FLAGS);
	}
}

/* A fast cpu-clock would bring an emulated CPU to a halt without our help. */
static void make_software(struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = one_in(2) ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
	attr->sample_period = one_in(2) ? 10000000 : 0;
	attr->sample_type = PERF_SAMPLE_READ;
	attr->read_format = PERF_FORMAT_GROUP;
	attr->pinned = one_in(4);
	attr->exclusive = one_in(4);
}

static void unmap(struct event *event)
{
	if (event->map && munmap(event->map, event->map_size))
		err(1, "munmap");
	event->map = NULL;
}

static void close_event(struct event *event)
{
	/* Now and then the mapping outlives the descriptor. */
	if (!one_in(8))
		unmap(event);
	if (event->fd >= 0)
		close(event->fd);
	event->fd = -1;
}

static void open_event(struct event *event)
{
	union attribute attribute = { .words = {} };
	struct perf_event_attr *attr = &attribute.attr;
	int pid = -1, cpu = below(NR_THREADS), group = one_in(2) ? PICK(events).fd : -1;
	bool plain = one_in(2);
	unsigned long flags = 0;

	event->ours = !one_in(8);
	attr->size = sizeof(attribute);
	if (event->ours)
		make_plain(attr);
	else
		make_software(attr);

	if (event->ours && !plain) {
		do
			mutate(&attribute);
		while (one_in(2));
		pid = one_in(16) ? 0 : -1;
		cpu = one_in(16) ? (int)wild_number() : cpu;
		flags = one_in(8) ? below(2 * PERF_FLAG_FD_CLOEXEC) : 0;
	}

	event->attr = *attr;
	event->opened_at = now_ns();
	event->fd = syscall(SYS_perf_event_open, attr, pid, cpu, group, flags);
	if (!event->ours)
		return;

	if (event->fd < 0) {
		if (plain && group < 0 && errno != EBUSY)
			err(1, "the plain event %#llx was refused", attr->config);
		tallies[errno == EBUSY ? NO_SLOT : REFUSED]++;
		return;
	}
	if (!is_valid(&event->attr, pid))
		errx(1, "an invalid event opened: config %#llx, flags %#llx, pid %d", attr->config,
		     attribute.words[FLAGS_WORD], pid);
	tallies[OPENED]++;
	tallies[SAMPLING] += !!attr->sample_period;
	tallies[GROUPED] += group >= 0;
}

static void read_event(struct event *event)
{
	__u64 words[128], elapsed;
	ssize_t size = read(event->fd, words, one_in(8) ? below(32) : sizeof(words));

	if (size <= 0 || !event->ours || event->attr.config > LAST_BUSY ||
	    event->attr.read_format & PERF_FORMAT_GROUP)
		return;

	elapsed = now_ns() - event->opened_at;
	if (words[0] > elapsed + TICK_NS)
		errx(1, "event %#llx was busy for %llu ns in %llu ns", event->attr.config, words[0],
		     elapsed);
	tallies[READS]++;
}

static void control_event(struct event *event)
{
	static const unsigned long switches[] = {
		PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
		PERF_EVENT_IOC_RESET, PERF_EVENT_IOC_REFRESH, PERF_EVENT_IOC_PAUSE_OUTPUT,
	};
	static const unsigned long others[] = {
		PERF_EVENT_IOC_ID, PERF_EVENT_IOC_SET_FILTER, PERF_EVENT_IOC_SET_BPF,
		PERF_EVENT_IOC_QUERY_BPF, _IO('$', 0xff),
	};
	union attribute argument = { .attr = event->attr };
	unsigned long request;
	int result;

	switch (below(event->ours ? 8 : 5)) {
	default:
		request = PICK(switches);
		result = ioctl(event->fd, request, below(4));
		break;
	case 4:
		result = ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, (long)PICK(events).fd);
		break;
	case 5:
		argument.words[0] = wild_number();
		result = ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &argument);
		break;
	case 6:
		argument.attr.size = sizeof(argument.attr);
		mutate(&argument);
		result = ioctl(event->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &argument);
		break;
	case 7:
		request = PICK(others);
		result = ioctl(event->fd, request, one_in(4) ? NULL : &argument);
	}
	tallies[IOCTLS] += event->ours && !result;
}

static void map_event(struct event *event)
{
	void *map;

	unmap(event);
	event->map_size = (1 + below(5)) * getpagesize();
	/* Without PROT_WRITE, the ring overwrites itself and never fills. */
	map = mmap(NULL, event->map_size, PROT_READ | (one_in(2) ? PROT_WRITE : 0), MAP_SHARED,
		   event->fd, 0);
	if (map == MAP_FAILED)
		return;
	event->map = map;
	tallies[MAPPED] += event->ours;
}

static void ask_for_signals(struct event *event)
{
	if (fcntl(event->fd, F_SETOWN, getpid()) || fcntl(event->fd, F_SETFL, O_ASYNC))
		err(1, "fcntl");
}

static void step(void)
{
	static void (* const actions[])(struct event *) = {
		close_event, close_event, close_event, read_event, read_event, read_event,
		control_event, control_event, control_event, control_event, map_event,
		ask_for_signals,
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
		events[i].fd = -1;
	take_steps(step);
	/* The process's exit closes what is left. */
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];

	nr_types = argc - 3;
	if (nr_types < 1 || nr_types > MAX_TYPES)
		errx(2, "usage: fuzz-events SEED SECONDS TYPE...");
	seed = parse_number(argv[1]);
	deadline = now_ns() + parse_number(argv[2]) * 1000000000;
	for (int i = 0; i < nr_types; i++)
		types[i] = parse_number(argv[3 + i]);
	signal(SIGIO, SIG_IGN);

	start_on_each_cpu(threads, fuzz);
	join_all(threads);

	for (int i = 0; i < NR_TALLIES; i++)
		printf("%lu %s\n", (unsigned long)tallies[i], tally_names[i]);
	return 0;
}
