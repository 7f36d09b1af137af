/* SPDX-License-Identifier: GPL-2.0 */
/* When processes began, which tells apart those that have had the same PID. */
#ifndef BIRTHS_H
#define BIRTHS_H

#include "base/util.h"

void births_note(const void *fork_record);
uint64_t birth_before(uint32_t pid, uint64_t time);
void births_forget(void);

#endif
