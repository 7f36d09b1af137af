// SPDX-License-Identifier: GPL-2.0
/* Energy, limits, errors and links, as field values and through their own entry points. */

#include <time.h>

#include "library.h"

enum field_id {
	ECC_CORRECTED = 3,
	ECC_UNCORRECTED,
	ECC_EVER_CORRECTED,
	ECC_EVER_UNCORRECTED,
	POWER_POLICY = 74,
	THERMAL_POLICY,
	MEMORY_CELSIUS = 82,
	ENERGY,
	NVLINKS = 91,
	PCIE_REPLAYS = 94,
	LINK_TX_KIB = 140,
	LINK_RX_KIB,
	ROWS_CORRECTED,
	ROWS_UNCORRECTED,
	ROWS_PENDING,
	ROWS_FAILED,
	AVERAGE_POWER = 185,
	INSTANT_POWER,
	PCIE_TX_BYTES = 197,
	PCIE_RX_BYTES,
	SOFTWARE_THERMAL_SLOWDOWN = 269,
};

/* The ECC errors of each kind from before the driver was loaded. */
#define EARLIER_ERRORS	1000
#define THROUGHPUT_MS	20
#define ALL_LINKS	0xffffffff

struct field_value {
	unsigned int id, scope;
	long long time_us, latency_us;
	int type, status;
	unsigned long long value;
};

struct violation {
	unsigned long long time_us, ns;
};

struct field {
	unsigned int id;
	bool supported;
	enum value_type type;
	__u64 value;
};

static bool has_instances(const struct gpu_state *state)
{
	for (int i = 1; i < NR_UNITS; i++)
		if (state->units[i].serial)
			return true;
	return false;
}

static struct field find_field(const struct answer *a, unsigned int id)
{
	const struct gpu_state *state = &a->query.state;
	const struct traits *traits = a->traits;
	const enum value_type narrow = UNSIGNED_INT, wide = UNSIGNED_LONG_LONG;
	bool rows = traits->row_remapping && !has_instances(state), limits = traits->limit_times;
	const struct field fields[] = {
		{ ECC_CORRECTED, traits->ecc, wide, traits->ecc_corrected },
		{ ECC_UNCORRECTED, traits->ecc, wide, traits->ecc_uncorrected },
		{ ECC_EVER_CORRECTED, traits->ecc, wide, traits->ecc_corrected + EARLIER_ERRORS },
		{ ECC_EVER_UNCORRECTED, traits->ecc, wide,
		  traits->ecc_uncorrected + EARLIER_ERRORS },
		{ POWER_POLICY, limits, wide, state->limit_ns[POWER_LIMIT] },
		{ THERMAL_POLICY, limits, wide, state->limit_ns[THERMAL_LIMIT] },
		{ SOFTWARE_THERMAL_SLOWDOWN, limits, wide, state->limit_ns[THERMAL_LIMIT] },
		{ MEMORY_CELSIUS, traits->memory_celsius, narrow, traits->memory_celsius },
		{ ENERGY, traits->energy, wide, state->millijoules },
		{ NVLINKS, true, narrow, traits->nvlinks },
		{ LINK_TX_KIB, traits->nvlinks, wide, state->moved[LINK_TX] >> 10 },
		{ LINK_RX_KIB, traits->nvlinks, wide, state->moved[LINK_RX] >> 10 },
		{ PCIE_REPLAYS, true, narrow, traits->pcie_replays },
		{ ROWS_CORRECTED, rows, narrow, traits->rows_corrected },
		{ ROWS_UNCORRECTED, rows, narrow, traits->rows_uncorrected },
		{ ROWS_PENDING, rows, narrow, traits->rows_pending },
		{ ROWS_FAILED, rows, narrow, traits->rows_failed },
		{ AVERAGE_POWER, state->milliwatts && traits->gpm, narrow, state->milliwatts },
		{ INSTANT_POWER, state->milliwatts, narrow, state->milliwatts },
		{ PCIE_TX_BYTES, true, narrow, state->moved[PCIE_TX] },
		{ PCIE_RX_BYTES, true, narrow, state->moved[PCIE_RX] },
	};

	for (size_t i = 0; !a->is_instance && i < ARRAY_SIZE(fields); i++)
		if (fields[i].id == id)
			return fields[i];
	return (struct field) {};
}

/* The scope of an NVLink field is one link, or all. The links share the traffic evenly. */
static void apply_scope(struct field *field, unsigned int scope, unsigned int links)
{
	if ((field->id != LINK_TX_KIB && field->id != LINK_RX_KIB) || scope == ALL_LINKS)
		return;
	if (scope < links)
		field->value /= links;
	else
		field->supported = false;
}

