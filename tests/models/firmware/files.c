// SPDX-License-Identifier: GPL-2.0
/*
 * Files in a device's directory. Each command takes a PATH, and one that names an existing file
 * changes what it holds in one step.
 *
 *   mkdir PATH
 *   remove PATH                with all that is under it
 *   put PATH TEXT              what the driver knows without the hardware
 *   sensor PATH TEXT           a read asks the firmware, as do all of those below
 *   load-sensor PATH           shows the load; memory-sensor likewise
 *   table PATH HEX FIELD...    bytes, as in gpu_metrics
 *   region PATH HEX FIELD...   the same in a binary file that follows xe's power rules
 *
 * A FIELD is OFFSET:WIDTH:TOTAL:MUL:DIV:SHIFT, and holds the firmware's count of that total, times
 * MUL / DIV and shifted right. A TOTAL of -1 is the driver's CLOCK_BOOTTIME.
 */

#if __has_include("linux/hex.h")
#include <linux/hex.h>
#endif
#include <linux/ktime.h>
#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "model.h"

enum kind { DIRECTORY, TEXT, SENSOR, LOAD, MEMORY_LOAD, TABLE, REGION };

static const char *const verbs[] = {
	"mkdir", "put", "sensor", "load-sensor", "memory-sensor", "table", "region"
};

struct field {
	unsigned int offset, width, shift;
	int total;
	u64 mul, div;
};

struct content {
	u8 *bytes;
	size_t size, nr_fields;
	struct field *fields;
	bool filled;
};

struct entry {
	struct list_head link;
	struct gpu *gpu;
	enum kind kind;
	struct kobject *parent, *directory;
	union {
		struct attribute attr;
		/* The device's own directory takes this type, and those below it the next. */
		struct device_attribute in_device;
		struct kobj_attribute in_directory;
		struct bin_attribute binary;
	};
	struct content content;
	char path[];
};

static void fill_fields(struct gpu *gpu, struct content *content)
{
	u64 now = ktime_get_ns();

	if (!content->nr_fields || (content->filled && now < gpu->kept_until))
		return;
	content->filled = true;
	gpu->kept_until = now + gpu->keep_ns;
	totals_refresh(&gpu->totals);
	for (int i = 0; i < content->nr_fields; i++) {
		const struct field *field = &content->fields[i];
		u64 count = field->total < 0 ? ktime_get_boottime_ns() :
					       gpu->totals.each[field->total].shown;
		__le64 value = cpu_to_le64(mul_u64_u64_div_u64(count, field->mul, field->div) >>
					   field->shift);

		memcpy(content->bytes + field->offset, &value, field->width);
	}
}

/* Each read that gets to the firmware restarts the idle timer. */
static ssize_t read_entry(struct entry *entry, char *buf, size_t offset, size_t size)
{
	struct gpu *gpu = entry->gpu;
	int err = entry->kind == TEXT ? 0 : power_begin_read(gpu, entry->kind == REGION);

	if (err)
		return err;

	mutex_lock(&gpu->lock);
	if (entry->kind == LOAD) {
		size = sysfs_emit(buf, "%u\n", gpu->pinned ? 100 : gpu->percent);
	} else if (entry->kind == MEMORY_LOAD) {
		size = sysfs_emit(buf, "%u\n", gpu->memory_percent);
	} else {
		gpu->table_reads += entry->kind >= TABLE;
		fill_fields(gpu, &entry->content);
		offset = min(offset, entry->content.size);
		size = min(size, entry->content.size - offset);
		memcpy(buf, entry->content.bytes + offset, size);
	}
	mutex_unlock(&gpu->lock);
	if (entry->kind != TEXT)
		power_let_sleep(gpu->dev);
	return size;
}

static ssize_t show_in_device(struct device *dev, struct device_attribute *attr, char *buf)
{
	return read_entry(container_of(attr, struct entry, in_device), buf, 0, PAGE_SIZE - 1);
}

static ssize_t show_in_directory(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return read_entry(container_of(attr, struct entry, in_directory), buf, 0, PAGE_SIZE - 1);
}

static ssize_t read_binary(struct file *file, struct kobject *kobj, struct bin_attribute *attr,
			   char *buf, loff_t offset, size_t size)
{
	return read_entry(container_of(attr, struct entry, binary), buf, offset, size);
}

static struct entry *find_entry(struct gpu *gpu, const char *path, size_t length)
{
	struct entry *entry;

	list_for_each_entry(entry, &gpu->files, link)
		if (strlen(entry->path) == length && !strncmp(entry->path, path, length))
			return entry;
	return NULL;
}

