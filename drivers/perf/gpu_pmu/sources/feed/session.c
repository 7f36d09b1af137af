// SPDX-License-Identifier: GPL-2.0
/*
 * Starts and stops a feeder as events open and close, and passes its readings on.
 *
 * Requests are not queued. Each is the difference between what the feeder should do and
 * what it has been told, so one that never reads costs no memory and misses nothing.
 */

#include <linux/sched.h>
#include <linux/time_namespace.h>

#include "compat/compat.h"
#include "feed.h"

#define OPEN_WAIT_JIFFIES	HZ
#define READING_FLAGS		(GPU_PMU_FEED_BLIND | GPU_PMU_FEED_SUSPENDED | \
				 GPU_PMU_FEED_LOST | GPU_PMU_FEED_RESET | GPU_PMU_FEED_STARTING)

/* Logs why a record is bad, and returns -EINVAL. */
int feed_refuse(const char *reason)
{
	pr_notice_ratelimited(KBUILD_MODNAME ": record of process %d refused: %s\n",
			      task_tgid_nr(current), reason);
	return -EINVAL;
}

static bool is_started(const struct feed_demand *demand)
{
	return demand->session & 1;
}

static void report_blindness(struct feed *feed)
{
	bool started = is_started(&feed->demand);
	bool sees = feed->seeing && !feed->sleeping;

	lockdep_assert_held(&feed->lock);

	if (!feed->source)
		return;
	/* While nobody watches, sysfs is to describe the source that usually counts. */
	if (!started)
		sees = !feed->stands_by;
	if (!sees)
		gpu_pmu_set_blind(feed->source, true);
	gpu_pmu_set_uncounted(feed->source, started ? feed->required & ~feed->counting : 0);
	if (sees)
		gpu_pmu_set_blind(feed->source, false);
}

static enum hrtimer_restart on_silence(struct hrtimer *timer)
{
	struct feed *feed = container_of(timer, struct feed, silence);
	unsigned long flags;

	raw_spin_lock_irqsave(&feed->lock, flags);
	/* A reading may have started the timer again while this waited for the lock. */
	if (!hrtimer_is_queued(timer)) {
		feed->seeing = false;
		report_blindness(feed);
	}
	raw_spin_unlock_irqrestore(&feed->lock, flags);
	return HRTIMER_NORESTART;
}

/* Has the feeder answered for @events? One that is blind or silent may never. */
static bool has_answered(struct feed *feed, u64 events)
{
	bool answered;
	u64 pending;

	raw_spin_lock_irq(&feed->lock);
	pending = events & ~feed->counting & ~feed->known;
	answered = !feed->source || feed->stalled || !is_started(&feed->demand) ||
		   (feed->answered && (!pending || !feed->seeing));
	raw_spin_unlock_irq(&feed->lock);
	return answered;
}

/*
 * A new event is required of the feeder only after this wait, so that an open which it answers
 * in time raises nobody's lost-samples. If it is slow, the open goes on, and the event is blind.
 */
static void feed_await(void *priv, enum gpu_pmu_event event)
{
	struct feed *feed = priv;
	u64 events = BIT_ULL(event) & feed->described;
	bool timed_out = !wait_event_killable_timeout(feed->readings, has_answered(feed, events),
						      OPEN_WAIT_JIFFIES);

	raw_spin_lock_irq(&feed->lock);
	feed->stalled |= timed_out;
	feed->required |= events & feed->demand.events;
	report_blindness(feed);
	raw_spin_unlock_irq(&feed->lock);
}

static void feed_want(void *priv, u64 events, bool late)
{
	struct feed *feed = priv;

	raw_spin_lock_irq(&feed->lock);
	/* perf counts the new events already. Mark them now, or a quick answer would hide that. */
	if (late)
		feed->required |= ~feed->demand.events;
	feed->required &= events;
	feed->demand.events = events;
	report_blindness(feed);
	raw_spin_unlock_irq(&feed->lock);
	wake_up_interruptible(&feed->requests);
}

static int feed_enable(void *priv)
{
	struct feed *feed = priv;

	raw_spin_lock_irq(&feed->lock);
	feed->demand.session++;
	feed->answered = false;
	feed->stalled = false;
	feed->seeing = false;
	feed->required = feed->demand.events;
	report_blindness(feed);
	raw_spin_unlock_irq(&feed->lock);
	wake_up_interruptible(&feed->requests);
	return 0;
}

static void feed_disable(void *priv)
{
	struct feed *feed = priv;

	raw_spin_lock_irq(&feed->lock);
	feed->demand.session++;
	/* No reading will say when a suspended GPU wakes, or a doubt ends. */
	if (feed->source) {
		gpu_pmu_resume(feed->source);
		gpu_pmu_set_doubtful(feed->source, 0);
	}
	report_blindness(feed);
	raw_spin_unlock_irq(&feed->lock);

	hrtimer_cancel(&feed->silence);
	wake_up_interruptible(&feed->requests);
	wake_up(&feed->readings);
}

const struct gpu_pmu_ops feed_ops = {
	.enable = feed_enable,
	.disable = feed_disable,
	.want = feed_want,
	.await = feed_await,
};

/*
 * Returns the type of the next request, 0 if there is none, or -ENODEV. Once the feeder
 * has it, pass @demand to feed_note_told().
 */
