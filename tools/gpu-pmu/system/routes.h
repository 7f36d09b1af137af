/* SPDX-License-Identifier: GPL-2.0 */
/* Which module measures which driver's GPUs. Each such pair is called a route here. */
#ifndef ROUTES_H
#define ROUTES_H

#include "base/util.h"

/**
 * struct route - a module that can be the source of a driver's GPUs
 * @driver: a pattern for the driver's name
 * @module: the module's name
 * @on_request: it is loaded only when asked for by name
 * @built_in: it is part of the kernel's image
 */
struct route {
	char *driver;
	char *module;
	bool on_request;
	bool built_in;
};

/**
 * struct routes - all that the running kernel has
 * @list: the routes
 * @count: their number
 * @installed: the core module is there, whether or not any route is
 * @has_source_modules: some module has an alias for a driver, which gpu_pmu_feed has not
 */
struct routes {
	struct route *list;
	size_t count;
	bool installed;
	bool has_source_modules;
};

#define for_each_route(route, routes, driver) \
	for (size_t __next = 0; ((route) = next_route(routes, driver, &__next));)

struct routes routes_find(void);
const struct route *next_route(const struct routes *routes, const char *driver, size_t *next);
bool has_route(const struct routes *routes, const char *driver);
bool route_is_loaded(const struct route *route);
bool module_is_installed(const char *name);
int route_load(const struct route *route);
struct route module_route(const char *module);
bool kernel_demands_signatures(void);

#endif
