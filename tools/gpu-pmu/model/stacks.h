/* SPDX-License-Identifier: GPL-2.0 */
/* GPU time by call stack, as a tree. */
#ifndef STACKS_H
#define STACKS_H

#include "base/util.h"

enum stack_kind {
	STACK_PROCESS,
	STACK_PROGRAM,
	STACK_LIBRARY,
	/* No code, but a warning. */
	STACK_REMARK,
};

/**
 * struct stack - the stacks that begin with the same calls
 * @name: the last of those calls; printable
 * @kind: what it names
 * @ns: the GPU time of them all
 * @own_ns: that of the one which ends here
 * @callees: the first of those that have one call more, in the order of their names
 * @next: the next callee of this one's caller
 */
struct stack {
	char *name;
	enum stack_kind kind;
	uint64_t ns;
	uint64_t own_ns;
	struct stack *callees;
	struct stack *next;
};

struct stack *stack_charge(struct stack *caller, const char *name, enum stack_kind kind,
			   uint64_t ns);

#endif
