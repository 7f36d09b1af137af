// SPDX-License-Identifier: GPL-2.0
/*
 * GPM. A sample holds the work as of the driver's last refresh, and a metric is the share of the
 * time between two refreshes. Two samples of one refresh give 0, or NaN for DRAM, and no error.
 * DRAM is a share of true time, and the engines of a clock that slows down with the GPU's.
 * PCIe and NVLink are rates in true time, and only the whole GPU has them.
 */

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "library.h"

#define VERSION		1
#define MAX_METRICS	333
#define SAMPLE_US	45

struct sample {
	int gpu;
	bool nan;
	struct traits traits;
	/* Its serial is 0 until the sample is taken. */
	struct unit unit;
};

struct metric {
	unsigned int id;
	int status;
	double value;
	const char *short_name, *long_name, *unit;
};

struct metrics {
	unsigned int version, count;
	const struct sample *first, *second;
	struct metric metrics[];
};

struct support {
	unsigned int version, supported;
};

API int nvmlGpmQueryDeviceSupport(uintptr_t handle, struct support *support)
{
	struct answer a;
	int status = ASK(handle, TOUCHES, &a);

	if (status || support->version != VERSION)
		return status ?: ARGUMENT_VERSION_MISMATCH;
	support->supported = a.traits->gpm;
	return SUCCESS;
}

API int nvmlGpmSampleAlloc(struct sample **sample)
{
	struct answer a;
	int status = ask_driver(__func__, NO_GPU, false, &a);

	if (status)
		return status;
	*sample = calloc(1, sizeof(**sample));
	return *sample ? SUCCESS : OUT_OF_MEMORY;
}

API int nvmlGpmSampleFree(struct sample *sample)
{
	struct answer a;
	int status = sample ? ask_driver(__func__, NO_GPU, false, &a) : INVALID_ARGUMENT;

	if (!status)
		free(sample);
	return status;
}

/* @instance is NULL for the handle's own unit. */
static int take_sample(const char *name, uintptr_t handle, const unsigned int *instance,
		       struct sample *sample)
{
	/* Held while a thread samples any GPU. Another that tries meanwhile is refused. */
	static pthread_mutex_t sampling = PTHREAD_MUTEX_INITIALIZER;
	struct answer a;
	int status;

	if (!sample)
		return INVALID_ARGUMENT;
	if (pthread_mutex_trylock(&sampling))
		return ask_driver("in-use", NO_GPU, false, &a) ?: IN_USE;
	usleep(SAMPLE_US);
	status = ask(name, handle, TOUCHES | (instance ? WHOLE_GPU : 0), &a);
	pthread_mutex_unlock(&sampling);
	if (status || !a.traits->gpm || (instance && !a.traits->mig))
		return status ?: NOT_SUPPORTED;

	for (int i = !!instance; i < NR_UNITS; i++) {
		if (!instance || (a.unit[i].serial && a.unit[i].id == *instance)) {
			*sample = (struct sample) { a.query.gpu, a.nan, *a.traits, a.unit[i] };
			return SUCCESS;
		}
	}
	return INVALID_ARGUMENT;
}

API int nvmlGpmSampleGet(uintptr_t handle, struct sample *sample)
{
	return take_sample(__func__, handle, NULL, sample);
}

API int nvmlGpmMigSampleGet(uintptr_t handle, unsigned int instance, struct sample *sample)
{
	return take_sample(__func__, handle, &instance, sample);
}