int feed_next_request(struct feed *feed, struct feed_demand *demand)
{
	int type = 0;

	raw_spin_lock_irq(&feed->lock);
	*demand = feed->demand;
	if (feed->gone) {
		type = -ENODEV;
	} else if (!is_started(&feed->told)) {
		type = is_started(demand) ? GPU_PMU_FEED_START : 0;
	} else if (demand->session != feed->told.session) {
		/* Also if another session has begun since, for which a START follows. */
		*demand = (struct feed_demand) { .session = feed->told.session + 1 };
		type = GPU_PMU_FEED_STOP;
	} else if (demand->events != feed->told.events) {
		type = GPU_PMU_FEED_WANT;
	}
	raw_spin_unlock_irq(&feed->lock);
	return type;
}

void feed_note_told(struct feed *feed, const struct feed_demand *demand)
{
	raw_spin_lock_irq(&feed->lock);
	feed->told = *demand;
	raw_spin_unlock_irq(&feed->lock);
}

/* How far the caller's CLOCK_MONOTONIC is ahead of the kernel's, in its time namespace. */
static ktime_t clock_offset(void)
{
	struct timespec64 offset = {};

	timens_add_monotonic(&offset);
	return timespec64_to_ktime(offset);
}

static u64 events_with_counts(const struct gpu_pmu_feed_reading *reading)
{
	u64 events = 0;

	for (unsigned int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		events |= reading->counts[event] ? BIT_ULL(event) : 0;
	return events;
}

/* Returns NULL, or what is wrong with @reading. */
static const char *check_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	if (!feed->source)
		return "a reading came before the description";
	if (reading->flags & ~READING_FLAGS)
		return "the reading has unknown flags";
	if (reading->time_ns > (u64)ktime_add(ktime_get(), clock_offset()))
		return "the reading's time is ahead of CLOCK_MONOTONIC";
	if ((reading->counting | events_with_counts(reading)) & ~feed->described)
		return "the reading has an event that was not described";
	return NULL;
}

static void apply_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	static const u64 nothing[GPU_PMU_NR_VALUES];
	ktime_t taken = reading->time_ns ? reading->time_ns - clock_offset() : ktime_get();
	ktime_t overdue = ktime_add_ns(taken, feed->delay_ns);
	u64 estimated = feed->answered ? events_with_counts(reading) & ~reading->counting : 0;

	/*
	 * The counts go in before blindness ends. Another source may have stood in for that
	 * time, and the core drops them only while it still does.
	 *
	 * The core believes as much as fits into the time since the last push. So a session
	 * begins with an empty one, or its first counts could be as large as the pause before it.
	 */
	gpu_pmu_push_until(feed->source, feed->answered ? reading->counts : nothing,
			   max_t(ktime_t, taken, 0));
	gpu_pmu_set_doubtful(feed->source, estimated);
	if (reading->flags & GPU_PMU_FEED_RESET)
		gpu_pmu_report_reset(feed->source);
	if (reading->flags & GPU_PMU_FEED_LOST)
		gpu_pmu_report_loss(feed->source);
	gpu_pmu_set_power(feed->source, reading->flags & GPU_PMU_FEED_SUSPENDED ?
					GPU_PMU_POWER_SUSPENDED : GPU_PMU_POWER_ON);

	feed->answered = true;
	feed->stalled = false;
	feed->seeing = !(reading->flags & GPU_PMU_FEED_BLIND) && ktime_before(ktime_get(), overdue);
	feed->counting = reading->counting | estimated;
	feed->known = reading->flags & GPU_PMU_FEED_STARTING ? 0 : feed->told.events;
	report_blindness(feed);
	if (feed->seeing)
		hrtimer_start(&feed->silence, overdue, HRTIMER_MODE_ABS_HARD);
}

int feed_take_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	const char *fault;
	bool gone;

	raw_spin_lock_irq(&feed->lock);
	gone = feed->gone;
	fault = check_reading(feed, reading);
	/* A reading of an earlier session holds work that no open event should see. */
	if (!fault && is_started(&feed->demand) && feed->told.session == feed->demand.session)
		apply_reading(feed, reading);
	raw_spin_unlock_irq(&feed->lock);

	if (fault)
		return gone ? -ENODEV : feed_refuse(fault);
	wake_up(&feed->readings);
	return 0;
}

/* The feeder is frozen during system sleep, and its GPU's counters may not outlast that. */
void feed_set_sleeping(struct feed *feed, bool sleeping)
{
	raw_spin_lock_irq(&feed->lock);
	feed->sleeping = sleeping;
	report_blindness(feed);
	raw_spin_unlock_irq(&feed->lock);
}

/* If events were open, the core has enabled @source already, and it starts out blind. */
void feed_set_source(struct feed *feed, struct gpu_pmu_source *source)
{
	raw_spin_lock_irq(&feed->lock);
	feed->source = source;
	report_blindness(feed);
	raw_spin_unlock_irq(&feed->lock);
}

/* Stops all use of the source, and returns it to be unregistered. */
struct gpu_pmu_source *feed_take_source(struct feed *feed)
{
	struct gpu_pmu_source *source;

	raw_spin_lock_irq(&feed->lock);
	source = feed->source;
	/* Also outside a session, since an event can still open until it is unregistered. */
	gpu_pmu_set_blind(source, true);
	feed->source = NULL;
	feed->gone = true;
	raw_spin_unlock_irq(&feed->lock);

	wake_up(&feed->readings);
	wake_up_interruptible_all(&feed->requests);
	return source;
}

/* @feed must be zeroed. */
void feed_init(struct feed *feed)
{
	INIT_LIST_HEAD(&feed->node);
	mutex_init(&feed->read_lock);
	init_waitqueue_head(&feed->requests);
	init_waitqueue_head(&feed->readings);
	hrtimer_setup(&feed->silence, on_silence, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	raw_spin_lock_init(&feed->lock);
}
