/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MODEL_KFD_H
#define MODEL_KFD_H

struct dentry;

int kfd_create(struct dentry *directory);
/* The directory must be gone already. */
void kfd_destroy(void);

#endif
