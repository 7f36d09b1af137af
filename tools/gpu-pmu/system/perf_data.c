// SPDX-License-Identifier: GPL-2.0
/*
 * Reading a perf.data file, and writing a copy whose samples have other weights. The format is in
 * the kernel's tools/perf/Documentation/perf.data-file-format.txt.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "system/perf_data.h"

#define FILE_MAGIC		0x32454c4946524550ULL
#define USER_SPACE_SIZE		0x100000000000000ULL
#define NR_FEATURES		256
#define FEATURE_EVENT_DESC	12
/* Records that perf itself adds. Both describe events that a copy no longer has. */
#define RECORD_ID_INDEX		69
#define RECORD_EVENT_UPDATE	78

/* The fields of a sample that every other record ends with too. */
#define SHARED_FIELDS	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
			 PERF_SAMPLE_CPU)
#define HEAD_FIELDS	(SHARED_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)
#define STACK_FIELDS	(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct section {
	uint64_t offset;
	uint64_t size;
};

/* In @attrs, each event's attributes are followed by the section that has its IDs. */
struct file_header {
	uint64_t magic;
	uint64_t size;
	uint64_t attr_size;
	struct section attrs;
	struct section records;
	struct section unused;
	unsigned long features[NR_FEATURES / LONG_BIT];
};

struct event_id {
	uint64_t id;
	const struct perf_event_attr *attr;
};

/* Bytes that are yet to be read. */
struct span {
	const char *start;
	uint64_t size;
};

static void expect(bool condition)
{
	if (!condition)
		die("perf's recording is damaged, or of a kind that this version cannot read");
}

static const void *take(struct span *span, uint64_t size)
{
	expect(size <= span->size);
	span->start += size;
	span->size -= size;
	return span->start - size;
}

static uint64_t take_word(struct span *span)
{
	uint64_t word;

	memcpy(&word, take(span, sizeof(word)), sizeof(word));
	return word;
}

static struct span span_of(const struct perf_data *data, struct section section)
{
	struct span file = { data->bytes, data->size };

	take(&file, section.offset);
	return (struct span){ take(&file, section.size), section.size };
}

static struct section take_section(struct span *span)
{
	uint64_t offset = take_word(span);

	return (struct section){ offset, take_word(span) };
}

static const struct file_header *header_of(const struct perf_data *data)
{
	return (const void *)data->bytes;
}

static int compare_ids(const void *a, const void *b)
{
	const struct event_id *left = a, *right = b;

	return compare_numbers(left->id, right->id);
}

static void take_event(struct perf_data *data, struct span *attrs)
{
	const struct perf_event_attr *attr = take(attrs, data->attr_size);
	struct span ids = span_of(data, take_section(attrs));

	expect((attr->sample_type & (SHARED_FIELDS | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)) ==
	       SHARED_FIELDS);
	if (!data->stack_attr && (attr->sample_type & STACK_FIELDS) == STACK_FIELDS)
		data->stack_attr = attr;
	while (ids.size) {
		data->ids = append(data->ids, &data->nr_ids, sizeof(*data->ids));
		data->ids[data->nr_ids - 1] = (struct event_id){ take_word(&ids), attr };
	}
}

/* The file stays mapped until we exit. */
void perf_data_open(struct perf_data *data, int fd)
{
	const struct file_header *header;
	struct span attrs;

	*data = (struct perf_data){ .size = lseek(fd, 0, SEEK_END) };
	expect(data->size >= sizeof(*header));
	data->bytes = mmap(NULL, data->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data->bytes == MAP_FAILED)
		die("cannot read perf's recording: %s", strerror(errno));

	header = header_of(data);
	expect(header->magic == FILE_MAGIC &&
	       header->attr_size >= PERF_ATTR_SIZE_VER3 + sizeof(struct section));
	data->attr_size = header->attr_size - sizeof(struct section);
	for (attrs = span_of(data, header->attrs); attrs.size;)
		take_event(data, &attrs);
	expect(data->stack_attr && data->nr_ids);
	qsort(data->ids, data->nr_ids, sizeof(*data->ids), compare_ids);
}

