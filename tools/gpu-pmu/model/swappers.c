// SPDX-License-Identifier: GPL-2.0
/*
 * Which of a process's swaps are frames. A frame can pass several probes: an overlay wraps
 * eglSwapBuffers(), OpenGL may run on Vulkan, and containers that share an image give one file
 * two names. The first probe that a process passes is the outermost, and only that one counts.
 */

#include <string.h>

#include "model/swappers.h"

/* OpenGL on Vulkan presents from a thread of its own, which can be this many frames behind. */
#define LONGEST_QUEUE	4

static const enum swap_interface interfaces[NR_SWAPS] = {
	[SWAP_EGL] = INTERFACE_EGL,
	[SWAP_EGL_DAMAGE_KHR] = INTERFACE_EGL,
	[SWAP_EGL_DAMAGE_EXT] = INTERFACE_EGL,
	[SWAP_GLX] = INTERFACE_GLX,
	[SWAP_GLX_OML] = INTERFACE_GLX,
	[SWAP_VULKAN_LOADER] = INTERFACE_VULKAN_LOADER,
	[SWAP_VULKAN_LAYER] = INTERFACE_VULKAN_LAYER,
};

/* @probe is the number of the uprobe that the call has passed, which is never 0. */
enum swap_meaning judge_swap(struct swapper *swapper, enum swap swap, uint32_t probe)
{
	enum swap_interface interface = interfaces[swap];
	bool changes = swapper->has_swapped && interface != swapper->interface;

	if (!swapper->probes[swap])
		swapper->probes[swap] = probe;
	if (probe != swapper->probes[swap])
		return SWAP_IS_PASSED_ON;
	if (changes && ++swapper->others[interface] <= LONGEST_QUEUE)
		return SWAP_IS_PASSED_ON;

	swapper->has_swapped = true;
	swapper->interface = interface;
	memset(swapper->others, 0, sizeof(swapper->others));
	return changes ? SWAP_IS_FRAME_AFTER_GAP : SWAP_IS_FRAME;
}
