/* SPDX-License-Identifier: GPL-2.0 */
/* The thread that feeds one GPU's partitions. */
#ifndef WORKER_H
#define WORKER_H

#include "drivers/driver.h"
#include "measure/feed.h"

/*
 * Starts a thread for the GPU at @path in sysfs, and returns a socket, which is all that
 * the caller shares with it. So a thread that hangs in a driver holds up nothing else.
 *
 * GPUs get their PMUs in the order of these calls, unless one is very slow to describe.
 * The thread sends one bool once it has first described the GPU: whether it feeds anything.
 * Any byte sent to it has the GPU described again. Once the socket is shut for writing,
 * the thread lets go of the GPU, closes its own end, and ends.
 */
int worker_start(const struct driver *driver, const char *path, const struct sink *sink);

bool is_bound(const struct driver *driver, const char *path);

#endif
