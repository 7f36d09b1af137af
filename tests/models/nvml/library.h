/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stand-in for libnvidia-ml.so.1, on the driver in tests/models/nvidia. A new entry point is
 * one function that starts with ASK(): it is then logged, and can be made to fail, by its name.
 */
#ifndef LIBRARY_H
#define LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

#include "query.h"

#define API		__attribute__((visibility("default")))
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof(*(a)))

enum status {
	SUCCESS,
	UNINITIALIZED,
	INVALID_ARGUMENT,
	NOT_SUPPORTED,
	NO_PERMISSION,
	NOT_FOUND = 6,
	INSUFFICIENT_SIZE,
	DRIVER_NOT_LOADED = 9,
	TIMEOUT,
	GPU_IS_LOST = 15,
	VERSION_MISMATCH = 18,
	IN_USE,
	OUT_OF_MEMORY,
	ARGUMENT_VERSION_MISMATCH = 25,
	UNKNOWN = 999,
};

/* What a call needs. */
#define TOUCHES		0x1	/* the hardware, which it wakes */
#define WHOLE_GPU	0x2	/* a handle that is not a MIG instance's */
#define NO_MIG_MODE	0x4
#define MIG_MONITOR	0x8	/* the right to see all instances, if it asks their parent */

#define NO_INSTANCE	0xffffffff

enum value_type { UNSIGNED_INT = 1, UNSIGNED_LONG_LONG = 3 };

/* The state of a handle's GPU. @unit is the handle's own. */
struct answer {
	struct query query;
	const struct traits *traits;
	const struct unit *unit;
	bool is_instance, nan;
};

int ask_driver(const char *name, int gpu, bool touches, struct answer *answer);
int ask(const char *name, uintptr_t handle, unsigned int needs, struct answer *answer);
int ask_more(unsigned long command, void *query);
int ask_item(int gpu, const char *format, unsigned int id);
int misuse(const char *name, int status);
uintptr_t make_handle(int gpu, uint32_t serial);
int give(unsigned int *result, unsigned int value);
void wait_for(__u64 ns);
int give_text(char *buffer, unsigned int size, const char *text);

#define ASK(handle, needs, answer)	ask(__func__, handle, needs, answer)

#endif
