// SPDX-License-Identifier: GPL-2.0
/*
 * amdgpu's gpu_metrics, when it is cut short, unfilled or random. The guest's tests check the
 * offsets, against tables that are compiled from the kernel's headers.
 */

#include "support.h"
#include "drivers/amd/metrics.h"

/* From the kernel's kgd_pp_interface.h. */
enum { ENERGY = 7, PPT_RESIDENCY = 11, GFX_ACTIVITY = 20, XGMI_READ = 29, GFX_BUSY = 43 };
enum { U16 = 2, U32 = 4, U64 = 6 };
enum { NO_UNIT = 0, WATTS = 3, KILOBYTES = 9, PERCENT = 10 };

static const unsigned int sizes[] = { [3] = 120, 288, 360, 1664, 2208, 3872 };

static uint8_t bytes[4096];
static size_t size;
static struct firmware_table table;

static void put(uint64_t value, int width)
{
	for (int i = 0; i < width; i++)
		bytes[size++] = value >> 8 * i;
}

static void set_header(unsigned int major, unsigned int minor)
{
	memcpy(bytes, (uint8_t []){ size, size >> 8, major, minor }, 4);
}

static void begin_attributes(void)
{
	size = 0;
	put(0, 8);
}

/* Its values are @first and those that follow. */
static void add_attribute(int id, int type, int unit, int count, uint64_t first)
{
	put(unit << 24 | type << 20 | id << 10 | count, 8);
	for (int i = 0; i < count; i++)
		put(first + i, 1 << type / 2);
	bytes[4]++;
	set_header(1, 9);
}

/* The copy lets the sanitizer see any read beyond the end. */
static bool is_accepted(void)
{
	uint8_t *copy = memcpy(must(malloc(size + !size)), bytes, size);
	char *refusal = metrics_decode(copy, size, &table);
	bool accepted = !refusal;

	free(refusal);
	free(copy);
	return accepted;
}

static void fill_randomly(size_t new_size)
{
	for (size = 0; size < new_size;)
		put(below(256), 1);
}

static void make_usual_attributes(void)
{
	begin_attributes();
	add_attribute(100, U16, WATTS, 3, 1);
	add_attribute(ENERGY, U64, NO_UNIT, 1, 1ULL << 40);
	add_attribute(PPT_RESIDENCY, U64, NO_UNIT, 1, 77);
	add_attribute(GFX_ACTIVITY, U32, PERCENT, 1, 1000);
	add_attribute(XGMI_READ, U64, KILOBYTES, 8, 10);
	add_attribute(GFX_BUSY, U64, NO_UNIT, 6, (1ULL << 32) + 500);
}

static void attributes_are_found_among_unknown_ones(void **state)
{
	make_usual_attributes();
	assert_true(is_accepted());
	assert_int_equal(table.entries[METRIC_ENERGY].value, 1ULL << 40);
	assert_int_equal(table.entries[METRIC_BUSY].value, 1000);
	assert_int_equal(table.entries[METRIC_LINK_RX].value, 108);
	assert_int_equal(table.entries[METRIC_LINK_TX].bits, 0);
	assert_int_equal(metrics_count_xccs(&table), 6);
	assert_int_equal(table.entries[METRIC_XCC_BUSY + 5].value, 505);
	/* The firmware's own count has 32 bits. */
	assert_int_equal(table.entries[METRIC_LIMIT + 1].value, 77);
	assert_int_equal(table.entries[METRIC_LIMIT + 1].bits, 32);
}

static void another_unit_or_shape_leaves_a_field_out(void **state)
{
	begin_attributes();
	add_attribute(GFX_ACTIVITY, U64, NO_UNIT, 1, 1000);
	add_attribute(ENERGY, U64, WATTS, 1, 5);
	add_attribute(XGMI_READ, U64, KILOBYTES, 1, 10);
	assert_true(is_accepted());
	assert_int_equal(table.entries[METRIC_ENERGY].bits, 0);
	assert_int_equal(table.entries[METRIC_LINK_RX].bits, 0);

	add_attribute(GFX_BUSY, U64, NO_UNIT, MAX_XCCS + 1, 0);
	assert_false(is_accepted());
}

static void attributes_that_are_cut_short_or_run_on_are_refused(void **state)
{
	size_t whole;

	make_usual_attributes();
	whole = size;
	for (size = 0; size < whole + 20; size++) {
		set_header(1, 9);
		assert_int_equal(is_accepted(), size == whole);
	}
}

static void a_structure_must_have_its_version_and_size(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		unsigned int major = below(4), minor = below(9), size_of = 3 + below(6);

		/* The totals of the XCCs, which come last, are left unfilled. */
		memset(bytes, 0xff, sizeof(bytes));
		fill_randomly(400);
		size = sizes[size_of];
		set_header(major, minor);
		assert_int_equal(is_accepted(), major == 1 && minor == size_of);
		size -= 1 + below(size);
		assert_false(is_accepted());
	}
}

static void an_unfilled_table_is_refused(void **state)
{
	memset(bytes, 0xff, sizeof(bytes));
	for (unsigned int minor = 3; minor < COUNT(sizes); minor++) {
		size = sizes[minor];
		set_header(1, minor);
		assert_false(is_accepted());
	}
	begin_attributes();
	add_attribute(GFX_ACTIVITY, U32, PERCENT, 1, UINT32_MAX);
	assert_false(is_accepted());
}

static void damage_is_never_read_beyond_the_end(void **state)
{
	int accepted = 0;

	for (int round = 0; round < 10 * ROUNDS; round++) {
		make_usual_attributes();
		for (int count = 1 + below(4); count; count--)
			bytes[4 + below(size - 4)] = below(256);
		accepted += is_accepted();

		fill_randomly(4 + below(300));
		set_header(1, 9);
		assert_false(is_accepted());
	}
	assert_in_range(accepted, 1, 10 * ROUNDS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(attributes_are_found_among_unknown_ones),
		cmocka_unit_test(another_unit_or_shape_leaves_a_field_out),
		cmocka_unit_test(attributes_that_are_cut_short_or_run_on_are_refused),
		cmocka_unit_test(a_structure_must_have_its_version_and_size),
		cmocka_unit_test(an_unfilled_table_is_refused),
		cmocka_unit_test(damage_is_never_read_beyond_the_end),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
