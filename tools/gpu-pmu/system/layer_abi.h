/* SPDX-License-Identifier: GPL-2.0 */
/* What our layer needs of the interface between the Vulkan loader and a layer. */
#ifndef LAYER_ABI_H
#define LAYER_ABI_H

#include <stdint.h>

#define VK_LAYER_INTERFACE_VERSION	2

#define VK_ERROR_OUT_OF_HOST_MEMORY	(-1)
#define VK_ERROR_INITIALIZATION_FAILED	(-3)
#define VK_ERROR_DEVICE_LOST		(-4)

#define VK_LOADER_INSTANCE_CREATE_INFO	47
#define VK_LOADER_DEVICE_CREATE_INFO	48
#define VK_LAYER_LINK_INFO		0

typedef void *(vk_look_up)(void *handle, const char *name);
typedef int vk_create_instance(void *info, const void *allocator, void **instance);
typedef int vk_create_device(void *gpu, void *info, const void *allocator, void **device);
typedef void vk_destroy(void *handle, const void *allocator);
typedef int vk_present(void *queue, const void *info);

/* VkLayerDeviceLink. VkLayerInstanceLink differs only in the last member. */
struct vk_layer_link {
	const struct vk_layer_link *next;
	vk_look_up *look_up_in_instance;
	vk_look_up *look_up_in_device;
};

/* VkLayerInstanceCreateInfo and VkLayerDeviceCreateInfo. All structures have the first two. */
struct vk_loader_info {
	int type;
	struct vk_loader_info *next;
	int function;
	const struct vk_layer_link *link;
};

/* VkNegotiateLayerInterface */
struct vk_negotiation {
	int type;
	void *next;
	uint32_t version;
	vk_look_up *look_up_in_instance;
	vk_look_up *look_up_in_device;
	vk_look_up *look_up_in_physical_device;
};

#endif
