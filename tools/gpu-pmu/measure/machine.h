/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's GPUs beside its PMUs, and why a GPU has none. */
#ifndef MACHINE_H
#define MACHINE_H

#include "drivers/driver.h"
#include "measure/monitor.h"

#define NO_GPU		"no GPU is bound to a driver that can render"
#define MAX_ADVICE	2

struct machine {
	struct routes routes;
	struct monitor monitor;
	struct gpu **gpus;
	size_t nr_gpus;
};

/**
 * struct diagnosis - why a GPU has no PMU
 * @cause: the reason
 * @advice: what to do about it, ended by NULL
 * @unloaded: its default source, if that is yet to be loaded; the advice leaves this out
 */
struct diagnosis {
	char *cause;
	char *advice[MAX_ADVICE + 1];
	const struct route *unloaded;
};

#define for_each_gpu(gpu, owner) \
	for (struct machine __rest = *(owner); __rest.nr_gpus-- && ((gpu) = *__rest.gpus++);)

void machine_scan(struct machine *machine);
bool has_pmu(const struct gpu *gpu);
struct diagnosis diagnose(const struct machine *machine, const struct gpu *gpu);

#endif
