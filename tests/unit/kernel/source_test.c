// SPDX-License-Identifier: GPL-2.0
/* The source API, seen through perf's interface for the kernel. */

#include <kunit/device.h>

#include "core/core.h"
#include "fake_gpu.h"

static const struct gpu_pmu_counter pushed_counters[] = {
	{ RENDER, 32, .saturates = true, .mul = 10, .div = 1 },
	{ BUS, 32, .mul = 16, .div = 1 },
};

static const struct gpu_pmu_desc pushed = {
	.name = "pushed",
	.counters = pushed_counters,
	.nr_counters = ARRAY_SIZE(pushed_counters),
};

static int source_test_init(struct kunit *test)
{
	test->priv = kunit_device_register(test, "gpu_pmu_kunit");
	return PTR_ERR_OR_ZERO(test->priv);
}

KUNIT_DEFINE_ACTION_WRAPPER(unregister, gpu_pmu_unregister, struct gpu_pmu_source *);
KUNIT_DEFINE_ACTION_WRAPPER(release, perf_event_release_kernel, struct perf_event *);

static struct gpu_pmu_source *add_source(struct kunit *test, const struct gpu_pmu_desc *desc,
					 void *priv)
{
	struct gpu_pmu_source *source = gpu_pmu_register(test->priv, desc, priv);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, source);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, unregister, source), 0);
	return source;
}

static struct perf_event *try_open(struct gpu_pmu_source *source, u64 config)
{
	struct perf_event_attr attr = {
		.type = source->part->perf.pmu.type,
		.size = sizeof(attr),
		.config = config,
	};

	return perf_event_create_kernel_counter(&attr, source->part->perf.cpu, NULL, NULL, NULL);
}

static struct perf_event *open_event(struct kunit *test, struct gpu_pmu_source *source, u64 config)
{
	struct perf_event *event = try_open(source, config);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release, event), 0);
	return event;
}

static u64 count_of(struct perf_event *event)
{
	u64 enabled, running;

	return perf_event_read_value(event, &enabled, &running);
}

static void push(struct gpu_pmu_source *source, u64 render, u64 bus)
{
	const u64 delta[GPU_PMU_NR_VALUES] = { [RENDER] = render, [BUS] = bus };

	gpu_pmu_push(source, delta);
}

static int read_nothing(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	return 0;
}

static void senseless_tables_are_refused(struct kunit *test)
{
	static const struct gpu_pmu_counter bad[] = {
		{ BUS, 0, .mul = 16, .div = 1, .max_rate = 1 },
		{ BUS, 65, .mul = 16, .div = 1, .max_rate = 1 },
		{ BUS, 32, .mul = 0, .div = 1, .max_rate = 1 },
		{ BUS, 32, .mul = 16, .div = 0, .max_rate = 1 },
		{ BUS, 32, .mul = 16, .div = 1, .max_rate = 0 },
		{ BUS, 8, .mul = 16, .div = 1, .max_rate = BUS_RATE },
		BUS_COUNTER(BUS, 16, .needs_slot = true),
		{ GPU_PMU_COPY_BUSY, 32, .clocked = true, .max_rate = 1 },
		TICK_COUNTER(RENDER),
		TICK_COUNTER(0x0f),
		TICK_COUNTER(LOST),
		TICK_COUNTER(0xff),
	};
	struct gpu_pmu_counter table[] = { TICK_COUNTER(RENDER), BUS_COUNTER(BUS, 16) };
	const struct gpu_pmu_desc desc = {
		.name = "table", .counters = table, .nr_counters = 2, .ops.snapshot = read_nothing,
	};

	kunit_release_action(test, unregister, add_source(test, &desc, NULL));
	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		table[1] = bad[i];
		KUNIT_EXPECT_PTR_EQ_MSG(test, gpu_pmu_register(test->priv, &desc, NULL),
					ERR_PTR(-EINVAL), "row %d", i);
	}

	table[0] = (struct gpu_pmu_counter)TICK_COUNTER(GPU_PMU_COPY_BUSY);
	table[1] = (struct gpu_pmu_counter)BUS_COUNTER(BUS, 16);
	KUNIT_EXPECT_PTR_EQ(test, gpu_pmu_register(test->priv, &desc, NULL), ERR_PTR(-EINVAL));
}

static void each_event_has_its_own_delta(struct kunit *test)
{
	struct gpu_pmu_source *source = add_source(test, &pushed, NULL);
	struct perf_event *early = open_event(test, source, RENDER), *late, *ticks;

	push(source, 5, 0);
	late = open_event(test, source, RENDER);
	ticks = open_event(test, source, RENDER | BIT(8));
	push(source, 7, 0);
	KUNIT_EXPECT_EQ(test, count_of(late), 70);
	KUNIT_EXPECT_EQ(test, count_of(early), 120);
	KUNIT_EXPECT_EQ(test, count_of(ticks), 7);

	perf_event_disable(late);
	push(source, 100, 0);
	perf_event_enable(late);
	push(source, 1, 0);
	KUNIT_EXPECT_EQ(test, count_of(late), 80);
	KUNIT_EXPECT_EQ(test, count_of(early), 1130);
}

static void a_full_or_oversized_push_is_dropped(struct kunit *test)
{
	struct gpu_pmu_source *source = add_source(test, &pushed, NULL);
	struct perf_event *render = open_event(test, source, RENDER);
	struct perf_event *bus = open_event(test, source, BUS);
	struct perf_event *lost = open_event(test, source, LOST);

	push(source, U32_MAX, U32_MAX);
	push(source, 3, BIT_ULL(32));
	KUNIT_EXPECT_EQ(test, count_of(render), 30);
	KUNIT_EXPECT_EQ(test, count_of(bus), 16ULL * U32_MAX);
	KUNIT_EXPECT_EQ(test, count_of(lost), 2);
}

