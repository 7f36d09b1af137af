// SPDX-License-Identifier: GPL-2.0
/*
 * libgpu-pmu-frames.so, a Vulkan layer. Programs ask the driver for its vkQueuePresentKHR(), so
 * their frames pass no exported function until this layer adds one. It runs inside the user's
 * program: it changes no call, holds no descriptor, never waits, and needs only libc.
 */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "system/layer.h"
#include "system/layer_abi.h"

#define EXPORTED	__attribute((visibility("default")))

/**
 * struct successor - the layer or driver below us, for one instance or device
 * @next: the next in the list
 * @key: what key_of() gives for the object, and for its physical devices or queues
 * @handle: the object
 * @look_up: the successor's vkGetInstanceProcAddr() or vkGetDeviceProcAddr()
 * @destroy: its vkDestroyInstance() or vkDestroyDevice()
 * @present: its vkQueuePresentKHR(), if this is a device that can present
 */
struct successor {
	struct successor *next;
	const void *key;
	void *handle;
	vk_look_up *look_up;
	vk_destroy *destroy;
	vk_present *present;
};

/* Protects the list, from any thread of the program. Nothing is called while it is held. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct successor *successors;

static unsigned long long pipe_inode;
static char pipe_path[64];

/* The loader starts each object with a pointer that it shares with the objects made from it. */
static const void *key_of(void *handle)
{
	return *(void **)handle;
}

/* The program may not destroy an object while it uses it, so the entry outlasts the call. */
static struct successor *find_successor(void *handle, bool remove)
{
	struct successor **link = &successors, *found;

	pthread_mutex_lock(&list_lock);
	while (*link && (*link)->key != key_of(handle))
		link = &(*link)->next;
	found = *link;
	if (found && remove)
		*link = found->next;
	pthread_mutex_unlock(&list_lock);
	return found;
}

static void add_successor(struct successor *successor, void *handle)
{
	successor->key = key_of(handle);
	successor->handle = handle;
	pthread_mutex_lock(&list_lock);
	successor->next = successors;
	successors = successor;
	pthread_mutex_unlock(&list_lock);
}

/* Returns the successor's link, and leaves the one after that for the successor to find. */
static const struct vk_layer_link *take_link(struct vk_loader_info *info, int type)
{
	const struct vk_layer_link *link;

	while (info && (info->type != type || info->function != VK_LAYER_LINK_INFO))
		info = info->next;
	if (!info)
		return NULL;
	link = info->link;
	info->link = link->next;
	return link;
}

static int create_instance(void *info, const void *allocator, void **instance)
{
	const struct vk_layer_link *link = take_link(info, VK_LOADER_INSTANCE_CREATE_INFO);
	struct successor *successor;
	vk_create_instance *create;
	int result;

	if (!link)
		return VK_ERROR_INITIALIZATION_FAILED;
	successor = calloc(1, sizeof(*successor));
	if (!successor)
		return VK_ERROR_OUT_OF_HOST_MEMORY;

	successor->look_up = link->look_up_in_instance;
	create = successor->look_up(NULL, "vkCreateInstance");
	result = create(info, allocator, instance);
	if (result) {
		free(successor);
		return result;
	}
	successor->destroy = successor->look_up(*instance, "vkDestroyInstance");
	add_successor(successor, *instance);
	return 0;
}

static int create_device(void *gpu, void *info, const void *allocator, void **device)
{
	const struct vk_layer_link *link = take_link(info, VK_LOADER_DEVICE_CREATE_INFO);
	struct successor *instance = find_successor(gpu, false), *successor;
	vk_create_device *create;
	int result;

	if (!link || !instance)
		return VK_ERROR_INITIALIZATION_FAILED;
	successor = calloc(1, sizeof(*successor));
	if (!successor)
		return VK_ERROR_OUT_OF_HOST_MEMORY;

	successor->look_up = link->look_up_in_device;
	create = link->look_up_in_instance(instance->handle, "vkCreateDevice");
	result = create(gpu, info, allocator, device);
	if (result) {
		free(successor);
		return result;
	}
	successor->destroy = successor->look_up(*device, "vkDestroyDevice");
	successor->present = successor->look_up(*device, "vkQueuePresentKHR");
	add_successor(successor, *device);
	return 0;
}

static void destroy(void *handle, const void *allocator)
{
	struct successor *successor = handle ? find_successor(handle, true) : NULL;

	if (successor)
		successor->destroy(handle, allocator);
	free(successor);
}

static __attribute((constructor)) void find_pipe(void)
{
	char *value = secure_getenv(LAYER_PIPE_VARIABLE), *end;

	if (!value)
		return;
	pipe_inode = strtoull(value, &end, 10);
	if (*end == ':' && strlen(end) <= sizeof(pipe_path))
		memcpy(pipe_path, end + 1, strlen(end));
}

/*
 * The program may outlive gpu-pmu, and the path may then lead to another process's file. Opening
 * the pipe for reading too rules out SIGPIPE.
 */
static void write_note(void)
{
	struct layer_note note = { .pid = getpid(), .tid = gettid() };
	struct timespec now;
	struct stat status;
	int fd;

	clock_gettime(CLOCK_MONOTONIC, &now);
	note.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	if (stat(pipe_path, &status) || !S_ISFIFO(status.st_mode) || status.st_ino != pipe_inode)
		return;
	fd = open(pipe_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return;
	(void)!write(fd, &note, sizeof(note));
	close(fd);
}

EXPORTED int gpu_pmu_layer_present(void *queue, const void *info)
{
	struct successor *device = find_successor(queue, false);
	int error = errno;

	if (*pipe_path)
		write_note();
	errno = error;
	return device ? device->present(queue, info) : VK_ERROR_DEVICE_LOST;
}

static void *look_up_in_device(void *device, const char *name)
{
	struct successor *successor = device ? find_successor(device, false) : NULL;

	if (!strcmp(name, "vkGetDeviceProcAddr"))
		return look_up_in_device;
	if (!strcmp(name, "vkDestroyDevice"))
		return destroy;
	if (!successor)
		return NULL;
	if (!strcmp(name, "vkQueuePresentKHR") && successor->present)
		return gpu_pmu_layer_present;
	return successor->look_up(device, name);
}

static void *look_up_in_instance(void *instance, const char *name)
{
	struct successor *successor;

	if (!strcmp(name, "vkGetInstanceProcAddr"))
		return look_up_in_instance;
	if (!strcmp(name, "vkGetDeviceProcAddr"))
		return look_up_in_device;
	if (!strcmp(name, "vkCreateInstance"))
		return create_instance;
	if (!strcmp(name, "vkCreateDevice"))
		return create_device;
	if (!strcmp(name, "vkDestroyInstance") || !strcmp(name, "vkDestroyDevice"))
		return destroy;
	successor = instance ? find_successor(instance, false) : NULL;
	return successor ? successor->look_up(instance, name) : NULL;
}

EXPORTED int vkNegotiateLoaderLayerInterfaceVersion(struct vk_negotiation *negotiation)
{
	if (negotiation->version < VK_LAYER_INTERFACE_VERSION)
		return VK_ERROR_INITIALIZATION_FAILED;
	negotiation->version = VK_LAYER_INTERFACE_VERSION;
	negotiation->look_up_in_instance = look_up_in_instance;
	negotiation->look_up_in_device = look_up_in_device;
	negotiation->look_up_in_physical_device = NULL;
	return 0;
}
