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
struct bpf_perf_event_value last_busy, last_lost;

SEC("perf_event")
int tick(void *context)
{
	struct bpf_perf_event_value busy, lost;
	__u64 elapsed_ns, bucket;

	/* After a failed read, the next interval takes in this one. */
	if (bpf_perf_event_read_value(&events, BUSY, &busy, sizeof(busy)) ||
	    bpf_perf_event_read_value(&events, LOST, &lost, sizeof(lost)))
		return 0;

	elapsed_ns = busy.enabled - last_busy.enabled;
	bucket = NR_BUCKETS * (busy.counter - last_busy.counter) / elapsed_ns;
	/* The last bucket has no upper end. */
	if (bucket >= NR_BUCKETS)
		bucket = NR_BUCKETS - 1;

	if (lost.counter != last_lost.counter)
		doubtful_ns += elapsed_ns;
	else
		bucket_ns[bucket] += elapsed_ns;
	last_busy = busy;
	last_lost = lost;
	return 0;
}

char _license[] SEC("license") = "GPL";
