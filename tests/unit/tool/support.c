// SPDX-License-Identifier: GPL-2.0
/* What the C tests of the tool share. */

#include "base/ticker.h"
#include "support.h"

uint64_t now_ns = NSEC_PER_SEC, asleep_ns;

uint64_t clock_ns(clockid_t clock)
{
	return clock == CLOCK_BOOTTIME ? now_ns + asleep_ns : now_ns;
}

void assert_near_at(double value, double truth, double tolerance, const char *file, int line)
{
	if (fabs(value - truth) <= tolerance)
		return;
	print_error("%.15g is not within %g of %.15g\n", value, tolerance, truth);
	_fail(file, line);
}

int seed_random(void **state)
{
	const char *text = getenv("GPU_PMU_SEED");
	unsigned int seed = text ? strtoul(text, NULL, 0) : (unsigned int)time(NULL);

	(void)state;
	printf("seed=%u\n", seed);
	fflush(stdout);
	srandom(seed);
	return 0;
}

unsigned int below(unsigned int limit)
{
	return random() % limit;
}

/* The tool writes JSON with json-c, so another library reads it. This one also checks UTF-8. */
yajl_val parse_json(const char *text)
{
	char error[256];
	yajl_val tree = yajl_tree_parse(text, error, sizeof(error));

	if (!tree)
		fail_msg("%s", error);
	return tree;
}

/* Returns NULL if there is none. */
yajl_val member(yajl_val object, const char *key)
{
	return yajl_tree_get(object, (const char *[]){ key, NULL }, yajl_t_any);
}

/* Returns NAN if there is none. */
double number_in(yajl_val object, const char *key)
{
	yajl_val value = member(object, key);

	return YAJL_IS_NUMBER(value) ? YAJL_GET_DOUBLE(value) : NAN;
}
