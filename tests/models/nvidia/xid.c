// SPDX-License-Identifier: GPL-2.0
/* XID errors, for which the library's event sets wait. */

#include <linux/wait.h>

#include "model.h"

static DECLARE_WAIT_QUEUE_HEAD(waiters);

void xid_raise(struct xid xid)
{
	nvidia.xids[nvidia.nr_xids % KEPT_XIDS] = xid;
	WRITE_ONCE(nvidia.nr_xids, nvidia.nr_xids + 1);
	wake_up_all(&waiters);
}

/* A signal ends the wait early, as NVML's reference says. */
void xid_wait(struct xid_query *query)
{
	wait_event_interruptible_timeout(waiters, READ_ONCE(nvidia.nr_xids) > query->number,
					 msecs_to_jiffies(query->timeout_ms));

	mutex_lock(&nvidia_lock);
	query->found = nvidia.nr_xids > query->number;
	if (nvidia.nr_xids > query->number + KEPT_XIDS)
		query->number = nvidia.nr_xids - KEPT_XIDS;
	query->xid = nvidia.xids[query->number % KEPT_XIDS];
	mutex_unlock(&nvidia_lock);
}
