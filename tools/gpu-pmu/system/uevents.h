/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's uevents that say that a driver was bound to a device, or unbound. */
#ifndef UEVENTS_H
#define UEVENTS_H

int uevents_open(void);
char *uevents_read(int uevents);

#endif
