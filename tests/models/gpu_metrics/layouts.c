// SPDX-License-Identifier: GPL-2.0
/*
 * Prints a line of JSON for each version of gpu_metrics: the table as the driver starts it, and
 * the offset, width and number of values of its fields. scripts/amd-tables builds this on the
 * host, with the macros of smu_v13_0_6_ppt.h and smu_cmn.h.
 */

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;

#include "kgd_pp_interface.h"

DECLARE_SMU_METRICS_CLASS(self_described, SMU_13_0_6_METRICS_FIELDS);

#define PLACE(name, first, count)							\
	printf(", \"%s\": [%td, %zu, %zu]", name, (char *)&(first) - (char *)&table,	\
	       sizeof(first), (size_t)(count))
#define FIELD(name)	PLACE(#name, table.name, 1)
#define LINKS(name)	PLACE(#name, table.name[0], NUM_XGMI_LINKS)

/* The self-described table's list gives every field with its id, unit and type. */
#define LISTED_FIELD(id, unit, type, name)		((void)(id), (void)(unit), FIELD(name))
#define LISTED_ARRAY(id, unit, type, name, count)					\
	((void)(id), (void)(unit), PLACE(#name, table.name[0], count))

/* Those of partition N are called xcpN.NAME. */
#define PER_PARTITION(name)								\
	for (int xcp = 0; xcp < NUM_XCP; xcp++) {					\
		char key[64];								\
											\
		snprintf(key, sizeof(key), "xcp%d.%s", xcp, #name);			\
		PLACE(key, table.xcp_stats[xcp].name[0], MAX_XCC);			\
	}

#define FIELDS_1_3									\
	(FIELD(temperature_hotspot), FIELD(temperature_mem), FIELD(current_uclk),	\
	 FIELD(average_gfx_activity), FIELD(average_umc_activity),			\
	 FIELD(energy_accumulator), FIELD(system_clock_counter),			\
	 FIELD(gfx_activity_acc), FIELD(mem_activity_acc), FIELD(firmware_timestamp))
#define FIELDS_1_4									\
	(FIELDS_1_3, FIELD(curr_socket_power), LINKS(xgmi_read_data_acc),		\
	 LINKS(xgmi_write_data_acc), FIELD(pcie_replay_count_acc))
#define FIELDS_1_6									\
	(FIELDS_1_4, FIELD(accumulation_counter), FIELD(num_partition),			\
	 FIELD(prochot_residency_acc), FIELD(ppt_residency_acc),			\
	 FIELD(socket_thm_residency_acc), FIELD(vr_thm_residency_acc),			\
	 FIELD(hbm_thm_residency_acc))

#define DESCRIBE(major, minor, fields)							\
	do {										\
		struct gpu_metrics_v##major##_##minor table;				\
											\
		smu_cmn_init_soft_gpu_metrics(&table, major, minor);			\
		begin(#major "." #minor, &table, sizeof(table));			\
		FIELD(common_header.content_revision);					\
		fields;									\
		puts("}");								\
	} while (0)

static void begin(const char *version, const void *table, size_t size)
{
	printf("{\"version\": \"%s\", \"blank\": \"", version);
	for (size_t i = 0; i < size; i++)
		printf("%02x", ((const u8 *)table)[i]);
	putchar('"');
}

static void describe_1_9(const char *version)
{
	struct self_described table;

	self_described_init(&table, 1, 9);
	begin(version, &table, sizeof(table));
	SMU_13_0_6_METRICS_FIELDS(LISTED_FIELD, LISTED_ARRAY);
	puts("}");
}

int main(void)
{
#ifdef NARROW
	describe_1_9("1.9 narrow");
#else
	DESCRIBE(1, 3, FIELDS_1_3; FIELD(average_socket_power));
	DESCRIBE(1, 4, FIELDS_1_4);
	DESCRIBE(1, 5, FIELDS_1_4);
	DESCRIBE(1, 6, FIELDS_1_6; PER_PARTITION(gfx_busy_acc));
	DESCRIBE(1, 7, FIELDS_1_6; FIELD(mem_max_bandwidth); PER_PARTITION(gfx_busy_acc));
	DESCRIBE(1, 8, FIELDS_1_6; FIELD(mem_max_bandwidth); PER_PARTITION(gfx_busy_acc)
		 PER_PARTITION(gfx_below_host_limit_ppt_acc)
		 PER_PARTITION(gfx_below_host_limit_thm_acc)
		 PER_PARTITION(gfx_below_host_limit_total_acc));
	describe_1_9("1.9");
	DESCRIBE(3, 0, FIELD(average_gfx_activity); FIELD(system_clock_counter));
#endif
	return 0;
}
