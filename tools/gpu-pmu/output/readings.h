/* SPDX-License-Identifier: GPL-2.0 */
/* A feeder's records as lines of JSON. It needs no library, so that the feeder does not. */
#ifndef READINGS_H
#define READINGS_H

#include "measure/feed.h"

extern const struct sink printing_sink;

#endif