/* Returns the first record if @previous is NULL, and NULL after the last. */
const struct perf_event_header *perf_data_next(const struct perf_data *data,
					       const struct perf_event_header *previous)
{
	struct span rest = span_of(data, header_of(data)->records);
	const struct perf_event_header *record;

	if (previous)
		take(&rest, (const char *)previous + previous->size - rest.start);
	if (!rest.size)
		return NULL;
	record = take(&rest, sizeof(*record));
	expect(record->size >= sizeof(*record) && record->size - sizeof(*record) <= rest.size);
	return record;
}

static void take_stack(struct perf_sample *sample, struct span *rest, uint64_t regs_mask)
{
	uint64_t room;

	sample->regs = rest->start;
	if (take_word(rest) != PERF_SAMPLE_REGS_ABI_NONE)
		take(rest, __builtin_popcountll(regs_mask) * sizeof(uint64_t));
	sample->regs_size = rest->start - (const char *)sample->regs;

	room = take_word(rest);
	sample->stack = take(rest, room);
	sample->stack_size = room ? take_word(rest) : 0;
	expect(sample->stack_size <= room);
}

struct perf_sample perf_data_sample(const struct perf_data *data,
				    const struct perf_event_header *record)
{
	struct span rest = { (const char *)record, record->size };
	struct perf_sample sample = { .head = take(&rest, sizeof(*sample.head)) };
	const struct event_id key = { .id = sample.head->id };
	const struct event_id *event = bsearch(&key, data->ids, data->nr_ids, sizeof(key),
					       compare_ids);
	uint64_t fields = event ? event->attr->sample_type & ~PERF_SAMPLE_DATA_SRC : 0;
	bool has_stack = fields == (HEAD_FIELDS | PERF_SAMPLE_RAW | STACK_FIELDS);

	expect(has_stack || fields == (HEAD_FIELDS | PERF_SAMPLE_RAW));
	sample.config = event->attr->config;
	if (has_stack)
		take(&rest, take_word(&rest) * sizeof(uint64_t));
	sample.raw_size = *(const uint32_t *)take(&rest, sizeof(uint32_t));
	sample.raw = take(&rest, sample.raw_size);
	if (has_stack)
		take_stack(&sample, &rest, event->attr->sample_regs_user);
	return sample;
}

/* The put functions return the length of what they write. With no @file, they only measure. */

static uint64_t put(FILE *file, const void *bytes, size_t size)
{
	if (file)
		fwrite(bytes, 1, size, file);
	return size;
}

static uint64_t put_word(FILE *file, uint64_t word)
{
	return put(file, &word, sizeof(word));
}

/* An empty call chain, the registers, and as much of the stack as was filled. */
static uint64_t put_stack(FILE *file, const struct perf_sample *sample)
{
	uint64_t room = roundup(sample->stack_size, sizeof(uint64_t));
	uint64_t size = put_word(file, 0);

	if (sample->regs_size)
		size += put(file, sample->regs, sample->regs_size);
	else
		size += put_word(file, PERF_SAMPLE_REGS_ABI_NONE);
	size += put_word(file, room);
	if (room) {
		size += put(file, sample->stack, room);
		size += put_word(file, sample->stack_size);
	}
	return size;
}

static uint64_t put_copies(FILE *file, const struct perf_sample *sample, struct copies copies)
{
	struct sample_head head = *sample->head;

	head.header.size = sizeof(head) + put_stack(NULL, sample);
	head.period = copies.period;
	for (uint64_t i = 0; i < copies.count; i++) {
		put(file, &head, sizeof(head));
		put_stack(file, sample);
	}
	return copies.count * head.header.size;
}

/*
 * perf keeps a process's mappings across an exec, and its unwinder takes the lowest mapping of a
 * library for the base. So half of all programs that a shell starts would have no stack beyond the
 * C library. One anonymous mapping over the whole address space makes perf drop the old ones.
 */
static uint64_t put_unmapping(FILE *file, const struct perf_event_header *exec)
{
	struct {
		struct perf_event_header header;
		uint64_t pid_and_tid, start, length, offset;
		char name[8];
		uint64_t shared_fields[__builtin_popcount(SHARED_FIELDS)];
	} mapping = {
		{ PERF_RECORD_MMAP, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
		  sizeof(mapping) },
		.length = USER_SPACE_SIZE,
		.name = "//anon",
	};
	struct span rest = { (const char *)(exec + 1), exec->size - sizeof(*exec) };

	mapping.pid_and_tid = take_word(&rest);
	take(&rest, rest.size - sizeof(mapping.shared_fields));
	memcpy(mapping.shared_fields, rest.start, rest.size);
	return put(file, &mapping, sizeof(mapping));
}