static long long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* Whatever the reference leaves undefined is all ones: a failed value, or the rest of a union. */
API int nvmlDeviceGetFieldValues(uintptr_t handle, int count, struct field_value *values)
{
	struct answer a;
	int status = ASK(handle, TOUCHES, &a);

	if (status || !values)
		return status ?: INVALID_ARGUMENT;

	for (struct field_value *value = values; value < values + count; value++) {
		struct field field = find_field(&a, value->id);

		apply_scope(&field, value->scope, a.traits->nvlinks);
		value->time_us = now_us();
		value->latency_us = 0;
		value->type = field.type;
		value->value = field.value;
		value->status = ask_item(a.query.gpu, "field-%u", value->id);
		if (!field.supported)
			value->status = NOT_SUPPORTED;
		if (value->status)
			value->value = ~0ULL;
		else if (field.type == UNSIGNED_INT)
			value->value |= ~0ULL << 32;
	}
	return SUCCESS;
}

static int get_field(const char *name, uintptr_t handle, unsigned int id, unsigned long long *value)
{
	struct field field;
	struct answer a;
	int status = ask(name, handle, TOUCHES, &a);

	if (status || !value)
		return status ?: INVALID_ARGUMENT;

	field = find_field(&a, id);
	if (!field.supported)
		return NOT_SUPPORTED;
	*value = field.value;
	return SUCCESS;
}

API int nvmlDeviceGetTotalEnergyConsumption(uintptr_t handle, unsigned long long *millijoules)
{
	return get_field(__func__, handle, ENERGY, millijoules);
}

/* The policies are numbered as their fields are. */
API int nvmlDeviceGetViolationStatus(uintptr_t handle, unsigned int policy,
				     struct violation *result)
{
	if (policy >= NR_LIMITS)
		return NOT_SUPPORTED;
	result->time_us = now_us();
	return get_field(__func__, handle, POWER_POLICY + policy, &result->ns);
}

API int nvmlDeviceGetTotalEccErrors(uintptr_t handle, unsigned int uncorrected, unsigned int ever,
				    unsigned long long *count)
{
	if (uncorrected > 1 || ever > 1)
		return INVALID_ARGUMENT;
	return get_field(__func__, handle, ECC_CORRECTED + 2 * ever + uncorrected, count);
}

API int nvmlDeviceGetEccMode(uintptr_t handle, unsigned int *current, unsigned int *pending)
{
	unsigned long long count;

	return get_field(__func__, handle, ECC_CORRECTED, &count) ?:
	       give(current, true) ?: give(pending, true);
}

API int nvmlDeviceGetPcieReplayCounter(uintptr_t handle, unsigned int *result)
{
	unsigned long long count;

	return get_field(__func__, handle, PCIE_REPLAYS, &count) ?: give(result, count);
}

API int nvmlDeviceGetRemappedRows(uintptr_t handle, unsigned int *corrected,
				  unsigned int *uncorrected, unsigned int *pending,
				  unsigned int *failed)
{
	unsigned int *results[] = { corrected, uncorrected, pending, failed };
	struct answer a;
	int status = ASK(handle, TOUCHES, &a);

	for (size_t i = 0; !status && i < ARRAY_SIZE(results); i++) {
		struct field field = find_field(&a, ROWS_CORRECTED + i);

		status = field.supported ? give(results[i], field.value) : NOT_SUPPORTED;
	}
	return status;
}

/* The call itself watches the bytes for 20 ms, and knows nothing of any other time. */
API int nvmlDeviceGetPcieThroughput(uintptr_t handle, unsigned int received, unsigned int *kb_per_s)
{
	unsigned long long before, after;
	int status;

	if (received > 1)
		return INVALID_ARGUMENT;
	status = get_field(__func__, handle, PCIE_TX_BYTES + received, &before);
	if (status)
		return status;
	wait_for(THROUGHPUT_MS * 1000000);
	return get_field("throughput-end", handle, PCIE_TX_BYTES + received, &after) ?:
	       give(kb_per_s, (after - before) / THROUGHPUT_MS);
}

API int nvmlDeviceGetNvLinkState(uintptr_t handle, unsigned int link, unsigned int *active)
{
	struct answer a;
	int status = ASK(handle, TOUCHES | WHOLE_GPU, &a);

	if (status || link >= a.traits->nvlinks)
		return status ?: NOT_SUPPORTED;
	return give(active, true);
}
