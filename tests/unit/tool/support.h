/* SPDX-License-Identifier: GPL-2.0 */
/* What the C tests of the tool share: cmocka, a clock that they set, and random numbers. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* This comes first, since cmocka has a macro with the name of the tool's fail(). */
#include "base/util.h"

#include <cmocka.h>
#include <yajl_tree.h>

#define ROUNDS		2000
#define COUNT(array)	(sizeof(array) / sizeof(*(array)))

/* cmocka's own comparison has only the precision of a float. */
#define assert_near(value, truth, tolerance) \
	assert_near_at(value, truth, tolerance, __FILE__, __LINE__)

/* The tool's monotonic clock, and how far its boot time is ahead of that. */
extern uint64_t now_ns, asleep_ns;

void assert_near_at(double value, double truth, double tolerance, const char *file, int line);
int seed_random(void **state);
unsigned int below(unsigned int limit);
yajl_val parse_json(const char *text);
yajl_val member(yajl_val object, const char *key);
double number_in(yajl_val object, const char *key);

#endif
