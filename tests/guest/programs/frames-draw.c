// SPDX-License-Identifier: GPL-2.0
/*
 * Ends frames through a real EGL library, which it loads with dlopen(). They have no surface, so
 * they take microseconds and need no driver. It takes the steps in order:
 *
 *   load FILE          loads that libEGL, and must come first
 *   swap FUNCTION      calls what eglGetProcAddress() gives
 *   log FILE           from now on appends "PID BEFORE AFTER" for each swap, in monotonic ns
 *   spin NS, sleep NS  uses that much CPU time, or none
 *   write FILE TEXT    writes the text with one system call
 *   job NODE NS        runs a job on the first ring of a GPU of model_sched
 *   pause              prints a line, and waits for one
 *   repeat COUNT       takes the remaining steps that many times, and ends with their mean time
 */

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "../../models/sched/ioctl.h"

#define PLATFORM_SURFACELESS	0x31dd
#define SECOND			1000000000LL

static void *(*look_up)(const char *name);
static void *display;
static int log_fd = -1;

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void load(const char *file)
{
	void *library = dlopen(file, RTLD_NOW);
	void *(*get_display)(int platform, void *native, void *attributes);

	if (!library)
		errx(1, "%s", dlerror());
	look_up = dlsym(library, "eglGetProcAddress");
	get_display = look_up("eglGetPlatformDisplay");
	display = get_display(PLATFORM_SURFACELESS, NULL, NULL);
	if (!display)
		errx(1, "no display");
}

static void swap(const char *name)
{
	int (*function)(void *display, void *surface, void *rectangles, int count) = look_up(name);
	long long before = log_fd < 0 ? 0 : now(CLOCK_MONOTONIC);

	function(display, NULL, NULL, 0);
	if (log_fd >= 0)
		dprintf(log_fd, "%d %lld %lld\n", getpid(), before, now(CLOCK_MONOTONIC));
}

static void spin(long long ns)
{
	long long end = now(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		;
}

static void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(1, "%s", path);
	close(fd);
}

static void run_job(const char *node, long long ns)
{
	struct model_submit job = {
		.kind = MODEL_JOB_TIMED, .count = 1, .wait = MODEL_WAIT_FINISHED, .length_ns = ns,
	};
	static int fd;

	fd = fd ?: open(node, O_RDWR);
	if (ioctl(fd, DRM_IOCTL_MODEL_SUBMIT, &job))
		err(1, "%s", node);
}

static void take_steps(char **words)
{
	while (*words) {
		const char *step = *words++;
		long long number = *words ? atoll(*words) : 0;

		if (!strcmp(step, "pause")) {
			dprintf(STDOUT_FILENO, "paused\n");
			getchar();
			continue;
		}
		if (!strcmp(step, "repeat")) {
			long long began = now(CLOCK_MONOTONIC);

			for (long long i = 0; i < number; i++)
				take_steps(words + 1);
			printf("%lld\n", (now(CLOCK_MONOTONIC) - began) / number);
			return;
		}

		if (!strcmp(step, "load"))
			load(*words);
		else if (!strcmp(step, "swap"))
			swap(*words);
		else if (!strcmp(step, "log"))
			log_fd = open(*words, O_WRONLY | O_CREAT | O_APPEND, 0666);
		else if (!strcmp(step, "spin"))
			spin(number);
		else if (!strcmp(step, "sleep"))
			nanosleep(&(struct timespec){ number / SECOND, number % SECOND }, NULL);
		else if (!strcmp(step, "write"))
			write_text(words[0], words[1]);
		else if (!strcmp(step, "job"))
			run_job(words[0], atoll(words[1]));
		else
			errx(2, "unknown step %s", step);
		words += !strcmp(step, "write") || !strcmp(step, "job") ? 2 : 1;
	}
}

int main(int argc, char **argv)
{
	(void)argc;
	take_steps(argv + 1);
	return 0;
}