static uint64_t put_records(FILE *file, const struct perf_data *data,
			    const struct reweighting *event)
{
	const struct perf_event_header *record = NULL;
	uint64_t size = 0;

	while ((record = perf_data_next(data, record))) {
		if (record->type == PERF_RECORD_SAMPLE) {
			struct perf_sample sample = perf_data_sample(data, record);

			size += put_copies(file, &sample, event->weigh(event->context, &sample));
		} else if (record->type != RECORD_ID_INDEX && record->type != RECORD_EVENT_UPDATE) {
			size += put(file, record, record->size);
		}
		if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
			size += put_unmapping(file, record);
	}
	return size;
}

static uint64_t put_attr(FILE *file, const struct perf_data *data, const struct reweighting *event)
{
	struct perf_event_attr *attr = must(calloc(1, MAX(data->attr_size, sizeof(*attr))));

	memcpy(attr, data->stack_attr, data->attr_size);
	attr->config = event->config;
	attr->sample_period = event->period;
	attr->sample_type = HEAD_FIELDS | STACK_FIELDS;
	put(file, attr, data->attr_size);
	free(attr);
	return data->attr_size;
}

/* The one event answers to all IDs, since the records of mappings and threads bear them. */
static uint64_t put_ids(FILE *file, const struct perf_data *data)
{
	for (size_t i = 0; i < data->nr_ids; i++)
		put_word(file, data->ids[i].id);
	return data->nr_ids * sizeof(uint64_t);
}

static uint64_t put_description(FILE *file, const struct perf_data *data,
				const struct reweighting *event)
{
	char name[64] = "";
	uint32_t before[] = { 1, data->attr_size }, after[] = { data->nr_ids, sizeof(name) };
	uint64_t size = put(file, before, sizeof(before));

	snprintf(name, sizeof(name), "%s", event->name);
	size += put_attr(file, data, event);
	size += put(file, after, sizeof(after));
	size += put(file, name, sizeof(name));
	return size + put_ids(file, data);
}

/* A table follows the records, with a section for each feature. It goes to @offset. */
static void write_features(FILE *file, const struct perf_data *data,
			   const struct reweighting *event, uint64_t offset)
{
	const struct file_header *header = header_of(data);
	uint64_t start = header->records.offset + header->records.size;
	struct span table = span_of(data, (struct section){ start, data->size - start });
	struct span contents[NR_FEATURES];
	size_t count = 0, description = NR_FEATURES;

	for (int bit = 0; bit < NR_FEATURES; bit++) {
		if (!(header->features[bit / LONG_BIT] >> bit % LONG_BIT & 1))
			continue;
		if (bit == FEATURE_EVENT_DESC)
			description = count;
		contents[count++] = span_of(data, take_section(&table));
	}
	expect(description < count);
	contents[description].size = put_description(NULL, data, event);

	offset += count * sizeof(struct section);
	for (size_t i = 0; i < count; i++) {
		put(file, &(struct section){ offset, contents[i].size }, sizeof(struct section));
		offset += contents[i].size;
	}
	for (size_t i = 0; i < count; i++) {
		if (i == description)
			put_description(file, data, event);
		else
			put(file, contents[i].start, contents[i].size);
	}
}

/* @file need not be able to seek. */
void perf_data_write(FILE *file, const struct perf_data *data, const struct reweighting *event)
{
	struct file_header header = *header_of(data);
	struct section ids = { sizeof(header), put_ids(NULL, data) };

	header.size = sizeof(header);
	header.attrs = (struct section){ ids.offset + ids.size, header.attr_size };
	header.records.offset = header.attrs.offset + header.attrs.size;
	header.records.size = put_records(NULL, data, event);

	put(file, &header, sizeof(header));
	put_ids(file, data);
	put_attr(file, data, event);
	put(file, &ids, sizeof(ids));
	put_records(file, data, event);
	write_features(file, data, event, header.records.offset + header.records.size);
}
