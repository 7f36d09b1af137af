/* SPDX-License-Identifier: GPL-2.0 */
/* The part of NVML that we use. NVIDIA's header is not free, so a test compares the two. */
#ifndef NVML_ABI_H
#define NVML_ABI_H

#define NVML_SUCCESS				0
#define NVML_ERROR_NOT_SUPPORTED		3
#define NVML_ERROR_NOT_FOUND			6
#define NVML_ERROR_INSUFFICIENT_SIZE		7
#define NVML_ERROR_TIMEOUT			10
#define NVML_ERROR_FUNCTION_NOT_FOUND		13
#define NVML_ERROR_LIB_RM_VERSION_MISMATCH	18
#define NVML_ERROR_IN_USE			19

#define NVML_CLOCK_GRAPHICS			0
#define NVML_CLOCK_MEM				2
#define NVML_DEVICE_MIG_ENABLE			1
#define NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE	80
#define NVML_DEVICE_NAME_V2_BUFFER_SIZE		96
#define NVML_EVENT_TYPE_XID			8
#define NVML_GPU_UTILIZATION_SAMPLES		1
#define NVML_MEMORY_V2				0x2000028
#define NVML_TEMPERATURE_GPU			0
#define NVML_VALUE_TYPE_UNSIGNED_INT		1
#define NVML_VALUE_TYPE_UNSIGNED_LONG		2
#define NVML_VALUE_TYPE_UNSIGNED_LONG_LONG	3
#define NVML_VALUE_TYPE_SIGNED_LONG_LONG	4
#define NVML_VALUE_TYPE_SIGNED_INT		5

#define NVML_FI_DEV_ECC_SBE_VOL_TOTAL		3
#define NVML_FI_DEV_ECC_DBE_VOL_TOTAL		4
#define NVML_FI_DEV_PERF_POLICY_POWER		74
#define NVML_FI_DEV_PERF_POLICY_THERMAL		75
#define NVML_FI_DEV_MEMORY_TEMP			82
#define NVML_FI_DEV_PCIE_REPLAY_COUNTER		94
#define NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_TX	140
#define NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_RX	141
#define NVML_FI_DEV_REMAPPED_COR		142
#define NVML_FI_DEV_REMAPPED_UNC		143
#define NVML_FI_DEV_REMAPPED_FAILURE		145

#define NVML_GPM_METRICS_GET_VERSION		1
#define NVML_GPM_SUPPORT_VERSION		1
#define NVML_GPM_METRIC_GRAPHICS_UTIL		1
#define NVML_GPM_METRIC_SM_UTIL			2
#define NVML_GPM_METRIC_ANY_TENSOR_UTIL		5
#define NVML_GPM_METRIC_DRAM_BW_UTIL		10
#define NVML_GPM_METRIC_PCIE_TX_PER_SEC		20
#define NVML_GPM_METRIC_PCIE_RX_PER_SEC		21
#define NVML_GPM_METRIC_NVDEC_0_UTIL		30
#define NVML_GPM_METRIC_NVDEC_7_UTIL		37
#define NVML_GPM_METRIC_NVJPG_0_UTIL		40
#define NVML_GPM_METRIC_NVJPG_7_UTIL		47
#define NVML_GPM_METRIC_NVOFA_0_UTIL		50
#define NVML_GPM_METRIC_NVOFA_1_UTIL		51
#define NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC	60
#define NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC	61
#define NVML_GPM_METRIC_NVENC_0_UTIL		166
#define NVML_GPM_METRIC_NVENC_3_UTIL		169
#define NVML_GPM_METRIC_MAX			333

struct nvml_device;
struct nvml_event_set;
struct nvml_gpm_sample;

struct nvml_gpm_support {
	unsigned int version;
	unsigned int supported;
};

struct nvml_gpm_metric {
	unsigned int id;
	int status;
	double value;
	char *names[3];
};

struct nvml_gpm_query {
	unsigned int version;
	unsigned int count;
	struct nvml_gpm_sample *from;
	struct nvml_gpm_sample *to;
	struct nvml_gpm_metric metrics[NVML_GPM_METRIC_MAX];
};

struct nvml_sample {
	unsigned long long time_us;
	union {
		unsigned int percent;
		double widest;
	};
};

