// SPDX-License-Identifier: GPL-2.0
/* A back end has the alias gpu_pmu-default:DRIVER or gpu_pmu-on-request:DRIVER for each driver. */

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "system/routes.h"

struct modprobe {
	pid_t process;
	FILE *output;
};

/* Its output includes its errors. Returns why it did not start, or NULL. */
static char *start_modprobe(struct modprobe *modprobe, char *option, char *module)
{
	char program[] = "modprobe", *command[] = { program, option, module, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], error;

	if (pipe2(ends, O_CLOEXEC))
		die("cannot run modprobe: %s", strerror(errno));
	/* If our parent ignored this signal, modprobe's status would be discarded. */
	signal(SIGCHLD, SIG_DFL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	error = posix_spawnp(&modprobe->process, program, &actions, NULL, command, environ);
	/* Only root's PATH is sure to have it. */
	if (error)
		error = posix_spawn(&modprobe->process, "/sbin/modprobe", &actions, NULL, command,
				    environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	if (error) {
		close(ends[0]);
		return format_text("cannot run modprobe: %s", strerror(error));
	}
	modprobe->output = must(fdopen(ends[0], "r"));
	return NULL;
}

static void add_route(struct routes *routes, const char *alias, const char *module, bool built_in)
{
	bool on_request = !fnmatch("gpu_pmu[-_]on[-_]request:?*", alias, 0);
	char *driver, *end;

	if (!on_request && fnmatch("gpu_pmu[-_]default:?*", alias, 0))
		return;

	/* modprobe turns each hyphen into an underscore, so the name may have had either. */
	driver = must(calloc(strlen(alias), strlen("[-_]")));
	end = driver;
	for (const char *c = strchr(alias, ':') + 1; *c; c++)
		end = strchr("-_", *c) ? stpcpy(end, "[-_]") : mempcpy(end, c, 1);

	routes->list = append(routes->list, &routes->count, sizeof(*routes->list));
	routes->list[routes->count - 1] = (struct route) {
		.driver = driver,
		.module = printable(module),
		.on_request = on_request,
		.built_in = built_in,
	};
}

static void note_alias(struct routes *routes, const char *line)
{
	char alias[128], module[64];

	if (strncmp(line, "alias ", strlen("alias ")) || !strstr(line, "gpu_pmu") ||
	    sscanf(line, "alias %127s %63s", alias, module) != 2)
		return;
	/* Each symbol that a module exports is an alias too. */
	routes->installed |= !strcmp(module, "gpu_pmu");
	add_route(routes, alias, module, false);
}

/* Adds the aliases that it prints to @routes, if given. Returns why it failed, or NULL. */
static char *run_modprobe(char *option, char *module, struct routes *routes)
{
	struct modprobe modprobe;
	char *line = NULL, *complaint = start_modprobe(&modprobe, option, module);
	size_t size;
	int status;

	if (complaint)
		return complaint;

	while (getline(&line, &size, modprobe.output) > 0) {
		if (routes)
			note_alias(routes, line);
		if (!strncmp(line, "modprobe: ", strlen("modprobe: "))) {
			free(complaint);
			complaint = printable(strtok(line, "\n"));
		}
	}
	free(line);
	fclose(modprobe.output);

	if (waitpid(modprobe.process, &status, 0) < 0 || status)
		return complaint ?: format_text("modprobe %s failed", option);
	free(complaint);
	return NULL;
}

/* modprobe lists no alias of a built-in module. This file has MODULE.KEY=VALUE, with NULs. */
static void add_built_in(struct routes *routes)
{
	char *path, *entry = NULL, alias[128], module[64];
	struct utsname system;
	size_t size;
	FILE *file;

	uname(&system);
	path = format_text("/lib/modules/%s/modules.builtin.modinfo", system.release);
	file = fopen(path, "re");
	free(path);
	if (!file)
		return;

	while (getdelim(&entry, &size, '\0', file) > 0) {
		routes->installed |= !strncmp(entry, "gpu_pmu.", strlen("gpu_pmu."));
		if (sscanf(entry, "%63[^.].alias=%127s", module, alias) == 2)
			add_route(routes, alias, module, true);
	}
	free(entry);
	fclose(file);
}

struct routes routes_find(void)
{
	struct routes routes = {};

	add_built_in(&routes);
	routes.failure = run_modprobe("--showconfig", NULL, &routes);
	return routes;
}

/* Whether an earlier route has the same module, as when it is both built in and installed. */
static bool is_repeated(const struct routes *routes, const struct route *route, const char *driver)
{
	for (const struct route *other = routes->list; other < route; other++) {
		if (!strcmp(other->module, route->module) && !fnmatch(other->driver, driver, 0))
			return true;
	}
	return false;
}

/* Returns a driver's first route from the index *@next on, or NULL, and moves that past it. */
const struct route *next_route(const struct routes *routes, const char *driver, size_t *next)
{
	while (*next < routes->count) {
		const struct route *route = &routes->list[(*next)++];

		if (!fnmatch(route->driver, driver, 0) && !is_repeated(routes, route, driver))
			return route;
	}
	return NULL;
}

bool has_route(const struct routes *routes, const char *driver)
{
	size_t first = 0;

	return next_route(routes, driver, &first);
}

bool route_is_loaded(const struct route *route)
{
	char *directory = format_text("/sys/module/%s", route->module);
	bool live = file_contains(directory, "initstate", "live");

	free(directory);
	return live || route->built_in;
}

/* Returns modprobe's complaint, or NULL. It passes over a blacklisted module without one. */
char *route_load(const struct route *route)
{
	return run_modprobe("--use-blacklist", route->module, NULL);
}

/* Returns a route, without a driver, for a module that has no alias to be found by. */
struct route module_route(const char *module)
{
	struct route route = { .module = must(strdup(module)) };
	char *directory, *file = format_text("/%s.ko", module);
	struct utsname system;

	uname(&system);
	directory = format_text("/lib/modules/%s", system.release);
	route.built_in = file_contains(directory, "modules.builtin", file);
	free(directory);
	free(file);
	return route;
}

/* Secure Boot acts through one of these two. */
bool kernel_demands_signatures(void)
{
	return file_contains("/sys/module/module/parameters", "sig_enforce", "Y") ||
	       file_contains("/sys/kernel/security", "lockdown", "[integrity]") ||
	       file_contains("/sys/kernel/security", "lockdown", "[confidentiality]");
}