/* Returns -1 for a metric that the sample's GPU or instance lacks. */
static int engine_of(unsigned int metric, const struct sample *sample)
{
	const struct traits *traits = &sample->traits;
	bool whole = sample->unit.serial == 1;
	const struct {
		unsigned int metric, engine, count;
	} ranges[] = {
		{ 1, GRAPHICS, 1 },
		{ 2, SHADER, 1 },
		{ 5, TENSOR, 1 },
		{ 10, DRAM, traits->gpm_dram },
		{ 30, DECODER, whole ? traits->decoders : sample->unit.decoders },
		{ 40, JPEG, whole ? traits->jpegs : sample->unit.decoders },
		{ 166, ENCODER, whole ? traits->encoders : 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (metric - ranges[i].metric < ranges[i].count)
			return ranges[i].engine + metric - ranges[i].metric;
	return -1;
}

/* Likewise. */
static int flow_of(unsigned int metric, const struct sample *sample)
{
	if (sample->unit.serial != 1)
		return -1;
	if (metric == 20 || metric == 21)
		return PCIE_TX + metric - 20;
	if ((metric == 60 || metric == 61) && sample->traits.nvlinks)
		return LINK_RX + metric - 60;
	return -1;
}

static double time_asleep(const struct sample *first, const struct sample *second)
{
	return 1e6 * (second->traits.slept_ms - first->traits.slept_ms);
}

static double mib_per_second(const struct sample *first, const struct sample *second, int flow)
{
	const struct work *from = &first->unit.refreshed, *to = &second->unit.refreshed;

	if (from->time == to->time)
		return 0;
	return 1e9 / (1 << 20) * (to->moved[flow] - from->moved[flow]) /
	       (to->time - from->time + time_asleep(first, second));
}

static double percent(const struct sample *first, const struct sample *second, int engine)
{
	const struct work *from = &first->unit.refreshed, *to = &second->unit.refreshed;
	double slept_ns = time_asleep(first, second), share = 1;

	if (from->time == to->time)
		return engine == DRAM ? NAN : 0;
	if (engine != DRAM)
		return (to->ticks_done[engine] - from->ticks_done[engine]) /
		       (to->ticks - from->ticks + slept_ns) / (FULL_LOAD / 100);
	if (second->traits.mig_dram_of_whole)
		share = second->unit.memory_eighths / 8.0;
	return share * (to->done[DRAM] - from->done[DRAM]) /
	       (to->time - from->time + slept_ns) / (FULL_LOAD / 100);
}

static int get_metric(const struct metrics *get, struct metric *metric, bool nan)
{
	const struct sample *first = get->first, *second = get->second;
	int engine = engine_of(metric->id, second), flow = flow_of(metric->id, second);
	int status = ask_item(first->gpu, "metric-%u", metric->id);

	if (engine < 0 && flow < 0)
		return NOT_SUPPORTED;
	if (status && status != STATUS_NAN)
		return status;

	/* An instance that was destroyed and made again has started from nothing. */
	if (nan || status || first->nan || second->nan || first->unit.serial != second->unit.serial)
		metric->value = NAN;
	else if (flow >= 0)
		metric->value = mib_per_second(first, second, flow);
	else
		metric->value = percent(first, second, engine);
	return SUCCESS;
}

/* On an H100, only the metrics of the memory and of the video engines were cheap. */
static bool is_costly(unsigned int metric)
{
	return metric != 10 && (metric < 30 || metric > 47) && (metric < 166 || metric > 169);
}

API int nvmlGpmMetricsGet(struct metrics *get)
{
	const struct sample *first = get->first, *second = get->second;
	bool costly = false;
	struct answer a;
	int status;

	if (get->version != VERSION)
		return ARGUMENT_VERSION_MISMATCH;
	if (!first || !second || !get->count || get->count > MAX_METRICS)
		return INVALID_ARGUMENT;
	if (!first->unit.serial || !second->unit.serial || first->gpu != second->gpu ||
	    first->unit.id != second->unit.id ||
	    first->unit.refreshed.time > second->unit.refreshed.time)
		return misuse("misuse-of-samples", INVALID_ARGUMENT);

	status = ask_driver(__func__, first->gpu, false, &a);
	for (unsigned int i = 0; !status && i < get->count; i++) {
		get->metrics[i].status = get_metric(get, &get->metrics[i], a.nan);
		costly |= is_costly(get->metrics[i].id);
	}
	if (costly)
		ask_item(first->gpu, "costly-metrics", 0);
	return status;
}
