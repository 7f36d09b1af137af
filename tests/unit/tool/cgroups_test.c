// SPDX-License-Identifier: GPL-2.0
/* Containers and pods, from the names that their runtimes give to cgroups. */

#include "support.h"
#include "system/cgroups.h"

/* In a path, C is the container's ID and O another's. The pod is P, U with _ for -, or S. */
static const struct layout {
	const char *path;
	bool container;
	char pod;
} layouts[] = {
	{ "/", false, 0 },
	{ "/user.slice/user-1000.slice/session-2.scope", false, 0 },
	{ "/docker/C", true, 0 },
	{ "/system.slice/docker-C.scope", true, 0 },
	{ "/system.slice/docker-C.scope/init.scope", true, 0 },
	{ "/docker/O/docker/C", true, 0 },
	{ "/machine.slice/libpod-C.scope/container", true, 0 },
	{ "/machine.slice/libpod-conmon-O.scope", false, 0 },
	{ "/machine.slice/machine-libpod_pod_O.slice/libpod-C.scope", true, 'O' },
	{ "/libpod_parent/libpod-C", true, 0 },
	{ "/libpod_parent/O/libpod-C", true, 'O' },
	{ "/kubepods/burstable/podP", false, 'P' },
	{ "/kubepods/burstable/podP/C", true, 'P' },
	{ "/kubepods/besteffort/podS/crio-C", true, 'S' },
	{ "/kubepods.slice/kubepods-podU.slice/cri-containerd-C.scope", true, 'P' },
	{ "/kubepods.slice/kubepods-podU.slice/crio-conmon-O.scope", false, 'P' },
	{ "/system.slice/containerd.service/kubepods-burstable-podU.slice:cri-containerd:C",
	  true, 'P' },
	/* A cluster that runs in a container. */
	{ "/docker/O/kubepods/podP", false, 'P' },
	{ "/docker/O/kubepods/podP/C", true, 'P' },
	/* One digit too many makes no ID. */
	{ "/docker/C0", false, 0 },
	{ "/kubepods/podP0", false, 0 },
};

static char ids[128][CONTAINER_ID_LENGTH + 1];

static void draw_digits(char *text, int count)
{
	while (count--)
		*text++ = "0123456789abcdef"[below(16)];
}

static void draw_ids(void)
{
	draw_digits(ids['C'], 64);
	draw_digits(ids['O'], 64);
	draw_digits(ids['S'], 32);
	draw_digits(ids['P'], 36);
	memcpy(ids['U'], ids['P'], sizeof(ids['U']));
	for (int dash = 8; dash <= 23; dash += 5) {
		ids['P'][dash] = '-';
		ids['U'][dash] = '_';
	}
}

static char *fill_in(const char *layout)
{
	char *path = format_text("%s", "");

	for (; *layout; layout++) {
		const char *id = ids[(int)*layout];

		if (*id)
			set_text(&path, format_text("%s%s", path, id));
		else
			set_text(&path, format_text("%s%c", path, *layout));
	}
	return path;
}

static void each_runtime_with_random_ids(void **state)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		const struct layout *layout = &layouts[round % COUNT(layouts)];
		struct container found;
		char *path;

		draw_ids();
		path = fill_in(layout->path);
		found = cgroup_container(path);
		if (strcmp(found.id, layout->container ? ids['C'] : "") ||
		    strcmp(found.pod, ids[(int)layout->pod]))
			fail_msg("%s gave container '%s' and pod '%s'", path, found.id, found.pod);
		free(path);
	}
}

/* The sanitizer sees any read beyond either end of the path. */
static void any_part_of_a_path_gives_whole_ids_or_none(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct container found;
		char *path, *part;

		draw_ids();
		path = fill_in(layouts[below(COUNT(layouts))].path);
		part = strndup(path + below(strlen(path)), below(200));
		found = cgroup_container(part);
		assert_true(!*found.id || (strlen(found.id) == 64 && strstr(part, found.id)));
		assert_in_set(strlen(found.pod), ((uintmax_t[]){ 0, 32, 36, 64 }), 4);
		free(part);
		free(path);
	}
}

static void an_unknown_path_has_no_container(void **state)
{
	struct container found = cgroup_container(NULL);

	assert_string_equal(found.id, "");
	assert_string_equal(found.pod, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtime_with_random_ids),
		cmocka_unit_test(any_part_of_a_path_gives_whole_ids_or_none),
		cmocka_unit_test(an_unknown_path_has_no_container),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
