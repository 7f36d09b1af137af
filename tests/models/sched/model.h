/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of model_sched share. module.c says how the model is used. */
#ifndef MODEL_SCHED_MODEL_H
#define MODEL_SCHED_MODEL_H

#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/gpu_scheduler.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/seq_file.h>

#include "ioctl.h"
#include "truth.h"

#define MAX_RINGS	32
#define SLOT_DOMAIN	0x200

struct ring {
	const char *name;
	/* Of the hardware's fences, where that is not the ring's name. */
	const char *timeline;
	enum engine engine;
};

struct truth {
	/* From just after the scheduled fence signals to just before the hardware's does. */
	struct stopwatch inner[NR_GROUPS];
	/* From just before the scheduler runs a job to just after its finished fence signals. */
	struct stopwatch outer[NR_GROUPS];
	/* Calls of run_job(). */
	u64 runs;
	/* Jobs whose finished fence signalled, and those of them that never ran. */
	u64 finished;
	u64 killed;
	u64 interrupts;
};

/* What a job goes through, in order. Struct truth says where its inner and outer times lie. */
enum moment {
	OUTER_BEGIN,
	INNER_BEGIN,
	INNER_END,
	OUTER_END,
	NR_MOMENTS,
};

struct ledger_entry {
	/* The submitter's process and thread, or 0 for a kernel worker. */
	pid_t pid;
	pid_t tid;
	/* A number that only this job's scheduler has. */
	u64 queue;
	enum engine engine;
	/* CLOCK_MONOTONIC, or 0 for a moment that has not come. */
	u64 submitted;
	u64 moments[NR_MOMENTS];
};

/* Where a GPU is a PCI device. Its vendor is 0 otherwise. */
struct slot {
	unsigned int vendor, device, class;
#ifdef CONFIG_X86
	struct pci_sysdata sysdata;
#else
	char sysdata;
#endif
	struct resource numbers;
	struct pci_bus *bus;
};

/* A device, from when it is added until the module unloads. */
struct gpu {
	struct list_head link;
	/* The line that added it, which the names point into. */
	char **words;
	const char *driver_name;
	int id;
	struct ring rings[MAX_RINGS];
	unsigned int nr_rings;
	unsigned int depth;
	bool per_context;
	bool in_order;
	bool has_ledger;
	bool has_buffers;
	bool has_sync_objects;
	bool no_pm;
	bool no_irq;
	bool no_sched_dev;
	int irq;
	struct slot slot;
	struct device *dev;
	struct drm_driver drm_driver;
	atomic_t schedulers;
	/*
	 * Protects the truth, the ledger, each card's running jobs with their hardware
	 * fences, each queue's free_at and each client's busy time. Any context; taken
	 * under fence locks.
	 */
	raw_spinlock_t lock;
	struct truth truth;
	struct ledger_entry *ledger;
	/* It counts on when the ledger is full. */
	unsigned long nr_entries;
};

/* One binding of the driver to a GPU. It lasts until its last client has gone. */
struct card {
	struct drm_device drm;
	struct gpu *gpu;
	/* Protects the queues, clients' contexts and submission. Process context. */
	struct mutex mutex;
	struct list_head queues;
	struct queue *shared[MAX_RINGS];
	struct list_head running;
	/* Set under both locks. */
	bool unbound;
};

/* A scheduler. */
struct queue {
	struct drm_gpu_scheduler sched;
	struct list_head link;
	struct card *card;
	const struct ring *ring;
	u64 fence_context;
	u64 fence_seqno;
	/* When the last timed job that has started will end. */
	ktime_t free_at;
	/* What the timeout handler is to do, and whether it has. */
	bool resubmit;
	bool timed_out;
	bool stopped;
	/* A copy that dies with the scheduler, so that KASAN sees a pointer kept too long. */
	char name[];
};

struct context {
	struct drm_sched_entity entity;
	struct queue *queue;
};

/* An open file. It lasts until its last job is freed. */
struct client {
	struct kref kref;
	struct work_struct destroy;
	struct card *card;
	u64 id;
	struct task_struct *closer;
	/* Where its jobs' fences go, if the GPU has these. Its file holds them. */
	struct drm_gem_object *buffer;
	struct drm_syncobj *sync_object;
	struct context *contexts[MAX_RINGS];
	struct stopwatch busy[NR_ENGINES];
	unsigned int abandoned[NR_ENGINES];
};

/* card.c */
extern const struct dev_pm_ops card_pm_ops;
int card_bind(struct device *dev, struct gpu *gpu);

/* client.c */
void client_fill_driver(struct drm_driver *driver);
void client_put(struct client *client);
int clients_init(void);
void clients_exit(void);

/* fences.c */
int fences_open(struct client *client, struct drm_file *file);
void fences_publish(struct client *client, struct dma_fence *fence);

/* job.c */
extern const struct drm_sched_backend_ops job_ops;
struct drm_sched_fence *job_submit(struct client *client, const struct model_submit *args);
void jobs_release(struct card *card, const struct ring *ring, unsigned int count);
void jobs_cut_short(struct card *card, const struct queue *queue);
void jobs_drop(struct queue *queue, bool signal);

/* ledger.c */
extern const struct file_operations ledger_fops;
int ledger_create(struct gpu *gpu);
struct ledger_entry *ledger_add(struct gpu *gpu, const struct ledger_entry *entry);

static inline void ledger_stamp(struct ledger_entry *entry, enum moment moment)
{
	if (entry)
		entry->moments[moment] = ktime_get_ns();
}

/* pci.c */
int slot_register_driver(struct pci_driver *driver, const char *name);
struct device *slot_plug(struct gpu *gpu);
void slot_unplug(struct slot *slot);

/* queue.c */
struct queue *queue_create(struct card *card, const struct ring *ring);
void queue_destroy(struct queue *queue);
int queue_fault(struct queue *queue, enum model_fault_kind kind);
enum drm_gpu_sched_stat queue_timed_out(struct drm_sched_job *job);

/* tracepoints.c */
extern const struct file_operations tracepoints_fops;

#endif
