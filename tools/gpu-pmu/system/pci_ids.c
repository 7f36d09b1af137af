// SPDX-License-Identifier: GPL-2.0
/* The names of PCI devices, from the list that libpci reads. */

#include <pci/pci.h>
#include <stdarg.h>
#include <string.h>

#include "system/pci_ids.h"

static __noreturn __printf(1, 2) void pci_failed(char *format, ...)
{
	va_list arguments;
	char message[256];

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	die("cannot read the list of PCI ids: %s", message);
}

static void pci_remarked(char *format, ...)
{
	(void)format;
}

char *pci_name(const char *id)
{
	static struct pci_access *library;
	unsigned int vendor, device;
	char name[256];

	if (sscanf(id, "%x:%x", &vendor, &device) != 2)
		return NULL;
	/* Names need no pci_init(), which would look for a way to the bus. */
	if (!library) {
		library = must(pci_alloc());
		library->error = pci_failed;
		library->warning = pci_remarked;
		library->debug = pci_remarked;
	}
	return must(strdup(pci_lookup_name(library, name, sizeof(name), PCI_LOOKUP_DEVICE, vendor,
					   device)));
}
