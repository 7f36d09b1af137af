/* SPDX-License-Identifier: GPL-2.0 */
/* The compiler includes this before i915_pmu.c. It sends two of its calls to the model. */
#ifndef REDIRECT_H
#define REDIRECT_H

#include "device.h"

#undef ENGINE_READ_FW
#define ENGINE_READ_FW(engine, reg)		model_i915_read_register(engine, reg(0))
#define perf_pmu_register(pmu, name, type)	model_i915_register_pmu(pmu, name)

#endif
