// SPDX-License-Identifier: GPL-2.0
/* Battlemage's telemetry, when it is random. The guest's tests check the offsets. */

#include "support.h"
#include "drivers/intel/telemetry.h"

#define B580	0x5e2f8211
#define LARGER	0x5e2f8311
#define MASK	3688

static uint8_t bytes[TELEMETRY_SIZE];

static void fill_randomly(uint32_t mask)
{
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = below(256);
	for (int i = 0; i < 4; i++)
		bytes[MASK + i] = mask >> 8 * i;
}

static struct entry decoded(uint32_t guid, enum telemetry_entry entry)
{
	struct firmware_table table;

	telemetry_decode(telemetry_layout(guid), bytes, &table);
	return table.entries[entry];
}

static void only_the_spans_are_looked_at(void **state)
{
	const uint32_t guids[] = { 0x5e2f8210, B580, LARGER };

	for (int round = 0; round < ROUNDS / 10; round++) {
		const struct telemetry_layout *layout = telemetry_layout(guids[round % 3]);
		struct firmware_table whole, from_spans;
		uint8_t copy[TELEMETRY_SIZE] = {};

		fill_randomly(below(256));
		for (int i = 0; i < NR_SPANS; i++) {
			struct telemetry_span span = telemetry_span(layout, i);

			memcpy(copy + span.offset, bytes + span.offset, span.size);
		}
		telemetry_decode(layout, bytes, &whole);
		telemetry_decode(layout, copy, &from_spans);
		assert_int_equal(whole.clock.value, from_spans.clock.value);
		for (int i = 0; i < MAX_ENTRIES; i++)
			assert_int_equal(whole.entries[i].value, from_spans.entries[i].value);
	}
}

static void the_mask_chooses_the_channels(void **state)
{
	memset(bytes, 0, sizeof(bytes));
	for (int channel = 0; channel < 16; channel++) {
		/* One read of 32 bytes, three of 64, and the display's, which do not count. */
		bytes[376 + 80 * channel] = 1;
		bytes[384 + 80 * channel] = 3;
		bytes[408 + 80 * channel] = 100;
	}
	for (int mask = 1; mask < 64; mask++) {
		bytes[MASK] = mask;
		assert_int_equal(decoded(B580, TELEMETRY_READ).value * REQUEST_BYTES,
				 2 * __builtin_popcount(mask) * (32 + 3 * 64));
	}
}

static void a_mask_that_cannot_be_gives_no_traffic(void **state)
{
	const uint32_t bad[][2] = {
		{ B580, 0 }, { B580, 0xff }, { B580, UINT32_MAX },
		{ LARGER, 0x1ff }, { LARGER, 0x7f },
	};

	for (size_t i = 0; i < COUNT(bad); i++) {
		fill_randomly(bad[i][1]);
		assert_int_equal(decoded(bad[i][0], TELEMETRY_READ).bits, 0);
		assert_int_equal(decoded(bad[i][0], TELEMETRY_WRITE).bits, 0);
		assert_int_equal(decoded(bad[i][0], TELEMETRY_PCIE_RX).bits, 64);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_spans_are_looked_at),
		cmocka_unit_test(the_mask_chooses_the_channels),
		cmocka_unit_test(a_mask_that_cannot_be_gives_no_traffic),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
