// SPDX-License-Identifier: GPL-2.0
/*
 * Prints the median nanoseconds of one operation, which under scripts/vm --icount
 * are instructions. The median leaves out those that a timer interrupted.
 *
 * usage: bench-cost read FD    read() of an event
 *        bench-cost job FD     a job of no length on model_sched's first ring (the least)
 *        bench-cost sample FD  the interrupt of a fast sampling event, which it enables
 *        bench-cost scan       a scan of all processes' DRM fdinfo
 *        bench-cost fdinfo     (prints what one scan finds: lines of CLIENT NANOSECONDS)
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "../../models/sched/ioctl.h"

#define ROUNDS		501
#define SCANS		3
#define DRM_NODES	"/dev/dri/"
/* Longer than a turn of the loop that looks for interrupts, shorter than any of them. */
#define MIN_GAP		400

static bool print_clients;
static __u64 costs[ROUNDS];
static int target;

static __u64 now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void do_nothing(void)
{
	/* Keeps the call from being optimized away. */
	asm volatile("");
}

static void do_read(void)
{
	__u64 values[64];

	if (read(target, values, sizeof(values)) < 0)
		err(1, "read");
}

static void do_job(void)
{
	struct model_submit job = { .count = 1, .wait = MODEL_WAIT_FINISHED };

	if (ioctl(target, DRM_IOCTL_MODEL_SUBMIT, &job))
		err(1, "submit");
}

static void read_client(int proc, const char *pid, const char *fd)
{
	char path[600], text[2048], *id, *busy;
	ssize_t length;
	int info;

	snprintf(path, sizeof(path), "%s/fdinfo/%s", pid, fd);
	info = openat(proc, path, O_RDONLY);
	if (info < 0)
		return;
	length = read(info, text, sizeof(text) - 1);
	close(info);
	text[length > 0 ? length : 0] = 0;

	id = strstr(text, "drm-client-id:");
	busy = strstr(text, "drm-engine-render:");
	if (id && busy && print_clients)
		printf("%lld %lld\n", atoll(strchr(id, ':') + 1), atoll(strchr(busy, ':') + 1));
}

/* Opens fdinfo only for DRM nodes, which their links pick out. */
static void scan_process(int proc, const char *pid)
{
	struct dirent *entry;
	char path[300];
	DIR *fds;

	snprintf(path, sizeof(path), "%s/fd", pid);
	fds = fdopendir(openat(proc, path, O_RDONLY | O_DIRECTORY));
	if (!fds)
		return;
	while ((entry = readdir(fds))) {
		if (entry->d_name[0] != '.' &&
		    readlinkat(dirfd(fds), entry->d_name, path, sizeof(path)) > 0 &&
		    !strncmp(path, DRM_NODES, strlen(DRM_NODES)))
			read_client(proc, pid, entry->d_name);
	}
	closedir(fds);
}

static void do_scan(void)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		err(1, "/proc");
	while ((entry = readdir(proc))) {
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			scan_process(dirfd(proc), entry->d_name);
	}
	closedir(proc);
}

static int compare(const void *a, const void *b)
{
	__u64 left = *(const __u64 *)a, right = *(const __u64 *)b;

	return (left > right) - (left < right);
}

/* Returns the median cost of those runs that take at least @min_ns. */
static __u64 median(void (*operation)(void), int rounds, __u64 min_ns)
{
	__u64 before = now();

	for (int i = 0; i < rounds;) {
		__u64 after;

		operation();
		after = now();
		costs[i] = after - before;
		i += costs[i] >= min_ns;
		before = after;
	}
	qsort(costs, rounds, sizeof(costs[0]), compare);
	return costs[rounds / 2];
}

/* A job's path through the CPU scheduler varies by more than we add to it. */
static __u64 least(void (*operation)(void))
{
	median(operation, ROUNDS, 0);
	return costs[0];
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";
	__u64 cost;

	target = argc > 2 ? atoi(argv[2]) : -1;
	print_clients = !strcmp(what, "fdinfo");
	if (print_clients) {
		do_scan();
		return 0;
	}

	if (!strcmp(what, "read"))
		cost = median(do_read, ROUNDS, 0);
	else if (!strcmp(what, "job"))
		cost = least(do_job);
	else if (!strcmp(what, "sample") && !ioctl(target, PERF_EVENT_IOC_ENABLE, 0))
		cost = median(do_nothing, ROUNDS, MIN_GAP);
	else if (!strcmp(what, "scan"))
		cost = median(do_scan, SCANS, 0);
	else
		errx(2, "unknown operation '%s'", what);

	printf("%llu\n", (unsigned long long)(cost - median(do_nothing, ROUNDS, 0)));
	return 0;
}
