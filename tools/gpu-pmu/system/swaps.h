/* SPDX-License-Identifier: GPL-2.0 */
/* Where a library has the functions that end a frame. */
#ifndef SWAPS_H
#define SWAPS_H

#include "base/util.h"

enum swap {
	SWAP_EGL,
	SWAP_EGL_DAMAGE_KHR,
	SWAP_EGL_DAMAGE_EXT,
	SWAP_GLX,
	SWAP_GLX_OML,
	SWAP_VULKAN_LOADER,
	SWAP_VULKAN_LAYER,
	NR_SWAPS
};

bool find_swaps(int fd, uint64_t offsets[NR_SWAPS]);

#endif
