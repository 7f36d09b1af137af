/* SPDX-License-Identifier: GPL-2.0 */
/* The frames of unmodified programs that use EGL, GLX or Vulkan. */
#ifndef FRAMES_H
#define FRAMES_H

#include "base/util.h"

/**
 * struct frame - a call that ends a frame, such as eglSwapBuffers()
 * @time: when the call began, in nanoseconds of the monotonic clock
 * @pid: the process. Those outside our PID namespace are not seen.
 * @tid: the thread
 */
struct frame {
	uint64_t time;
	uint32_t pid;
	uint32_t tid;
};

/**
 * struct frames - the watching of frames. A program has one, and sets the first three members.
 * @take: is given each frame once, oldest first
 * @context: is passed to @take
 * @of_everyone: @take gets the frames of all processes, and not only of those that are followed
 * @fd: is readable when frames_drain() is due
 * @doubtful_until: frames before this time may be missing. It rises at a loss, to the present, or
 *	to NEVER if more frames will be missed. The loss came after the last frames_check().
 * @unseen: NULL, or a clause that says which frames cannot be seen, and why
 * @pipe: where the Vulkan layer writes if there are no probes, or -1
 * @cpus: a ring for each CPU, or NULL if there are no probes
 * @nr_cpus: how many CPUs there can be
 * @offline_softirqs: for offline_cpu_has_run()
 * @processes: a tree of those that are followed or have swapped
 */
struct frames {
	void (*take)(void *context, const struct frame *frame);
	void *context;
	bool of_everyone;
	int fd;
	uint64_t doubtful_until;
	char *unseen;
	int pipe;
	struct frames_cpu *cpus;
	int nr_cpus;
	uint64_t offline_softirqs;
	void *processes;
};

void frames_start(struct frames *frames);
void frames_prepare_commands(struct frames *frames);
void frames_follow(struct frames *frames, uint32_t pid);
void frames_drain(struct frames *frames);
void frames_check(struct frames *frames);
void frames_forget(struct frames *frames);

#endif
