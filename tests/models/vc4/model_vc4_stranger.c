// SPDX-License-Identifier: GPL-2.0
/*
 * vc4's tracepoints in a module that drives no device. Any write to
 * /sys/kernel/debug/model_vc4_stranger starts a job on each queue, on no DRM
 * device, that never ends.
 */

#include <linux/debugfs.h>
#include <linux/module.h>

#include "model_command.h"
#include "stranger.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static struct dentry *file;

void stranger_submit_cl_ioctl(struct drm_device *drm, u32 bin_size, u32 shader_size, u32 buffers)
{
	trace_vc4_submit_cl_ioctl(drm, bin_size, shader_size, buffers);
}
EXPORT_SYMBOL_GPL(stranger_submit_cl_ioctl);

void stranger_submit_cl(struct drm_device *drm, bool is_render, u64 seqno, u32 start, u32 end)
{
	trace_vc4_submit_cl(drm, is_render, seqno, start, end);
}
EXPORT_SYMBOL_GPL(stranger_submit_cl);

void stranger_bcl_end_irq(struct drm_device *drm, u64 seqno)
{
	trace_vc4_bcl_end_irq(drm, seqno);
}
EXPORT_SYMBOL_GPL(stranger_bcl_end_irq);

void stranger_rcl_end_irq(struct drm_device *drm, u64 seqno)
{
	trace_vc4_rcl_end_irq(drm, seqno);
}
EXPORT_SYMBOL_GPL(stranger_rcl_end_irq);

static int fire_execute(void *unused, char *text)
{
	trace_vc4_submit_cl(NULL, false, 1, 0, 0);
	trace_vc4_submit_cl(NULL, true, 1, 0, 0);
	return 0;
}

DEFINE_MODEL_COMMAND(fire);

static int __init stranger_init(void)
{
	file = debugfs_create_file(KBUILD_MODNAME, 0200, NULL, NULL, &fire_fops);
	return 0;
}
module_init(stranger_init);

static void __exit stranger_exit(void)
{
	debugfs_remove(file);
}
module_exit(stranger_exit);

MODULE_DESCRIPTION("Tracepoints named as vc4's are, in a module that is not the driver's");
MODULE_LICENSE("GPL");
