// SPDX-License-Identifier: GPL-2.0
/* The register window: either trapped, with every access judged, or mirrored in memory. */

#include <linux/io.h>
#include <linux/stop_machine.h>

#include "model.h"
#include "model_io.h"

#define RK3588_GPU_ADDRESS		0xfb000000

#define GPU_ID				0x000
#define L2_FEATURES			0x004
#define MEM_FEATURES			0x010
#define JS_PRESENT			0x01c
#define GPU_STATUS			0x034
#define SHADER_PRESENT_LO		0x100
#define SHADER_PRESENT_HI		0x104
#define JS_STATUS(slot)			(0x1824 + 0x80 * (slot))

#define GPU_STATUS_ACTIVE		BIT(0)
#define GPU_STATUS_PROTECTED_MODE	BIT(7)
#define JS_STATUS_ACTIVE		0x08

static void __iomem *ram;

/* Returns false for a register that a bystander has no business with. */
static bool read_plain(u32 offset, u32 *value)
{
	const struct traits *traits = &gpu.traits;

	switch (offset) {
	case GPU_ID:
		*value = traits->gpu_id;
		return true;
	case L2_FEATURES:
		*value = traits->l2_features;
		return true;
	case MEM_FEATURES:
		*value = traits->mem_features;
		return true;
	case JS_PRESENT:
		*value = traits->js_present;
		return !gpu_is_csf();
	case GPU_STATUS:
		*value = (traits->unused_bits_set ? GPU_STATUS_ACTIVE : 0) |
			 (gpu.protected_mode ? GPU_STATUS_PROTECTED_MODE : 0);
		return true;
	case SHADER_PRESENT_LO:
		*value = lower_32_bits(traits->shader_present);
		return true;
	case SHADER_PRESENT_HI:
		*value = upper_32_bits(traits->shader_present);
		return true;
	}

	for (int slot = 0; slot < NR_JOB_SLOTS; slot++) {
		if (offset == JS_STATUS(slot)) {
			bool busy = gpu_slot_is_active(slot);

			*value = busy ? JS_STATUS_ACTIVE : traits->idle_status;
			return !gpu_is_csf() && traits->js_present & BIT(slot);
		}
	}
	return false;
}

/* Where the block lies after architecture 13 is unknown. */
static bool is_ipa(u32 offset)
{
	return gpu_is_csf() && gpu_arch() <= 13 && offset - IPA_START < IPA_SIZE;
}

static void begin_access(u32 offset)
{
	violation(!gpu.powered, "external abort: access at %#x while the GPU is off", offset);
	violation(gpu.under_kbase, "access at %#x to a GPU that kbase owns", offset);
	if (gpu.accesses_until_reset && !--gpu.accesses_until_reset)
		ipa_reset();
}

static u32 trap_read(struct model_window *window, u32 offset)
{
	unsigned long flags = gpu_lock();
	u32 value = 0;

	begin_access(offset);
	gpu.truth.reads++;
	if (is_ipa(offset))
		value = ipa_read(offset - IPA_START);
	else
		violation(!read_plain(offset, &value), "read at %#x", offset);
	gpu_unlock(flags);
	return READ_ONCE(gpu.traits.unreachable) ? U32_MAX : value;
}

static void trap_write(struct model_window *window, u32 offset, u32 value)
{
	unsigned long flags = gpu_lock();

	begin_access(offset);
	gpu.truth.writes++;
	if (!violation(!is_ipa(offset), "%#x written at %#x", value, offset))
		ipa_write(offset - IPA_START, value);
	gpu_unlock(flags);
}

static struct model_window window = {
	.start = RK3588_GPU_ADDRESS,
	.read = trap_read,
	.write = trap_write,
};

int registers_add(struct resource *resource)
{
	size_t size = gpu.traits.window_size;

	if (!gpu.traits.in_ram) {
		window.size = size;
		model_window_add(&window);
		*resource = (struct resource)DEFINE_RES_MEM(window.start, size);
		return 0;
	}

	if (size > MODEL_RAM_SIZE || size < IPA_START + IPA_SIZE)
		return -EINVAL;
	ram = ioremap(MODEL_RAM_BASE, size);
	*resource = (struct resource)DEFINE_RES_MEM(MODEL_RAM_BASE, size);
	return ram ? 0 : -ENOMEM;
}

void registers_remove(void)
{
	if (ram)
		iounmap(ram);
	else
		model_window_remove(&window);
	ram = NULL;
}

/* Under the lock, after a change to what a register outside IPA_CONTROL says. */
void registers_mirror(void)
{
	u32 value;

	for (u32 offset = 0; ram && offset <= JS_STATUS(NR_JOB_SLOTS - 1); offset += 4) {
		if (read_plain(offset, &value))
			writel(gpu.powered ? value : U32_MAX, ram + offset);
	}
}

/* Under the lock, after the power came or went. */
void registers_mirror_power(void)
{
	if (!ram)
		return;

	registers_mirror();
	memset_io(ram + IPA_START, gpu.powered ? 0 : 0xff, IPA_SIZE);
	if (gpu.powered)
		ipa_show_values(ram + IPA_START);
}

static int run_job_alone(void *unused)
{
	unsigned long flags = gpu_lock();

	ipa_take_selects(ram + IPA_START);
	gpu_start_job();
	while (gpu_has_job()) {
		gpu_unlock(flags);
		flags = gpu_lock();
	}
	ipa_sample();
	ipa_show_values(ram + IPA_START);
	gpu_unlock(flags);
	return 0;
}

/*
 * Memory cannot answer a command. With every CPU held for as long as the job
 * takes, a reader finds what a sample would give it: all values of one moment.
 */
int registers_run_job_in_ram(void)
{
	return stop_machine(run_job_alone, NULL, NULL);
}
