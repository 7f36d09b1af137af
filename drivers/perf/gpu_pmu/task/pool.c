// SPDX-License-Identifier: GPL-2.0
/*
 * The memory for charges, which is set aside beforehand because a job is submitted under locks.
 *
 * A user's events share one pool for each size of charge, so that neither many events nor many jobs
 * take more memory, or any of another user's. A privileged event can follow every user's jobs, so
 * within a pool each submitter has a quota.
 */

#include <linux/slab.h>

#include "task.h"

/**
 * struct task_pool - the charges of one user's events
 * @node: in the list of pools
 * @accounts: those that use it
 * @owner: the user
 * @privileged: its accounts were opened with CAP_PERFMON, and so have no limits
 * @charge_size: the bytes of each charge
 * @quota: who has how many; this and the rest are under gpu_pmu_job_lock
 * @free: the charges that have been returned
 * @unused: the first charge that has never been taken
 * @charges: all of them
 */
struct task_pool {
	struct list_head node;
	struct list_head accounts;
	kuid_t owner;
	bool privileged;
	size_t charge_size;
	struct gpu_pmu_quota quota;
	struct hlist_head free;
	void *unused;
	u64 charges[];
};

/* Protects the pools and their lists of accounts. Process context, also under perf's mutex. */
static DEFINE_MUTEX(pools_lock);
static LIST_HEAD(pools);

static bool follows_same_thread(const struct perf_event *a, const struct perf_event *b)
{
	return a->pmu == b->pmu && a->hw.target == b->hw.target && a->cpu == b->cpu;
}

static bool exceeds_limits(const struct task_account *account, kuid_t owner)
{
	unsigned int of_user = 0, of_thread = 0;
	struct task_account *other;
	struct task_pool *pool;

	list_for_each_entry(pool, &pools, node) {
		if (pool->privileged || !uid_eq(pool->owner, owner))
			continue;
		list_for_each_entry(other, &pool->accounts, pool_node) {
			of_user++;
			of_thread += follows_same_thread(other->event, account->event);
		}
	}
	return of_user >= TASK_MAX_USER_EVENTS || of_thread >= TASK_MAX_THREAD_EVENTS;
}

static struct task_pool *find_pool(kuid_t owner, bool privileged, size_t charge_size)
{
	struct task_pool *pool;

	list_for_each_entry(pool, &pools, node) {
		if (uid_eq(pool->owner, owner) && pool->privileged == privileged &&
		    pool->charge_size == charge_size)
			return pool;
	}
	return NULL;
}

static struct task_pool *create_pool(kuid_t owner, bool privileged, size_t charge_size,
				     unsigned int nr_charges)
{
	struct task_pool *pool;

	pool = kvmalloc(sizeof(*pool) + charge_size * nr_charges, GFP_KERNEL_ACCOUNT);
	if (!pool)
		return NULL;

	memset(pool, 0, sizeof(*pool));
	INIT_LIST_HEAD(&pool->accounts);
	pool->owner = owner;
	pool->privileged = privileged;
	pool->charge_size = charge_size;
	pool->quota.free = nr_charges;
	pool->unused = pool->charges;
	return pool;
}

/* Gives @account a pool of the current user. Returns 0, -ENOMEM, or -EMFILE past a limit. */
int task_pool_join(struct task_account *account, size_t charge_size, unsigned int nr_charges)
{
	kuid_t owner = gpu_pmu_answerable_uid(current_cred());
	struct task_pool *spare = NULL;
	int err = -EMFILE;

	mutex_lock(&pools_lock);
	if (!find_pool(owner, account->privileged, charge_size)) {
		/* The user's memory cgroup can stall this for seconds. Others must not wait. */
		mutex_unlock(&pools_lock);
		spare = create_pool(owner, account->privileged, charge_size, nr_charges);
		mutex_lock(&pools_lock);
	}

	if (account->privileged || !exceeds_limits(account, owner)) {
		account->pool = find_pool(owner, account->privileged, charge_size);
		if (!account->pool && spare) {
			list_add(&spare->node, &pools);
			swap(account->pool, spare);
		}
		err = account->pool ? 0 : -ENOMEM;
	}
	if (!err)
		list_add(&account->pool_node, &account->pool->accounts);
	mutex_unlock(&pools_lock);
	kvfree(spare);
	return err;
}

/* @account must have returned its charges. */
void task_pool_leave(struct task_account *account)
{
	struct task_pool *pool = account->pool;

	mutex_lock(&pools_lock);
	list_del(&account->pool_node);
	if (list_empty(&pool->accounts)) {
		list_del(&pool->node);
		kvfree(pool);
	}
	mutex_unlock(&pools_lock);
}

bool task_pools_have_one_owner(const struct task_pool *a, const struct task_pool *b)
{
	return uid_eq(a->owner, b->owner) && a->privileged == b->privileged;
}

/* Charges @job to @account. Returns NULL if the job's user has had its share of the pool. */
struct task_charge *task_charge_alloc(struct task_account *account, struct gpu_pmu_job *job,
				      enum task_role role)
{
	struct task_pool *pool = account->pool;
	struct task_charge *charge;

	if (!gpu_pmu_quota_take(&pool->quota, job->user))
		return NULL;

	charge = hlist_entry_safe(pool->free.first, struct task_charge, job_node);
	if (charge) {
		__hlist_del(&charge->job_node);
	} else {
		charge = pool->unused;
		pool->unused += pool->charge_size;
	}
	charge->account = account;
	charge->submitter = job->submitter;
	charge->user = job->user;
	charge->role = role;
	charge->running = false;
	charge->before_cgroup = false;
	hlist_add_head(&charge->job_node, &job->charges);
	list_add_tail(&charge->account_node, &account->charges);
	return charge;
}

/* The charge must not be running. Its job may have ended or not. */
void task_charge_free(struct task_charge *charge)
{
	struct task_pool *pool = charge->account->pool;

	hlist_del_init(&charge->job_node);
	list_del(&charge->account_node);
	gpu_pmu_quota_return(&pool->quota, charge->user);
	hlist_add_head(&charge->job_node, &pool->free);
}
