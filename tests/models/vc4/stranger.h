/* SPDX-License-Identifier: GPL-2.0 */
/* Each of these fires the tracepoint of that name in model_vc4_stranger. */
#ifndef MODEL_VC4_STRANGER_H
#define MODEL_VC4_STRANGER_H

#include <linux/types.h>

struct drm_device;

void stranger_submit_cl_ioctl(struct drm_device *drm, u32 bin_size, u32 shader_size, u32 buffers);
void stranger_submit_cl(struct drm_device *drm, bool is_render, u64 seqno, u32 start, u32 end);
void stranger_bcl_end_irq(struct drm_device *drm, u64 seqno);
void stranger_rcl_end_irq(struct drm_device *drm, u64 seqno);

#endif
