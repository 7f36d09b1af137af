// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu feed: keeps a thread for each GPU whose counters only user space can read. */

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/ticker.h"
#include "commands/commands.h"
#include "measure/service.h"
#include "measure/worker.h"
#include "system/uevents.h"

/* How long we wait for threads, any of which may be stuck in a driver. */
#define PATIENCE_NS	(5 * NSEC_PER_SEC)

/*
 * A GPU keeps its thread when it goes, asleep. If it got another on its return, the two
 * could race for its PMU. @socket leads to the thread.
 */
struct fed_gpu {
	const struct vendor *vendor;
	char *path;
	int socket;
};

struct feeder {
	const struct options *options;
	struct fed_gpu *gpus;
	size_t nr_gpus;
};

static void add_gpu(struct feeder *feeder, const struct vendor *vendor, const char *path)
{
	for (size_t i = 0; i < feeder->nr_gpus; i++) {
		if (feeder->gpus[i].vendor == vendor && !strcmp(feeder->gpus[i].path, path))
			return;
	}

	feeder->gpus = append(feeder->gpus, &feeder->nr_gpus, sizeof(*feeder->gpus));
	feeder->gpus[feeder->nr_gpus - 1] = (struct fed_gpu) {
		.vendor = vendor,
		.path = must(strdup(path)),
		.socket = worker_start(vendor, path, feeder->options->print),
	};
}

static bool is_chosen(const struct options *options, const struct vendor *vendor)
{
	return !vendor->warning || (options->driver && !strcmp(options->driver, vendor->driver));
}

/* Addresses are hexadecimal, which a sort by versions would put out of order. */
static int compare_addresses(const void *first, const void *second)
{
	const char *a = basename(*(char * const *)first), *b = basename(*(char * const *)second);

	return (int)strlen(a) - (int)strlen(b) ?: strcmp(a, b);
}

static void find_gpus(struct feeder *feeder)
{
	for (const struct vendor *const *vendor = vendors; *vendor; vendor++) {
		glob_t links;

		if (!is_chosen(feeder->options, *vendor))
			continue;
		find_paths(&links, "/sys/bus/*/drivers/%s/*", (*vendor)->driver);
		if (links.gl_pathc)
			qsort(links.gl_pathv, links.gl_pathc, sizeof(char *), compare_addresses);
		for (size_t i = 0; i < links.gl_pathc; i++) {
			char *path = realpath(links.gl_pathv[i], NULL);

			/* A driver's directory holds other things than devices. */
			if (path && is_bound(*vendor, path))
				add_gpu(feeder, *vendor, path);
			free(path);
		}
		globfree(&links);
	}
}

/* Has the GPU at @path described again, or all of them for NULL, and looks for new ones. */
static void look_again(struct feeder *feeder, const char *path)
{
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
		struct signalfd_siginfo info;

		if (inputs[0].revents) {
			char *path = uevents_read(uevents);

			look_again(feeder, path);
			free(path);
		}
		if (inputs[1].revents) {
			if (read(signals, &info, sizeof(info)) < 0 || info.ssi_signo != SIGHUP)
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