struct nvml_field {
	unsigned int id;
	unsigned int scope;
	long long time_us;
	long long latency_us;
	int type;
	int status;
	union {
		int as_int;
		unsigned int as_unsigned;
		unsigned long as_unsigned_long;
		unsigned long long as_unsigned_long_long;
		long long as_long_long;
	};
};

struct nvml_utilization {
	unsigned int gpu;
	unsigned int memory;
};

struct nvml_memory {
	unsigned long long total;
	unsigned long long free;
	unsigned long long used;
};

struct nvml_memory_v2 {
	unsigned int version;
	unsigned long long total;
	unsigned long long reserved;
	unsigned long long free;
	unsigned long long used;
};

struct nvml_event {
	struct nvml_device *device;
	unsigned long long type;
	unsigned long long data;
	unsigned int gpu_instance;
	unsigned int compute_instance;
};

struct nvml_process {
	unsigned int pid;
	unsigned long long bytes;
	unsigned int gpu_instance;
	unsigned int compute_instance;
};

struct nvml_process_load {
	unsigned int pid;
	unsigned long long time_us;
	unsigned int render;
	unsigned int memory;
	unsigned int encoder;
	unsigned int decoder;
};

/* The table in nvml.c has their names in the library. Each int is a status. */
struct nvml_functions {
	const char *(*error_text)(int status);
	int (*init)(void);
	int (*shutdown)(void);
	int (*driver_version)(char *version, unsigned int size);
	int (*find_device)(const char *pci_address, struct nvml_device **device);
	int (*name)(struct nvml_device *device, char *name, unsigned int size);
	int (*uuid)(struct nvml_device *device, char *uuid, unsigned int size);
	int (*clock)(struct nvml_device *device, int domain, unsigned int *mhz);
	int (*max_clock)(struct nvml_device *device, int domain, unsigned int *mhz);
	int (*temperature)(struct nvml_device *device, int sensor, unsigned int *celsius);
	int (*power)(struct nvml_device *device, unsigned int *milliwatts);
	int (*energy)(struct nvml_device *device, unsigned long long *millijoules);
	int (*fields)(struct nvml_device *device, int count, struct nvml_field *fields);
	int (*memory)(struct nvml_device *device, struct nvml_memory *memory);
	int (*memory_v2)(struct nvml_device *device, struct nvml_memory_v2 *memory);
	int (*bus_width)(struct nvml_device *device, unsigned int *bits);
	int (*utilization)(struct nvml_device *device, struct nvml_utilization *utilization);
	int (*encoder_use)(struct nvml_device *device, unsigned int *percent,
			   unsigned int *period_us);
	int (*decoder_use)(struct nvml_device *device, unsigned int *percent,
			   unsigned int *period_us);
	int (*samples)(struct nvml_device *device, int kind, unsigned long long since_us,
		       int *value_type, unsigned int *count, struct nvml_sample *samples);
	int (*compute_processes)(struct nvml_device *device, unsigned int *count,
				 struct nvml_process *processes);
	int (*graphics_processes)(struct nvml_device *device, unsigned int *count,
				  struct nvml_process *processes);
	int (*process_loads)(struct nvml_device *device, struct nvml_process_load *loads,
			     unsigned int *count, unsigned long long since_us);
	int (*events_create)(struct nvml_event_set **set);
	int (*events_register)(struct nvml_device *device, unsigned long long types,
			       struct nvml_event_set *set);
	int (*events_wait)(struct nvml_event_set *set, struct nvml_event *event, unsigned int ms);
	int (*events_free)(struct nvml_event_set *set);
	int (*mig_mode)(struct nvml_device *device, unsigned int *current, unsigned int *pending);
	int (*mig_slots)(struct nvml_device *device, unsigned int *count);
	int (*mig_device)(struct nvml_device *device, unsigned int slot, struct nvml_device **mig);
	int (*mig_instance)(struct nvml_device *mig, unsigned int *instance);
	int (*gpm_support)(struct nvml_device *device, struct nvml_gpm_support *support);
	int (*gpm_allocate)(struct nvml_gpm_sample **sample);
	int (*gpm_free)(struct nvml_gpm_sample *sample);
	int (*gpm_sample)(struct nvml_device *device, struct nvml_gpm_sample *sample);
	int (*gpm_mig_sample)(struct nvml_device *device, unsigned int instance,
			      struct nvml_gpm_sample *sample);
	int (*gpm_metrics)(struct nvml_gpm_query *query);
};

#endif
