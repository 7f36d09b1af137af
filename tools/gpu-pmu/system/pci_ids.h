/* SPDX-License-Identifier: GPL-2.0 */
/* The names of PCI devices, from the list that libpci reads. */
#ifndef PCI_IDS_H
#define PCI_IDS_H

#include "base/util.h"

/* @id is like "10DE:2330". Returns text that the caller frees, or NULL. */
char *pci_name(const char *id);

#endif
