/* SPDX-License-Identifier: GPL-2.0 */
/* Which of a process's swaps, such as calls of eglSwapBuffers(), are frames. */
#ifndef SWAPPERS_H
#define SWAPPERS_H

#include "system/swaps.h"

/* No function of an interface calls another of the same. */
enum swap_interface {
	INTERFACE_EGL,
	INTERFACE_GLX,
	INTERFACE_VULKAN_LOADER,
	INTERFACE_VULKAN_LAYER,
	NR_INTERFACES
};

/**
 * struct swapper - what a process has shown since its last exec; all zero to begin with
 * @has_swapped: it has passed a probe
 * @interface: the one by which its frames are counted
 * @probes: for each function, the first probe that it passed, or 0
 * @others: the swaps through each other interface since its last frame
 */
struct swapper {
	bool has_swapped;
	enum swap_interface interface;
	uint32_t probes[NR_SWAPS];
	uint8_t others[NR_INTERFACES];
};

enum swap_meaning {
	SWAP_IS_FRAME,
	SWAP_IS_PASSED_ON,
	/* The process has changed its interface, and the last few swaps were frames too. */
	SWAP_IS_FRAME_AFTER_GAP,
};

enum swap_meaning judge_swap(struct swapper *swapper, enum swap swap, uint32_t probe);

#endif
