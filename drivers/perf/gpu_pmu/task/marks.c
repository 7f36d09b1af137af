// SPDX-License-Identifier: GPL-2.0
/*
 * Shows an account's doubts in its event's time_running, so that plain perf marks the row.
 *
 * An event for a whole CPU runs all the time, and each read calls its PMU, so time is taken off its
 * time_running there. A task's or cgroup's event runs only while that does, and a task that waits
 * for the GPU has no time to take off. So a doubt first adds the elapsed time to both of its times.
 */

#include "compat/task.h"
#include "task.h"
#include "totals/totals.h"

static bool runs_all_the_time(const struct perf_event *event)
{
	return !event->hw.target && !gpu_pmu_cgroup_of(event) && gpu_pmu_is_in_context(event);
}

static bool is_disabled(struct task_account *account)
{
	return gpu_pmu_is_in_context(account->event) && !task_account_is_on(account);
}

/* For how long the PMU has had no source, up to @now. */
static u64 blind_time(const struct task_gpu *gpu, u64 now)
{
	return gpu->blind_ns + (gpu->jobs ? 0 : now - gpu->detached_at);
}

void task_marks_start(struct task_account *account)
{
	account->marked_at = task_clock(account->gpu);
	account->blind_seen = blind_time(account->gpu, account->marked_at);
}

static u64 missed_of(u64 ns, u64 blind_ns, bool doubted)
{
	return max(min(blind_ns, ns), doubted || blind_ns ? gpu_pmu_thousandth(ns) : 0);
}

/* A read of a whole group gives only its leader's times. */
static void add_to_leader(struct perf_event *event, u64 enabled_ns, u64 running_ns)
{
	struct perf_event *leader = gpu_pmu_leader_of(event);

	if (leader != event && (leader->attr.read_format & PERF_FORMAT_GROUP))
		gpu_pmu_add_time(leader, enabled_ns, running_ns);
}

/* Adds the time since the last mark to the event. With @doubted, a thousandth did not run. */
static void add_elapsed_time(struct task_account *account, bool doubted)
{
	u64 since = account->marked_at, blind_seen = account->blind_seen, elapsed_ns, running_ns;

	task_marks_start(account);
	if (is_disabled(account))
		return;

	elapsed_ns = account->marked_at - since;
	running_ns = elapsed_ns - missed_of(elapsed_ns, account->blind_seen - blind_seen, doubted);
	account->was_blind |= account->blind_seen != blind_seen;
	gpu_pmu_add_time(account->event, elapsed_ns, running_ns);
	add_to_leader(account->event, elapsed_ns, running_ns);
}

/* The account's count may be wrong since it was last settled. */
void task_marks_doubt(struct task_account *account)
{
	/* A doubt from while the event is disabled must not mark its next run. */
	if (is_disabled(account)) {
		task_marks_start(account);
		return;
	}

	WRITE_ONCE(account->doubted, true);
	if (!runs_all_the_time(account->event))
		add_elapsed_time(account, true);
}

/* The account's count has risen. Add 1 ns, since perf stat drops a count that took no time. */
void task_marks_credit(struct task_account *account)
{
	/* perf scales by the share that ran, so blind time must not be all that is added. */
	if (account->was_blind)
		add_elapsed_time(account, false);
	gpu_pmu_add_time(account->event, 1, 1);
	add_to_leader(account->event, 1, 1);
}

/*
 * perf reads or removes an event of the account, which has run for @span_ns since it was added or
 * read. With @is_last, a reader is about to see its times. Returns how much of the span to drop.
 */
u64 task_marks_settle(struct task_account *account, u64 span_ns, bool is_last)
{
	u64 since = account->marked_at, blind_seen = account->blind_seen, blind_ns, missed_ns;
	bool doubted = account->doubted;

	if (account->counts_losses)
		return 0;

	if (!runs_all_the_time(account->event)) {
		/* Otherwise a brief doubt would be too small a share of a long run. */
		if (is_last && (doubted || account->was_blind))
			add_elapsed_time(account, doubted);
		if (is_last)
			WRITE_ONCE(account->doubted, false);
		return account->gpu->jobs ? 0 : span_ns;
	}

	task_marks_start(account);
	WRITE_ONCE(account->doubted, false);
	blind_ns = account->blind_seen - blind_seen;
	/* No source throughout. Leave out all of perf's time, which differs a little from ours. */
	if (blind_ns && blind_ns == account->marked_at - since)
		blind_ns = span_ns;
	missed_ns = missed_of(span_ns, blind_ns, doubted);
	if (missed_ns)
		add_to_leader(account->event, span_ns, span_ns - missed_ns);
	return missed_ns;
}
