// SPDX-License-Identifier: GPL-2.0
/* Text that a process or a device chose stays text. Parsers that are not ours read each format. */

#include <csv.h>
#include <expat.h>
#include <iconv.h>
#include <regex.h>

#include "measure/cgroup_times.h"
#include "output/drawings.h"
#include "output/frame.h"
#include "output/prometheus.h"
#include "output/records.h"
#include "support.h"

#define TEXT_ROUNDS	500
#define PID		4242
#define MAX_CELLS	256

/* One GPU that was a quarter busy for two seconds, and one process. These are their raw names. */
static char comm[16], cgroup[64], device[64];
static struct process process = { .pid = PID, .ns = NSEC_PER_SEC / 2, .percent = 25 };
static struct cgroup_time cgroup_time = { .ns = NSEC_PER_SEC / 2 };
static struct gpu gpu;
static struct partition part = {
	.gpu = &gpu,
	.name = "gpu_pmu_0",
	.source = { .name = "test", .method = "counter", .state = "active", .unseen = "" },
	.present = true,
	.counting = EVENT_BIT(EVENT_RENDER),
	.last = { .end = 2 * NSEC_PER_SEC, .counted = EVENT_BIT(EVENT_RENDER),
		  .count[EVENT_RENDER] = NSEC_PER_SEC / 2 },
	.total[EVENT_RENDER] = NSEC_PER_SEC / 2,
	.tasks.recording = true,
	.processes = { .list = (struct process *[]){ &process }, .count = 1 },
	.cgroups = &(struct partition_times){
		.first = &cgroup_time, .other.path = "other", .unknown.path = "unknown",
	},
};

static struct monitor monitor = { .wanted = FIXED_EVENTS, .first = &part };
static struct process_tracks tracks = { .pid = PID };
static struct recording recording = { .limits = "", .pmu = "gpu_pmu_0" };
static struct timeline timeline = {
	.end = 2 * NSEC_PER_SEC, .first = &recording, .processes = &tracks, .nr_processes = 1,
};

uint64_t monitor_events(const struct monitor *of)
{
	return of->wanted;
}

/* Mostly what has a meaning in some format, or is no character in one. */
static void draw_text(char *text, size_t size)
{
	static const char *const pieces[] = {
		"\"", "'", "\\", ",", "\n", "\r", "\t", " ", "<", ">", "&", "&amp;", "]]>", "<!--",
		"</text>", "{", "}", "\"}", "=1+1", "#", "%s%n", "\\n", "\\x41", "\\u0000", "x",
		"\x1b[2J", "\x7f", "\xc2\x9b", "é", "\xe2\x80\xa8", "\xef\xbf\xbe", "\xef\xbf\xbf",
		"\xed\xa0\x80", "\xf0\x9f\x98\x80", "\xf4\x90\x80\x80", "\xc0\xaf",
	};
	size_t length = 1 + below(size - 1);

	for (size_t used = 0; used < length; used = strlen(text)) {
		char byte[2] = { 1 + below(255) };

		snprintf(text + used, length + 1 - used, "%s",
			 below(4) ? pieces[below(COUNT(pieces))] : byte);
	}
}

static void draw_names(void)
{
	draw_text(comm, sizeof(comm));
	draw_text(cgroup, sizeof(cgroup));
	draw_text(device, sizeof(device));
	memcpy(process.comm, comm, sizeof(comm));
	process.cgroup = cgroup;
	gpu.name = device;
	tracks.name = comm;
	cgroup_time.path = process.cgroup;
	recording.title = gpu.name;
}

/* The manual's rule, backwards: \xNN is that byte, and all else is itself. */
static void assert_spells(const char *shown, const char *original)
{
	char bytes[512] = "", *end = bytes;

	assert_non_null(shown);
	while (*shown) {
		assert_true((unsigned char)*shown >= ' ' && *shown != 0x7f);
		if (sscanf(shown, "\\x%2hhx", end) == 1)
			shown += strlen("\\xNN");
		else
			*end = *shown++;
		end++;
	}
	assert_string_equal(bytes, original);
}

static bool is_valid_utf8(const char *bytes)
{
	iconv_t converter = iconv_open("UTF-32LE", "UTF-8");
	char wide[512], *in = (char *)bytes, *out = wide;
	size_t left = strlen(bytes), room = sizeof(wide);
	bool valid = iconv(converter, &in, &left, &out, &room) == 0;

	iconv_close(converter);
	return valid;
}

/* A record has the exact name. It spells one that is no UTF-8, or that looks like a spelling. */
static void assert_holds(const char *shown, const char *original)
{
	assert_non_null(shown);
	if (is_valid_utf8(original) && (!strstr(original, "\\x") || !strcmp(shown, original)))
		assert_string_equal(shown, original);
	else
		assert_spells(shown, original);
}

