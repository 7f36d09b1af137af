// SPDX-License-Identifier: GPL-2.0
/* At each tick of a timer, sorts the GPU's load since the last one into a histogram. */

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#define NR_BUCKETS	10

enum { BUSY, LOST, NR_EVENTS };

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(max_entries, NR_EVENTS);
	__type(key, int);
	__type(value, int);
} events SEC(".maps");

/* The timer ticks on one CPU, so these need no lock. */
__u64 bucket_ns[NR_BUCKETS];
__u64 doubtful_ns;
__u64 delay_ns;
static __u64 first_time, last_time, last_busy, last_lost;

SEC("perf_event")
int tick(void *context)
{
	__s64 busy = bpf_perf_event_read(&events, BUSY);
	__s64 lost = bpf_perf_event_read(&events, LOST);
	__u64 now = bpf_ktime_get_ns(), elapsed_ns = now - last_time, bucket;

	/* A read gives a negative errno if it fails. The next interval then takes in this one. */
	if (busy < 0 || lost < 0)
		return 0;

	/* The last bucket has no upper end. */
	bucket = NR_BUCKETS * (busy - last_busy) / elapsed_ns;
	if (bucket >= NR_BUCKETS)
		bucket = NR_BUCKETS - 1;

	/* A late source has nothing to give until its delay has passed. */
	if (!first_time)
		first_time = now;
	else if (lost != last_lost || last_time < first_time + delay_ns)
		doubtful_ns += elapsed_ns;
	else
		bucket_ns[bucket] += elapsed_ns;
	last_time = now;
	last_busy = busy;
	last_lost = lost;
	return 0;
}

char _license[] SEC("license") = "GPL";
