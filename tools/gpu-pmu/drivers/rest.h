/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lets a GPU suspend although each query wakes it or restarts its idle timer. Once the GPU has
 * looked idle for a while it gets a "rest": a pause in our queries that outlasts that timer.
 */
#ifndef REST_H
#define REST_H

#include "base/util.h"

enum rest_state { MAY_QUERY, RESTING, SUSPENDED };

/**
 * struct rest - one GPU's rests. All times are monotonic.
 * @length_ns: how long a rest is; 0 for a GPU that cannot suspend
 * @is_blind: work during a rest goes uncounted, so rests that bring no suspend must be rare
 * @backoff_ns: how much longer than usual the GPU must be idle before the next rest
 * @idle_since: since when every query has found the GPU idle; 0 before the first query
 * @until: the end of the present rest, or 0
 * @suspended_at: when the GPU was last seen suspended, or 0
 */
struct rest {
	uint64_t length_ns;
	bool is_blind;
	uint64_t backoff_ns;
	uint64_t idle_since;
	uint64_t until;
	uint64_t suspended_at;
};

uint64_t rest_length(const char *path, uint64_t driver_timer_ns);
bool gpu_drives_display(const char *path);
bool gpu_is_held(const char *path);
enum rest_state rest_state(struct rest *rest, const char *path);
void rest_begin(struct rest *rest);
void rest_end(struct rest *rest);
void rest_note_reading(struct rest *rest, bool busy);

#endif