/* Returns what @print writes to standard output. It lasts until the next call. */
static char *output_of(void (*print)(void))
{
	FILE *real = stdout;
	static char *text;
	size_t size;

	free(text);
	stdout = open_memstream(&text, &size);
	print();
	fclose(stdout);
	stdout = real;
	return text;
}

static const char *text_in(yajl_val object, const char *key)
{
	return YAJL_GET_STRING(member(object, key));
}

static yajl_val only_element(yajl_val array)
{
	assert_true(YAJL_IS_ARRAY(array) && array->u.array.len == 1);
	return array->u.array.values[0];
}

static void assert_processes(yajl_val list)
{
	assert_holds(text_in(only_element(list), "name"), comm);
	assert_holds(text_in(only_element(list), "cgroup"), cgroup);
	assert_near(number_in(only_element(list), "gpu_seconds"), 0.5, 0);
}

static void print_record(void)
{
	print_json_record(&monitor, IN_TOP, 1);
}

static void json_is_one_line_that_gives_the_names_back(void **state)
{
	for (int round = 0; round < TEXT_ROUNDS; round++) {
		yajl_val record, partition;
		char *text;

		draw_names();
		text = output_of(print_record);
		assert_string_equal(strchr(text, '\n'), "\n");
		record = parse_json(text);
		partition = only_element(member(record, "partitions"));
		assert_holds(text_in(partition, "device"), device);
		assert_processes(member(partition, "processes"));
		assert_near(number_in(partition, "render_group_percent"), 25, 0);
		assert_true(YAJL_IS_NULL(member(partition, "copy_group_percent")));
		yajl_tree_free(record);
	}
}

/* The header and one row. */
static struct {
	char *cells[2][MAX_CELLS];
	size_t widths[2];
	size_t rows;
} table;

static void add_cell(void *text, size_t length, void *context)
{
	assert_in_range(table.rows, 0, 1);
	set_text(&table.cells[table.rows][table.widths[table.rows]++],
		 strndup(length ? text : "", length));
}

static void end_row(int character, void *context)
{
	table.rows++;
}

static const char *cell(const char *column)
{
	size_t i = 0;

	while (i < table.widths[0] && strcmp(table.cells[0][i], column))
		i++;
	assert_true(i < table.widths[0]);
	return table.cells[1][i];
}

/* RFC 4180 makes spaces part of a field. */
static int is_padding(unsigned char character)
{
	return false;
}

static void print_table(void)
{
	print_csv_header(&monitor);
	print_csv_rows(&monitor, 1);
}

static void csv_keeps_its_columns_and_no_process_begins_a_cell(void **state)
{
	for (int round = 0; round < TEXT_ROUNDS; round++) {
		struct csv_parser parser;
		yajl_val processes;
		char *text;

		draw_names();
		text = output_of(print_table);
		table.rows = 0;
		memset(table.widths, 0, sizeof(table.widths));
		csv_init(&parser, CSV_STRICT);
		csv_set_space_func(&parser, is_padding);
		assert_int_equal(csv_parse(&parser, text, strlen(text), add_cell, end_row, NULL),
				 strlen(text));
		csv_free(&parser);

		assert_int_equal(table.rows, 2);
		assert_int_equal(table.widths[1], table.widths[0]);
		assert_holds(cell("device"), device);
		assert_near(atof(cell("render_group_percent")), 25, 0);
		assert_string_equal(cell("copy_group_percent"), "");
		processes = parse_json(cell("processes"));
		assert_processes(processes);
		yajl_tree_free(processes);
	}
}

/* The grammar of Prometheus's text format. A backslash escapes itself, a quote or an n. */
#define NAME		"[a-zA-Z_][a-zA-Z0-9_]*"
#define LABEL		NAME "=\"([^\"\\]|\\\\[\"\\n])*\""
#define SAMPLE		NAME "\\{" LABEL "(," LABEL ")*\\} [0-9]+(\\.[0-9]+)?"
#define COMMENT		"# HELP " NAME " [^\\]+|# TYPE " NAME " (counter|gauge)"

/* Checks the label at @text, and returns what follows it. */
static const char *assert_label(const char *text, const char *start, const char *original)
{
	char value[512] = "", *end = value;

	assert_memory_equal(text, start, strlen(start));
	for (text += strlen(start); *text != '"'; text++) {
		if (*text == '\\' && *++text == 'n')
			*end++ = '\n';
		else
			*end++ = *text;
	}
	assert_holds(value, original);
	return text + 1;
}

static void print_metrics(void)
{
	write_metrics(stdout, &monitor);
}

