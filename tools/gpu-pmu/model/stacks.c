// SPDX-License-Identifier: GPL-2.0
/* GPU time by call stack, as a tree. */

#include <stdlib.h>
#include <string.h>

#include "model/stacks.h"

/* Passes @ns of the caller's own time on to its callee of this name, and returns that. */
struct stack *stack_charge(struct stack *caller, const char *name, enum stack_kind kind,
			   uint64_t ns)
{
	struct stack **link = &caller->callees, *callee;

	while (*link && strcmp((*link)->name, name) < 0)
		link = &(*link)->next;
	callee = *link;
	if (!callee || strcmp(callee->name, name)) {
		callee = must(malloc(sizeof(*callee)));
		*callee = (struct stack){ .name = must(strdup(name)), .kind = kind, .next = *link };
		*link = callee;
	}
	caller->own_ns -= ns;
	callee->own_ns += ns;
	callee->ns += ns;
	return callee;
}
