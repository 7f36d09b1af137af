// SPDX-License-Identifier: GPL-2.0
/* Event sets. Of the kinds of event that a GPU offers, only XID errors ever happen. */

#include <stdlib.h>

#include "library.h"

#define ECC_EVENTS	0x03
#define STATE_EVENTS	0x14
#define XID_EVENT	0x08

struct event_set {
	/* The number of the next XID error to look at. */
	__u64 next;
	struct registration {
		uintptr_t handle;
		__u64 first;
		bool sees_instances;
	} gpus[MAX_GPUS];
};

struct event {
	uintptr_t handle;
	unsigned long long type, data;
	unsigned int instance, compute_instance;
};

API int nvmlEventSetCreate(struct event_set **set)
{
	struct answer a;
	int status = ask_driver(__func__, NO_GPU, false, &a);

	if (status || !set)
		return status ?: INVALID_ARGUMENT;
	*set = calloc(1, sizeof(**set));
	return *set ? SUCCESS : OUT_OF_MEMORY;
}

API int nvmlEventSetFree(struct event_set *set)
{
	struct answer a;
	int status = ask_driver(__func__, NO_GPU, false, &a);

	if (!status)
		free(set);
	return status;
}

static unsigned long long supported_types(const struct answer *a)
{
	return XID_EVENT | STATE_EVENTS | (a->traits->ecc ? ECC_EVENTS : 0);
}

API int nvmlDeviceGetSupportedEventTypes(uintptr_t handle, unsigned long long *types)
{
	struct answer a;
	int status = ASK(handle, TOUCHES | WHOLE_GPU, &a);

	if (!status)
		*types = supported_types(&a);
	return status;
}

API int nvmlDeviceRegisterEvents(uintptr_t handle, unsigned long long types, struct event_set *set)
{
	struct answer a;
	int status = ASK(handle, TOUCHES | WHOLE_GPU, &a);

	if (status || !set)
		return status ?: INVALID_ARGUMENT;
	if (types & ~supported_types(&a))
		return NOT_SUPPORTED;

	if (types & XID_EVENT && !set->gpus[a.query.gpu].handle)
		set->gpus[a.query.gpu] = (struct registration) {
			handle, a.query.nr_xids, a.traits->mig_monitor,
		};
	return SUCCESS;
}

static bool is_for(const struct event_set *set, const struct xid_query *query)
{
	const struct registration *gpu = &set->gpus[query->xid.gpu];

	return gpu->handle && query->number >= gpu->first &&
	       (query->xid.instance == NO_INSTANCE || gpu->sees_instances);
}

API int nvmlEventSetWait_v2(struct event_set *set, struct event *event, unsigned int timeout_ms)
{
	struct xid_query query = { .timeout_ms = timeout_ms };
	struct answer a;
	int status = ask_driver(__func__, NO_GPU, false, &a);

	if (status || !set || !event)
		return status ?: INVALID_ARGUMENT;
	for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
		uintptr_t handle = set->gpus[gpu].handle;

		if (handle && handle != make_handle(gpu, 1))
			return misuse("misuse-of-an-event-set", INVALID_ARGUMENT);
	}

	do {
		query.number = set->next;
		status = ask_more(NVIDIA_XID, &query);
		if (status || !query.found)
			return status ?: TIMEOUT;
		set->next = query.number + 1;
	} while (!is_for(set, &query));

	*event = (struct event) {
		set->gpus[query.xid.gpu].handle, XID_EVENT, query.xid.code, query.xid.instance,
		query.xid.instance == NO_INSTANCE ? NO_INSTANCE : 0,
	};
	return SUCCESS;
}
