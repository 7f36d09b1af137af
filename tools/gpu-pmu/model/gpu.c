// SPDX-License-Identifier: GPL-2.0
/*
 * The device behind a PMU: its driver, and what it is called. All of it comes from the
 * device's uevent file, which the kernel fills from memory, so that no GPU wakes up.
 */

#include <pci/pci.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "model/gpu.h"

/* @model holds for as long as the device's uevent file reads as @uevent. */
struct known_device {
	char *name;
	char *uevent;
	struct model model;
};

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

static char *pci_name(const char *id)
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
	return printable(pci_lookup_name(library, name, sizeof(name), PCI_LOOKUP_DEVICE, vendor,
					 device));
}

static void describe(struct model *model, const char *uevent)
{
	char *lines = must(strdup(uevent)), *rest = lines, *value;

	while ((value = strsep(&rest, "\n"))) {
		const char *key = strsep(&value, "=");

		if (value && !model->driver && !strcmp(key, "DRIVER"))
			model->driver = printable(value);
		if (value && !model->name && !strcmp(key, "OF_COMPATIBLE_0"))
			model->name = printable(value);
		if (value && !strcmp(key, "PCI_ID")) {
			free(model->name);
			model->name = pci_name(value);
		}
	}
	free(lines);
}

/* A PMU gives its device's name, but not its bus. */
static char *find_device(const char *name)
{
	char *path = NULL;
	glob_t buses;

	find_paths(&buses, "/sys/bus/*/devices");
	for (size_t i = 0; i < buses.gl_pathc && !path; i++) {
		if (file_exists(buses.gl_pathv[i], name))
			path = format_text("%s/%s", buses.gl_pathv[i], name);
	}
	globfree(&buses);
	return path;
}

static int compare_devices(const void *a, const void *b)
{
	const struct known_device *first = a, *second = b;

	return strcmp(first->name, second->name);
}

static struct known_device *remember_device(char *name)
{
	struct known_device key = { .name = name }, **found;
	static void *devices;

	found = must(tsearch(&key, &devices, compare_devices));
	if (*found == &key) {
		*found = must(calloc(1, sizeof(**found)));
		(*found)->name = must(strdup(name));
	}
	return *found;
}

/* The result holds until the next call for the same device. */
const struct model *model_of(const struct pmu *pmu)
{
	struct known_device *device = remember_device(pmu->device);
	struct model *model = &device->model;
	char *uevent;

	model->path = model->path ?: find_device(device->name);
	uevent = model->path ? read_text(model->path, "uevent") : NULL;
	if (!uevent || !device->uevent || strcmp(uevent, device->uevent)) {
		free(model->driver);
		free(model->name);
		*model = (struct model){ .path = model->path };
		describe(model, uevent ?: "");
	}
	free(device->uevent);
	device->uevent = uevent;
	return model;
}
