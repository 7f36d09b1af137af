/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PAGE_TABLE_H
#define PAGE_TABLE_H

#include <linux/types.h>

/* Returns the memory at a GPU's address, or NULL. @transtab names the table. Any context. */
void *page_table_look_up(u32 transtab, u32 address);

#endif
