// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/class/kfd/kfd, with whatever the test puts there through the file "kfd":
 *
 *   mkdir PATH
 *   put PATH TEXT
 *   remove PATH      with all that is under it
 */

#include <linux/debugfs.h>
#include <linux/device.h>
#include <linux/mutex.h>

#include "kfd.h"
#include "model_command.h"

/* A directory if it has a kobject, and otherwise a file. */
struct entry {
	struct list_head link;
	struct kobject *parent, *directory;
	struct kobj_attribute file;
	const char *text;
	char path[];
};

/* Protects the list, which has children before their parents. Process context. */
static DEFINE_MUTEX(entries_lock);
static LIST_HEAD(entries);
static struct class kfd_class = { .name = "kfd" };
static struct device *kfd;

static ssize_t show_text(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	/* As in KFD, some of these end in no newline. */
	return strscpy(buf, container_of(file, struct entry, file)->text, PAGE_SIZE);
}

static struct kobject *find_directory(const char *path, size_t length)
{
	struct entry *entry;

	list_for_each_entry(entry, &entries, link)
		if (strlen(entry->path) == length && !strncmp(entry->path, path, length))
			return entry->directory;
	return NULL;
}

/* @text is NULL for a directory. */
static int add_entry(const char *path, const char *text)
{
	size_t name = kbasename(path) - path, path_size = strlen(path) + 1;
	struct kobject *parent = name ? find_directory(path, name - 1) : &kfd->kobj;
	size_t text_size = text ? strlen(text) + 1 : 0;
	struct entry *entry;
	int err;

	/* The device's own directory takes only attributes of another type. */
	if (!parent || (text && !name))
		return -ENOENT;

	entry = kzalloc(struct_size(entry, path, path_size + text_size), GFP_KERNEL);
	if (!entry)
		return -ENOMEM;

	entry->parent = parent;
	memcpy(entry->path, path, path_size);
	if (text) {
		entry->text = memcpy(entry->path + path_size, text, text_size);
		sysfs_attr_init(&entry->file.attr);
		entry->file.attr.name = entry->path + name;
		entry->file.attr.mode = 0444;
		entry->file.show = show_text;
		err = sysfs_create_file(parent, &entry->file.attr);
	} else {
		entry->directory = kobject_create_and_add(entry->path + name, parent);
		err = entry->directory ? 0 : -ENOMEM;
	}

	if (err)
		kfree(entry);
	else
		list_add(&entry->link, &entries);
	return err;
}

/* An empty path stands for everything. */
static void remove_entries(const char *path)
{
	size_t length = strlen(path);
	struct entry *entry, *next;

	list_for_each_entry_safe(entry, next, &entries, link) {
		if (length && (!strstarts(entry->path, path) || !strchr("/", entry->path[length])))
			continue;
		if (entry->text)
			sysfs_remove_file(entry->parent, &entry->file.attr);
		kobject_put(entry->directory);
		list_del(&entry->link);
		kfree(entry);
	}
}

static int tree_execute(void *unused, char *text)
{
	char *verb = strsep(&text, " "), *path = strsep(&text, " ");
	int err = 0;

	mutex_lock(&entries_lock);
	if (path && !strcmp(verb, text ? "put" : "mkdir"))
		err = add_entry(path, text);
	else if (path && !strcmp(verb, "remove"))
		remove_entries(path);
	else
		err = -EINVAL;
	mutex_unlock(&entries_lock);
	return err;
}

DEFINE_MODEL_COMMAND(tree);

int kfd_create(struct dentry *directory)
{
	int err = class_register(&kfd_class);

	if (err)
		return err;

	kfd = device_create(&kfd_class, NULL, 0, NULL, "kfd");
	if (IS_ERR(kfd)) {
		class_unregister(&kfd_class);
		return PTR_ERR(kfd);
	}
	debugfs_create_file("kfd", 0200, directory, NULL, &tree_fops);
	return 0;
}

void kfd_destroy(void)
{
	remove_entries("");
	device_unregister(kfd);
	class_unregister(&kfd_class);
}