static void a_fallback_stands_by_for_the_whole_device(struct kunit *test)
{
	struct gpu_pmu_desc desc = pushed;
	struct gpu_pmu_source *fallback, *primary;
	struct perf_event *render;

	desc.fallback = true;
	fallback = add_source(test, &desc, NULL);
	render = open_event(test, fallback, RENDER);

	desc.fallback = false;
	for (desc.partition = 0; desc.partition < 2; desc.partition++) {
		u64 before = count_of(render);

		primary = add_source(test, &desc, NULL);
		KUNIT_EXPECT_PTR_EQ(test, gpu_pmu_register(test->priv, &desc, NULL),
				    ERR_PTR(-EEXIST));
		push(fallback, 1000, 0);
		push(primary, 100, 0);
		kunit_release_action(test, unregister, primary);
		push(fallback, 1, 0);
		KUNIT_EXPECT_EQ(test, count_of(render) - before, desc.partition ? 10 : 1010);
	}
}

static int count_enable(void *enabled)
{
	return ++*(int *)enabled > 0 ? 0 : -EIO;
}

static void count_disable(void *enabled)
{
	--*(int *)enabled;
}

static void a_source_is_enabled_while_it_has_events(struct kunit *test)
{
	int *enabled = kunit_kzalloc(test, sizeof(*enabled), GFP_KERNEL);
	struct gpu_pmu_desc desc = pushed;
	struct gpu_pmu_source *source;
	struct perf_event *first, *second;

	KUNIT_ASSERT_NOT_NULL(test, enabled);
	desc.ops = (struct gpu_pmu_ops) { .enable = count_enable, .disable = count_disable };
	source = add_source(test, &desc, enabled);
	KUNIT_EXPECT_EQ(test, *enabled, 0);

	first = open_event(test, source, RENDER);
	second = open_event(test, source, BUS);
	kunit_release_action(test, release, first);
	KUNIT_EXPECT_EQ(test, *enabled, 1);

	kunit_release_action(test, unregister, source);
	KUNIT_EXPECT_EQ(test, *enabled, 0);
	source = add_source(test, &desc, enabled);
	KUNIT_EXPECT_EQ(test, *enabled, 1);
	kunit_release_action(test, release, second);
	KUNIT_EXPECT_EQ(test, *enabled, 0);

	*enabled = -1;
	KUNIT_EXPECT_PTR_EQ(test, try_open(source, RENDER), ERR_PTR(-EIO));
}

/* A source whose snapshots read an event, as BPF on a tracepoint could. */
struct nested {
	struct gpu_pmu_source *source;
	struct perf_event *event;
	u64 ticks;
};

static int read_again(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct nested *nested = priv;
	struct perf_event *event = READ_ONCE(nested->event);

	if (event && event->oncpu == smp_processor_id())
		event->pmu->read(event);
	snapshot->value[RENDER] = READ_ONCE(nested->ticks);
	return 0;
}

static void stop_reading_again(void *nested)
{
	WRITE_ONCE(((struct nested *)nested)->event, NULL);
	/* A poll that still has the event runs with interrupts off. */
	synchronize_rcu();
}

static struct nested *add_nested_source(struct kunit *test)
{
	struct nested *nested = kunit_kzalloc(test, sizeof(*nested), GFP_KERNEL);
	const struct gpu_pmu_counter counter = TICK_COUNTER(RENDER);
	const struct gpu_pmu_desc desc = {
		.name = "nested", .counters = &counter, .nr_counters = 1,
		.ops.snapshot = read_again,
	};

	KUNIT_ASSERT_NOT_NULL(test, nested);
	nested->source = add_source(test, &desc, nested);
	WRITE_ONCE(nested->event, open_event(test, nested->source, RENDER));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_reading_again, nested), 0);
	return nested;
}

static void a_read_from_inside_a_read_returns(struct kunit *test)
{
	struct nested *nested = add_nested_source(test);

	WRITE_ONCE(nested->ticks, 2);
	KUNIT_EXPECT_EQ(test, count_of(nested->event), 2 * TICK_NS);

	/* Enabling takes a snapshot before the event has its baseline. */
	perf_event_disable(nested->event);
	local64_set(&nested->event->hw.prev_count, 0);
	perf_event_enable(nested->event);
	KUNIT_EXPECT_EQ(test, count_of(nested->event), 2 * TICK_NS);
}

static void a_read_from_inside_a_removal_loses_nothing(struct kunit *test)
{
	struct nested *nested = add_nested_source(test);
	struct perf_event *other = open_event(test, nested->source, RENDER);

	/* The inner read must find a total that is newer than its baseline, yet stale. */
	WRITE_ONCE(nested->ticks, 1);
	KUNIT_EXPECT_EQ(test, count_of(other), TICK_NS);
	WRITE_ONCE(nested->ticks, 2);
	perf_event_disable(nested->event);
	KUNIT_EXPECT_EQ(test, count_of(nested->event), 2 * TICK_NS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(senseless_tables_are_refused),
	KUNIT_CASE(each_event_has_its_own_delta),
	KUNIT_CASE(a_full_or_oversized_push_is_dropped),
	KUNIT_CASE(a_fallback_stands_by_for_the_whole_device),
	KUNIT_CASE(a_source_is_enabled_while_it_has_events),
	KUNIT_CASE(a_read_from_inside_a_read_returns),
	KUNIT_CASE(a_read_from_inside_a_removal_loses_nothing),
	{}
};

static struct kunit_suite source_suite = {
	.name = "gpu_pmu_source",
	.init = source_test_init,
	.test_cases = cases,
};

kunit_test_suite(source_suite);
