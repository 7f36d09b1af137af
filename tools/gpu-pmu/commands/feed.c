// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu feed: keeps a thread for each GPU whose counters only user space can read. */

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/commands.h"
#include "feeders/service.h"
#include "feeders/uevents.h"
#include "feeders/worker.h"
#include "ticker.h"

/* How long we wait for threads, any of which may be stuck in a driver. */
#define PATIENCE_NS	(5 * NSEC_PER_SEC)

/**
 * struct fed_gpu - a GPU that has a thread
 * @path: its directory in /sys/devices
 * @binding: the inode of its link to its driver, which is new after each bind
 * @socket: leads to the thread
 */
struct fed_gpu {
	char *path;
	ino_t binding;
	int socket;
};

struct feeder {
	const struct options *options;
	struct fed_gpu *gpus;
	size_t nr_gpus;
};

/* Returns 0 if the device has no driver, or is none. */
static ino_t binding_of(const char *path)
{
	char *link = format_text("%s/driver", path);
	struct stat status;
	ino_t inode = lstat(link, &status) ? 0 : status.st_ino;

	free(link);
	return inode;
}

static void drop_unbound_gpus(struct feeder *feeder)
{
	for (size_t i = feeder->nr_gpus; i--;) {
		struct fed_gpu *gpu = &feeder->gpus[i];

		if (binding_of(gpu->path) == gpu->binding)
			continue;
		close(gpu->socket);
		free(gpu->path);
		*gpu = feeder->gpus[--feeder->nr_gpus];
	}
}

static void add_gpu(struct feeder *feeder, const struct vendor *vendor, const char *path)
{
	ino_t binding = binding_of(path);

	for (size_t i = 0; i < feeder->nr_gpus; i++) {
		if (!strcmp(feeder->gpus[i].path, path))
			return;
	}
	if (!binding)
		return;

	feeder->gpus = append(feeder->gpus, &feeder->nr_gpus, sizeof(*feeder->gpus));
	feeder->gpus[feeder->nr_gpus - 1] = (struct fed_gpu) {
		.path = must(strdup(path)),
		.binding = binding,
		.socket = worker_start(vendor, path, feeder->options->print),
	};
}

static bool is_chosen(const struct options *options, const struct vendor *vendor)
{
	return !vendor->warning || (options->driver && !strcmp(options->driver, vendor->driver));
}

static void find_gpus(struct feeder *feeder)
{
	for (const struct vendor *const *vendor = vendors; *vendor; vendor++) {
		glob_t links;

		if (!is_chosen(feeder->options, *vendor))
			continue;
		find_paths(&links, "/sys/bus/*/drivers/%s/*", (*vendor)->driver);
		for (size_t i = 0; i < links.gl_pathc; i++) {
			char *path = realpath(links.gl_pathv[i], NULL);

			if (path)
				add_gpu(feeder, *vendor, path);
			free(path);
		}
		globfree(&links);
	}
}

/*
 * Looks for GPUs, and has the one at @path described again, or all for NULL. A GPU that was
 * found while its driver was still probing needs that when the bind is complete.
 */
static void look_again(struct feeder *feeder, const char *path)
{
	drop_unbound_gpus(feeder);
	for (size_t i = 0; i < feeder->nr_gpus; i++) {
		if (!path || !strcmp(path, feeder->gpus[i].path))
			send(feeder->gpus[i].socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	find_gpus(feeder);
}

/* Returns 1 for a byte from the thread, 0 if it has ended, and -1 at the deadline. */
static int hear_from(const struct fed_gpu *gpu, bool *byte, uint64_t deadline)
{
	struct pollfd input = { .fd = gpu->socket, .events = POLLIN };

	return poll_until(&input, 1, deadline) ? read(gpu->socket, byte, 1) == 1 : -1;
}

/* Waits for the GPUs to be described. Returns whether any is fed, or may yet be. */
static bool wait_for_descriptions(const struct feeder *feeder)
{
	uint64_t deadline = monotonic_ns() + PATIENCE_NS;
	bool any = false;

	for (size_t i = 0; i < feeder->nr_gpus; i++) {
		bool feeding = true;

		hear_from(&feeder->gpus[i], &feeding, deadline);
		any |= feeding;
	}
	return any;
}

static void stop_threads(const struct feeder *feeder)
{
	uint64_t deadline = monotonic_ns() + PATIENCE_NS;
	bool byte, stuck = false;
	int heard;

	for (size_t i = 0; i < feeder->nr_gpus; i++)
		shutdown(feeder->gpus[i].socket, SHUT_WR);
	for (size_t i = 0; i < feeder->nr_gpus; i++) {
		do {
			heard = hear_from(&feeder->gpus[i], &byte, deadline);
		} while (heard > 0);
		if (heard < 0)
			notice("%s: its thread is stuck", basename(feeder->gpus[i].path));
		stuck |= heard < 0;
	}
	/* Not exit(), since it may be stuck in a write, with standard output locked. */
	if (stuck)
		_exit(1);
}

/* Call it before any thread starts, so that all inherit the mask. */
static int catch_signals(void)
{
	sigset_t set;
	int signals;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (signals < 0)
		die("cannot catch signals: %s", strerror(errno));
	return signals;
}

static void follow_gpus(struct feeder *feeder, int uevents, int signals)
{
	struct pollfd inputs[] = { { uevents, POLLIN, 0 }, { signals, POLLIN, 0 } };
	uint64_t duration_ns = feeder->options->duration_ns;
	uint64_t deadline = duration_ns ? monotonic_ns() + duration_ns : NEVER;

	while (poll_until(inputs, 2, deadline)) {
		struct signalfd_siginfo signal;

		if (inputs[0].revents) {
			char *path = uevents_read(uevents);

			look_again(feeder, path);
			free(path);
		}
		if (inputs[1].revents) {
			if (read(signals, &signal, sizeof(signal)) < 0 || signal.ssi_signo != SIGHUP)
				return;
			look_again(feeder, NULL);
		}
	}
}

static void check_device(void)
{
	if (!access(GPU_PMU_FEED_PATH, R_OK | W_OK))
		return;
	die("cannot open %s: %s; %s", GPU_PMU_FEED_PATH, strerror(errno),
	    errno == ENOENT ? "run 'sudo modprobe " FEED_MODULE "'" : "only root can feed");
}

void run_feed(const struct options *options)
{
	struct feeder feeder = { .options = options };
	int signals = catch_signals(), uevents = uevents_open();

	if (!options->print)
		check_device();
	for (const struct vendor *const *vendor = vendors; *vendor; vendor++) {
		if ((*vendor)->warning && is_chosen(options, *vendor))
			notice("%s", (*vendor)->warning);
	}

	find_gpus(&feeder);
	if (!wait_for_descriptions(&feeder) && options->print)
		fail(EXIT_NOTHING_TO_MEASURE, "no GPU can be fed");
	service_say_ready();
	follow_gpus(&feeder, uevents, signals);
	stop_threads(&feeder);
}
