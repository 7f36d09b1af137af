// SPDX-License-Identifier: GPL-2.0
/*
 * Has 64 processes open, read, reset, disable, enable and close one event at
 * random, and kills and replaces some of them as they do.
 *
 * usage: readers TYPE CONFIG CPU SEED
 */
#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define READERS		64
#define KILLS		32
#define STEPS_PER_KILL	100

static struct perf_event_attr attr = { .size = sizeof(attr) };
static atomic_uint *steps;
static int cpu;

static void use_until_closed(void)
{
	static const unsigned long requests[] = {
		PERF_EVENT_IOC_RESET, PERF_EVENT_IOC_DISABLE, PERF_EVENT_IOC_ENABLE,
	};
	int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);
	__u64 count;

	if (fd < 0)
		err(1, "perf_event_open");

	for (int dice; (dice = rand() % 5); ++*steps) {
		if (dice == 4 ? read(fd, &count, sizeof(count)) < 0 :
				ioctl(fd, requests[dice - 1], 0))
			err(1, "read or ioctl");
		usleep(rand() % 20000);
	}
	close(fd);
}

static pid_t start_reader(void)
{
	unsigned int seed = rand();
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid)
		return pid;

	srand(seed);
	for (;;)
		use_until_closed();
}

static void kill_reader(pid_t pid)
{
	int status;

	kill(pid, SIGKILL);
	if (waitpid(pid, &status, 0) < 0 || !WIFSIGNALED(status))
		errx(1, "a reader failed");
}

int main(int argc, char **argv)
{
	pid_t readers[READERS];

	if (argc != 5)
		errx(2, "usage: readers TYPE CONFIG CPU SEED");
	attr.type = atoi(argv[1]);
	attr.config = atoi(argv[2]);
	cpu = atoi(argv[3]);
	srand(atoi(argv[4]));
	steps = mmap(NULL, sizeof(*steps), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);

	for (int i = 0; i < READERS; i++)
		readers[i] = start_reader();

	for (unsigned int kills = 1; kills <= KILLS; kills++) {
		int victim = rand() % READERS;

		while (*steps < kills * STEPS_PER_KILL) {
			if (waitpid(-1, NULL, WNOHANG) > 0)
				errx(1, "a reader failed");
			usleep(10000);
		}
		kill_reader(readers[victim]);
		readers[victim] = start_reader();
	}

	for (int i = 0; i < READERS; i++)
		kill_reader(readers[i]);
	return 0;
}
