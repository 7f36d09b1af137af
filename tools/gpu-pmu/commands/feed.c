// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu feed: reads the GPUs whose counters only a program can read. */

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "commands/command.h"
#include "measure/feeders.h"
#include "output/readings.h"
#include "system/systemd.h"
#include "system/uevents.h"

static struct {
	struct feeders feeders;
	uint64_t duration_ns;
	bool print;
} options;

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

static void follow_gpus(struct feeders *feeders, int uevents, int signals)
{
	struct pollfd inputs[] = { { uevents, POLLIN, 0 }, { signals, POLLIN, 0 } };
	uint64_t deadline = options.duration_ns ? monotonic_ns() + options.duration_ns : NEVER;

	while (poll_until(inputs, 2, deadline)) {
		struct signalfd_siginfo info;

		if (inputs[0].revents) {
			char *path = uevents_read(uevents);

			feeders_look_again(feeders, path);
			free(path);
		}
		if (inputs[1].revents) {
			if (read(signals, &info, sizeof(info)) < 0 || info.ssi_signo != SIGHUP)
				return;
			feeders_look_again(feeders, NULL);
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

static void run_feed(char **words)
{
	struct feeders *feeders = &options.feeders;
	int signals = catch_signals(), uevents = uevents_open();

	(void)words;
	feeders->sink = options.print ? &printing_sink : &kernel_sink;
	if (!options.print)
		check_device();
	for (const struct driver *driver = drivers; driver->name; driver++) {
		if (feeders->requested[driver - drivers])
			notice("%s", driver->feeder->warning);
	}

	feeders_find(feeders);
	if (!feeders_wait(feeders) && options.print)
		fail(EXIT_NOTHING_TO_MEASURE, "no GPU can be fed");
	service_say_ready();
	follow_gpus(feeders, uevents, signals);
	feeders_stop(feeders);
}

#define NR_OWN_SETTINGS	2

static struct setting settings[MAX_SETTINGS + 1] = {
	{ "print", 0, NULL, "print the readings as JSON instead; needs no module", take_flag,
	  .target = &options.print },
	{ "duration", 'd', "SECONDS", "stop after this long", take_seconds,
	  .target = &options.duration_ns },
};

/* A driver that is read only on request has an option of its name. */
static void add_settings(void)
{
	struct setting *setting = &settings[NR_OWN_SETTINGS];

	for (const struct driver *driver = drivers; driver->name; driver++) {
		if (driver->feeder && driver->feeder->help)
			*setting++ = (struct setting) {
				.name = driver->name,
				.help = driver->feeder->help,
				.take = take_flag,
				.target = &options.feeders.requested[driver - drivers],
			};
	}
}

const struct command feed_command = {
	.name = "feed",
	.help = "read the GPUs that only a program can; needs root",
	.settings = settings,
	.run = run_feed,
	.add_settings = add_settings,
};
