// SPDX-License-Identifier: GPL-2.0
/* Loads from fdinfo, by the rules of the kernel's Documentation/gpu/drm-usage-stats.rst. */

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "drivers/drm/fdinfo.h"
#include "support.h"

#define DRM_MAJOR	226
#define RENDER_MINOR	128
#define PID		1
#define ROUNDING	0.000001
#define HEAD		"pos:\t0\nflags:\t02100002\ndrm-driver:\ttest\ndrm-pdev:\t0000:00:02.0\n"

static struct clients clients;
static const char *const *files;

/* The linker sends the tool's calls of fstatat() and read_text() here. */
int __wrap_fstatat(int directory, const char *path, struct stat *file, int flags)
{
	*file = (struct stat) { .st_mode = S_IFCHR, .st_rdev = makedev(DRM_MAJOR, RENDER_MINOR) };
	return 0;
}

char *__wrap_read_text(const char *directory, const char *name)
{
	int fd;

	if (sscanf(name, "%*d/fdinfo/%d", &fd) != 1)
		return NULL;
	return format_text(HEAD "%s", files[fd]);
}

/* Lets a second pass, and returns the sum of the loads. Each text is one descriptor's. */
static struct usage read_files(const char *const *texts)
{
	files = texts;
	clients.nr_descriptors = 0;
	for (int fd = 0; texts[fd]; fd++) {
		clients.descriptors = append(clients.descriptors, &clients.nr_descriptors,
					     sizeof(*clients.descriptors));
		clients.descriptors[fd] =
			(struct descriptor){ PID, fd, makedev(DRM_MAJOR, RENDER_MINOR) };
	}
	now_ns += NSEC_PER_SEC;
	fdinfo_read(&clients, &(struct gpu){ .path = "gpu" });
	return fdinfo_sum(&clients);
}

#define READ(...)	read_files((const char *[]){ __VA_ARGS__, NULL })

/* Returns NAN if the engine has no load. */
static double percent(struct usage usage, const char *name)
{
	for (size_t i = 0; i < usage.nr_engines; i++) {
		if (!strcmp(usage.engines[i].name, name))
			return usage.engines[i].percent;
	}
	return NAN;
}

static int forget_clients(void **state)
{
	fdinfo_free(&clients);
	return 0;
}

static void a_capacity_is_no_engine(void **state)
{
	struct usage sum;

	READ("drm-client-id:\t7\ndrm-engine-video:\t5 ns\ndrm-engine-capacity-video:\t2\n");
	sum = READ("drm-client-id:\t7\ndrm-engine-video:\t1500000005 ns\n"
		   "drm-engine-capacity-video:\t2\ndrm-total-memory:\t12 MiB\n");
	assert_true(sum.valid);
	assert_int_equal(sum.nr_engines, 1);
	assert_int_equal(sum.engines[0].capacity, 2);
	assert_near(percent(sum, "video"), 150, ROUNDING);
}

static void cycles_are_a_share_of_the_total_cycles(void **state)
{
	struct usage sum;

	READ("drm-client-id: 7\ndrm-cycles-rcs: 100\ndrm-total-cycles-rcs: 7000\n"
	     "drm-cycles-bcs: 1\n");
	sum = READ("drm-client-id: 7\ndrm-cycles-rcs: 600\ndrm-total-cycles-rcs: 9000\n"
		   "drm-cycles-bcs: 9\n");
	assert_near(percent(sum, "rcs"), 25, ROUNDING);
	assert_true(isnan(percent(sum, "bcs")));
}

static void descriptors_with_one_id_count_once(void **state)
{
	const char *before = "drm-client-id: 7\ndrm-engine-gfx: 0 ns\n";
	const char *after = "drm-client-id: 7\ndrm-engine-gfx: 300000000 ns\n";

	READ(before, before);
	assert_near(percent(READ(after, after), "gfx"), 30, ROUNDING);
}

static void a_new_client_has_no_load_and_spoils_the_sum(void **state)
{
	const char *idle = "drm-client-id: 7\ndrm-engine-gfx: 0 ns\n";
	struct usage sum;

	READ(idle);
	sum = READ(idle, "drm-client-id: 8\ndrm-engine-gfx: 900000000 ns\n");
	assert_false(sum.valid);
	assert_near(percent(sum, "gfx"), 0, 0);
}

static void the_larger_value_holds_until_the_driver_catches_up(void **state)
{
	struct usage sum;

	READ("drm-client-id: 7\ndrm-engine-gfx: 500000000 ns\n");
	sum = READ("drm-client-id: 7\ndrm-engine-gfx: 400000000 ns\n");
	assert_true(sum.stepped_back);
	assert_near(percent(sum, "gfx"), 0, 0);
	assert_near(percent(READ("drm-client-id: 7\ndrm-engine-gfx: 600000000 ns\n"), "gfx"), 10,
		    ROUNDING);
}

