// SPDX-License-Identifier: GPL-2.0
/*
 * Finds and loads our modules. One that measures a driver's GPUs has the alias
 * gpu_pmu-default:DRIVER, or gpu_pmu-on-request:DRIVER if it is to be loaded only by name.
 */

#include <errno.h>
#include <fnmatch.h>
#include <libkmod.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "system/routes.h"

#define CORE_MODULE	"gpu_pmu"

static struct kmod_ctx *modules(void)
{
	static struct kmod_ctx *context;

	if (!context) {
		context = must(kmod_new(NULL, NULL));
		kmod_set_log_priority(context, 0);
	}
	return context;
}

static void add_route(struct routes *routes, const char *alias, const char *module, bool built_in)
{
	bool on_request = !fnmatch("gpu_pmu[-_]on[-_]request:?*", alias, 0);
	char *driver, *end;

	if (!on_request && fnmatch("gpu_pmu[-_]default:?*", alias, 0))
		return;

	/* libkmod turns each hyphen into an underscore, so the name may have had either. */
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

static void add_configured(struct routes *routes)
{
	struct kmod_config_iter *alias = must(kmod_config_get_aliases(modules()));

	while (kmod_config_iter_next(alias))
		add_route(routes, kmod_config_iter_get_key(alias),
			  kmod_config_iter_get_value(alias), false);
	kmod_config_iter_free_iter(alias);
}

/* libkmod can list its index of aliases only into a file. Without modules there is no index. */
static void add_installed(struct routes *routes)
{
	FILE *index = must(fdopen(memfd_create("aliases", MFD_CLOEXEC), "r"));
	char *line = NULL, alias[128], module[64];
	size_t size;

	kmod_dump_index(modules(), KMOD_INDEX_MODULES_ALIAS, fileno(index));
	rewind(index);
	while (getline(&line, &size, index) > 0) {
		if (strstr(line, CORE_MODULE) &&
		    sscanf(line, "alias %127s %63s", alias, module) == 2)
			add_route(routes, alias, module, false);
	}
	free(line);
	fclose(index);
}

bool module_is_installed(const char *name)
{
	struct kmod_module *module = NULL;
	bool installed = !kmod_module_new_from_name(modules(), name, &module) &&
			 kmod_module_get_path(module);

	kmod_module_unref(module);
	return installed;
}

/* libkmod lists no alias of a built-in module. This file has MODULE.KEY=VALUE, with NULs. */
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
	struct routes routes = { .installed = module_is_installed(CORE_MODULE) };

	add_built_in(&routes);
	add_configured(&routes);
	add_installed(&routes);
	routes.has_source_modules = routes.count;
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

/* Does as modprobe would. Returns an errno or 0, also for a module that is blacklisted. */
int route_load(const struct route *route)
{
	struct kmod_module *module = NULL;
	int result = kmod_module_new_from_name(modules(), route->module, &module) ?:
		     kmod_module_probe_insert_module(module, KMOD_PROBE_APPLY_BLACKLIST, NULL, NULL,
						     NULL, NULL);

	kmod_module_unref(module);
	return result < 0 ? -result : 0;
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

/* Secure Boot makes a kernel demand them through sig_enforce or through lockdown. */
bool kernel_demands_signatures(void)
{
	return file_contains("/sys/module/module/parameters", "sig_enforce", "Y") ||
	       file_contains("/sys/kernel/security", "lockdown", "[integrity]") ||
	       file_contains("/sys/kernel/security", "lockdown", "[confidentiality]");
}
