/* SPDX-License-Identifier: GPL-2.0 */
/* Has the GPUs' threads register in a fixed order, since PMUs are numbered as they come. */
#ifndef TURN_H
#define TURN_H

struct turn;

/* Returns a place behind all earlier ones. */
struct turn *turn_take(void);
/* Returns once the earlier turns have ended, but for those whose threads seem to hang. */
void turn_wait(struct turn *turn);
/* Lets the next thread register, and frees @turn. */
void turn_end(struct turn *turn);

#endif