static void prometheus_gets_the_names_as_label_values(void **state)
{
	regex_t grammar;

	assert_false(regcomp(&grammar, "^(" SAMPLE "|" COMMENT ")$", REG_EXTENDED | REG_NOSUB));
	for (int round = 0; round < TEXT_ROUNDS; round++) {
		const char *series;
		char *text, *line;

		draw_names();
		text = output_of(print_metrics);
		series = strstr(text, "\ngpu_pmu_cgroup_busy_seconds_total{");
		assert_non_null(series);
		series = assert_label(strchr(series, '{'), "{device=\"", device);
		series = assert_label(series, ",partition=\"", "0");
		series = assert_label(series, ",cgroup=\"", cgroup);
		assert_near(atof(series + strlen("} ")), 0.5, 0);

		while ((line = strsep(&text, "\n")) && text) {
			if (regexec(&grammar, line, 0, NULL, 0))
				fail_msg("%s", line);
		}
		assert_string_equal(line, "");
	}
	regfree(&grammar);
}

static void print_trace(void)
{
	write_trace(stdout, &timeline);
}

static void a_trace_has_the_names_as_titles_and_microseconds(void **state)
{
	for (int round = 0; round < TEXT_ROUNDS; round++) {
		yajl_val trace, *list;

		draw_names();
		trace = parse_json(output_of(print_trace));
		assert_int_equal(member(trace, "traceEvents")->u.array.len, 4);
		list = member(trace, "traceEvents")->u.array.values;
		assert_holds(text_in(member(list[0], "args"), "name"), device);
		assert_near(number_in(member(list[1], "args"), "%"), 25, 0);
		assert_near(number_in(list[2], "ts"), 2e6, 0);
		assert_near(number_in(list[3], "pid"), PID, 0);
		assert_holds(text_in(member(list[3], "args"), "name"), comm);
		yajl_tree_free(trace);
	}
}

/* A picture's titles, and how many elements it has. */
struct picture {
	char titles[2][512];
	int nr_titles;
	bool in_title;
	int elements;
};

static void start_element(void *context, const char *name, const char **attributes)
{
	struct picture *picture = context;

	picture->elements++;
	picture->in_title = !strcmp(name, "text") && !strcmp(attributes[1], "title");
	picture->nr_titles += picture->in_title;
}

static void end_element(void *context, const char *name)
{
	((struct picture *)context)->in_title = false;
}

static void add_characters(void *context, const char *text, int length)
{
	struct picture *picture = context;

	if (picture->in_title)
		strncat(picture->titles[picture->nr_titles - 1], text, length);
}

static void print_svg(void)
{
	write_svg(stdout, &timeline);
}

static void no_name_changes_the_elements_of_a_plot(void **state)
{
	int elements = 0;

	for (int round = 0; round < TEXT_ROUNDS; round++) {
		XML_Parser parser = XML_ParserCreate("UTF-8");
		struct picture picture = {};
		char *text;

		draw_names();
		text = output_of(print_svg);
		XML_SetUserData(parser, &picture);
		XML_SetElementHandler(parser, start_element, end_element);
		XML_SetCharacterDataHandler(parser, add_characters);
		if (!XML_Parse(parser, text, strlen(text), true))
			fail_msg("%s in %s", XML_ErrorString(XML_GetErrorCode(parser)), text);
		XML_ParserFree(parser);

		if (!round)
			elements = picture.elements;
		assert_int_equal(picture.elements, elements);
		assert_spells(picture.titles[0], device);
		text = format_text("%s (pid %d)", comm, PID);
		assert_spells(picture.titles[1], text);
		free(text);
	}
}

static char *drawn;

static void collect(enum style style, const char *text)
{
	set_text(&drawn, format_text("%s%s", drawn ?: "", text));
}

static void a_heading_gives_the_terminal_no_control_character(void **state)
{
	for (int round = 0; round < TEXT_ROUNDS; round++) {
		char *expected;

		draw_names();
		part.profile = comm;
		frame_draw_heading(&(struct canvas){ .put = collect }, &part);
		part.profile = NULL;
		expected = format_text("gpu_pmu_0  %s  partition 0 (%s)  test", device, comm);
		drawn[strlen(drawn) - strlen("\n")] = '\0';
		assert_spells(drawn, expected);
		free(expected);
		set_text(&drawn, NULL);
	}
}

static void plain_text_is_left_as_it_is(void **state)
{
	char *text = printable("Xwayland é \\ \"a\"");

	assert_string_equal(text, "Xwayland é \\ \"a\"");
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_is_one_line_that_gives_the_names_back),
		cmocka_unit_test(csv_keeps_its_columns_and_no_process_begins_a_cell),
		cmocka_unit_test(prometheus_gets_the_names_as_label_values),
		cmocka_unit_test(a_trace_has_the_names_as_titles_and_microseconds),
		cmocka_unit_test(no_name_changes_the_elements_of_a_plot),
		cmocka_unit_test(a_heading_gives_the_terminal_no_control_character),
		cmocka_unit_test(plain_text_is_left_as_it_is),
	};

	gpu.first = &part;
	gpu_forget_sensors(&gpu);
	track_add(&recording.tracks[EVENT_RENDER], 0, timeline.end, 25);
	return cmocka_run_group_tests(tests, seed_random, NULL);
}