/* Returns -1 if the text gives no memory. */
static int64_t memory_in(const char *text)
{
	READ(text);
	return clients.list[0].after.has_memory ? (int64_t)clients.list[0].after.bytes : -1;
}

static void memory_is_what_is_resident_in_all_regions(void **state)
{
	/* amdgpu gives the older key beside the newer ones. */
	assert_int_equal(memory_in("drm-client-id: 7\ndrm-total-vram:\t9 MiB\n"
				   "drm-shared-vram:\t1 MiB\ndrm-resident-vram:\t3 MiB\n"
				   "drm-resident-gtt:\t5 KiB\ndrm-resident-cpu:\t7\n"
				   "drm-memory-vram:\t3072 KiB\n"), (3 << 20) + (5 << 10) + 7);
	assert_int_equal(memory_in("drm-client-id: 7\ndrm-memory-vram:\t73400320 KiB\n"
				   "drm-memory-gtt: \t0 KiB\n"), 70LL << 30);
	assert_int_equal(memory_in("drm-client-id: 7\ndrm-total-memory:\t12 MiB\n"
				   "drm-total-cycles-rcs: 7000\n"), 12 << 20);
	assert_int_equal(memory_in("drm-client-id: 7\ndrm-resident-memory:\t0\n"), 0);
	assert_int_equal(memory_in("drm-client-id: 7\ndrm-total-cycles-rcs: 7000\n"
				   "drm-resident-vram: 3 pages\ndrm-resident-gtt:\n"), -1);
}

static const char *const engines[] = { "render", "copy", "video", "video-enhance", "enc_1" };

static const char *any_space(void)
{
	static const char *const spaces[] = { "", " ", "\t", " \t " };

	return spaces[below(COUNT(spaces))];
}

/* Adds work to @ns and to @truth, and returns the client's file, in any order and spacing. */
static char *work(int id, uint64_t *ns, double *truth)
{
	char *text = format_text("drm-client-id:%s%d\n", any_space(), id);
	size_t first = below(COUNT(engines));

	for (size_t i = 0; i < COUNT(engines); i++) {
		size_t engine = (first + i) % COUNT(engines);
		unsigned int busy = below(NSEC_PER_SEC);

		ns[engine] += busy;
		truth[engine] += busy / 1e7;
		set_text(&text, format_text("%sdrm-engine-%s:%s%ju ns\ndrm-maxfreq-%s: 9 Hz\n",
					    text, engines[engine], any_space(),
					    (uintmax_t)ns[engine], engines[engine]));
	}
	return text;
}

static void random_work_adds_up(void **state)
{
	/* The second client's times are too large for a double, and the third's for a sign. */
	uint64_t ns[3][COUNT(engines)] = { { 0 }, { 1ULL << 60 }, { 1ULL << 63 } };

	for (int round = 0; round < ROUNDS; round++) {
		double truth[COUNT(engines)] = {};
		char *texts[COUNT(ns) + 1] = {};
		struct usage sum;

		for (size_t id = 0; id < COUNT(ns); id++)
			texts[id] = work(id, ns[id], truth);
		sum = read_files((const char **)texts);
		assert_int_equal(sum.valid, round > 0);
		assert_false(sum.stepped_back);
		for (size_t i = 0; round && i < COUNT(engines); i++)
			assert_near(percent(sum, engines[i]), truth[i], ROUNDING);
		for (size_t id = 0; id < COUNT(ns); id++)
			free(texts[id]);
	}
}

static void random_junk_leaves_the_good_lines_alone(void **state)
{
	static const char *const pieces[] = {
		"drm-engine-", "drm-engine-capacity-", "drm-cycles-", "drm-total-cycles-", ":",
		": ", "\n", "-1", "99999999999999999999999", " ns", "%s", "\xff",
		"a-name-that-is-longer-than-any-that-a-driver-has",
	};

	for (int round = 0; round < ROUNDS; round++) {
		char *junk = format_text("drm-client-id: 7\ndrm-engine-gfx: 200000000 ns\n");

		for (int left = below(24); left; left--)
			set_text(&junk, format_text("%s%s", junk, pieces[below(COUNT(pieces))]));
		READ("drm-client-id: 7\ndrm-engine-gfx: 0 ns\n");
		assert_near(percent(READ(junk), "gfx"), 20, ROUNDING);
		free(junk);
		fdinfo_free(&clients);
	}
}

#define TEST(function)	cmocka_unit_test_teardown(function, forget_clients)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_capacity_is_no_engine),
		TEST(cycles_are_a_share_of_the_total_cycles),
		TEST(descriptors_with_one_id_count_once),
		TEST(a_new_client_has_no_load_and_spoils_the_sum),
		TEST(the_larger_value_holds_until_the_driver_catches_up),
		TEST(memory_is_what_is_resident_in_all_regions),
		TEST(random_work_adds_up),
		TEST(random_junk_leaves_the_good_lines_alone),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