static int parse_table(struct content *content, char *text)
{
	char *hex = strsep(&text, " "), *word;

	content->size = strlen(hex) / 2;
	content->bytes = kmalloc(content->size, GFP_KERNEL);
	/* No field is written in fewer than 11 characters. */
	content->fields = kcalloc(strlen(text ?: "") / 11 + 1, sizeof(struct field), GFP_KERNEL);
	if (!content->bytes || !content->fields)
		return -ENOMEM;

	while ((word = strsep(&text, " "))) {
		struct field *field = &content->fields[content->nr_fields++];

		if (sscanf(word, "%u:%u:%d:%llu:%llu:%u", &field->offset, &field->width,
			   &field->total, &field->mul, &field->div, &field->shift) != 6 ||
		    field->width > sizeof(u64) || field->total >= MAX_TOTALS || !field->div ||
		    (size_t)field->offset + field->width > content->size)
			return -EINVAL;
	}
	return hex2bin(content->bytes, hex, content->size);
}

static int parse_content(struct content *content, enum kind kind, char *text)
{
	if (kind >= TABLE)
		return text ? parse_table(content, text) : -EINVAL;

	content->size = strlen(text ?: "");
	content->bytes = kstrdup(text ?: "", GFP_KERNEL);
	return content->bytes ? 0 : -ENOMEM;
}

static void free_content(struct content *content)
{
	kfree(content->bytes);
	kfree(content->fields);
}

static int publish(struct entry *entry)
{
	const char *name = kbasename(entry->path);

	if (entry->kind == DIRECTORY) {
		entry->directory = kobject_create_and_add(name, entry->parent);
		return entry->directory ? 0 : -ENOMEM;
	}

	sysfs_attr_init(&entry->attr);
	entry->attr.name = name;
	if (entry->kind == REGION) {
		entry->attr.mode = 0440;
		entry->binary.size = entry->content.size;
		/* Newer kernels pass the attribute as const. */
		entry->binary.read = (void *)read_binary;
		return sysfs_create_bin_file(entry->parent, &entry->binary);
	}

	entry->attr.mode = 0444;
	if (name == entry->path)
		entry->in_device.show = show_in_device;
	else
		entry->in_directory.show = show_in_directory;
	return sysfs_create_file(entry->parent, &entry->attr);
}

/* Takes @content over if it succeeds. */
static int add_entry(struct gpu *gpu, const char *path, enum kind kind, struct content *content)
{
	size_t name = kbasename(path) - path, path_size = strlen(path) + 1;
	struct kobject *parent = &gpu->dev->kobj;
	struct entry *entry;
	int err;

	if (name) {
		entry = find_entry(gpu, path, name - 1);
		if (!entry || !entry->directory)
			return -ENOENT;
		parent = entry->directory;
	}

	entry = kzalloc(struct_size(entry, path, path_size), GFP_KERNEL);
	if (!entry)
		return -ENOMEM;

	entry->gpu = gpu;
	entry->kind = kind;
	entry->parent = parent;
	entry->content = *content;
	memcpy(entry->path, path, path_size);
	err = publish(entry);
	if (err) {
		kfree(entry);
		return err;
	}
	list_add(&entry->link, &gpu->files);
	*content = (struct content) {};
	return 0;
}

/* An empty path stands for everything. */
void files_remove(struct gpu *gpu, const char *path)
{
	size_t length = strlen(path);
	struct entry *entry, *next;

	list_for_each_entry_safe(entry, next, &gpu->files, link) {
		if (length && (!strstarts(entry->path, path) || !strchr("/", entry->path[length])))
			continue;
		if (entry->kind != DIRECTORY)
			sysfs_remove_file(entry->parent, &entry->attr);
		kobject_put(entry->directory);
		list_del(&entry->link);
		free_content(&entry->content);
		kfree(entry);
	}
}

/* Returns -ENOIOCTLCMD for a verb that is not about files. */
int files_command(struct gpu *gpu, const char *verb, char *text)
{
	int kind = match_string(verbs, ARRAY_SIZE(verbs), verb), err;
	struct content content = {};
	struct entry *entry;
	const char *path;

	if (!strcmp(verb, "remove")) {
		files_remove(gpu, text);
		return 0;
	}
	if (kind < 0)
		return -ENOIOCTLCMD;

	path = strsep(&text, " ");
	entry = find_entry(gpu, path, strlen(path));
	if (entry && entry->kind != kind)
		return -EEXIST;

	err = parse_content(&content, kind, text);
	if (!err && entry) {
		mutex_lock(&gpu->lock);
		swap(entry->content, content);
		mutex_unlock(&gpu->lock);
	} else if (!err) {
		err = add_entry(gpu, path, kind, &content);
	}
	free_content(&content);
	return err;
}
