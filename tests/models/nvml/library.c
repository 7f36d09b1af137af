// SPDX-License-Identifier: GPL-2.0
/* Initializing the library, and its handles. */

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "library.h"

#define INIT_NO_ATTACH	0x2

/* Protects the four below, in any thread. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int node = -1;
static unsigned int users;
/* The GPUs that were there at the first init. A later one stays unknown. */
static unsigned int known_gpus;
/* Changes at the last shutdown, which makes every handle invalid. */
static __u16 generation = 1;

static int ask_locked(const char *name, int gpu, bool touches, bool may_wait, struct answer *answer)
{
	struct query *query = &answer->query;

	*answer = (struct answer) {
		.query.gpu = gpu, .query.touches = touches, .query.waited = !may_wait,
	};
	snprintf(query->name, sizeof(query->name), "%s", name);
	if (node < 0)
		return UNINITIALIZED;
	if (ioctl(node, NVIDIA_QUERY, query))
		return UNKNOWN;

	answer->traits = &query->state.traits;
	answer->unit = query->state.units;
	answer->nan = query->status == STATUS_NAN;
	return answer->nan ? SUCCESS : query->status;
}

void wait_for(__u64 ns)
{
	struct timespec left = { ns / 1000000000, ns % 1000000000 };

	while (nanosleep(&left, &left))
		;
}

/* A slow GPU holds up only the thread that asks it, and its answer is as of the wait's end. */
int ask_driver(const char *name, int gpu, bool touches, struct answer *answer)
{
	int status;

	pthread_mutex_lock(&lock);
	status = ask_locked(name, gpu, touches, true, answer);
	if (answer->query.wait_ns) {
		pthread_mutex_unlock(&lock);
		wait_for(answer->query.wait_ns);
		pthread_mutex_lock(&lock);
		status = ask_locked(name, gpu, touches, false, answer);
	}
	pthread_mutex_unlock(&lock);
	return status;
}

/* For the driver's other commands, which may sleep, and so run without the lock. */
int ask_more(unsigned long command, void *query)
{
	int file;

	pthread_mutex_lock(&lock);
	file = node;
	pthread_mutex_unlock(&lock);
	return ioctl(file, command, query) ? UNKNOWN : SUCCESS;
}

/* Counts one metric or field of a call, and returns the status that a test has set for it. */
int ask_item(int gpu, const char *format, unsigned int id)
{
	struct item_query query = { .gpu = gpu };

	snprintf(query.name, sizeof(query.name), format, id);
	return ask_more(NVIDIA_ITEM, &query) ?: (int)query.status;
}

/* For what the real library may not survive. @name starts with "misuse-". */
int misuse(const char *name, int status)
{
	struct answer answer;

	return ask_driver(name, NO_GPU, false, &answer) ?: status;
}

/* @serial is 1 for the whole GPU. */
uintptr_t make_handle(int gpu, __u32 serial)
{
	uintptr_t handle;

	pthread_mutex_lock(&lock);
	handle = (uintptr_t)generation << 32 | serial << 8 | gpu;
	pthread_mutex_unlock(&lock);
	return handle;
}

int ask(const char *name, uintptr_t handle, unsigned int needs, struct answer *answer)
{
	__u32 gpu = handle & 0xff, serial = (__u32)handle >> 8;
	int status;

	if (gpu >= MAX_GPUS || !serial || handle != make_handle(gpu, serial))
		return misuse("misuse-of-a-handle", INVALID_ARGUMENT);

	status = ask_driver(name, gpu, needs & TOUCHES, answer);
	if (status)
		return status;

	while (answer->unit->serial != serial)
		if (++answer->unit == answer->query.state.units + NR_UNITS)
			return INVALID_ARGUMENT;
	answer->is_instance = serial != 1;
	if ((needs & WHOLE_GPU && answer->is_instance) ||
	    (needs & NO_MIG_MODE && answer->traits->mig))
		return NOT_SUPPORTED;
	if (needs & MIG_MONITOR && answer->traits->mig && !answer->is_instance &&
	    !answer->traits->mig_monitor)
		return NO_PERMISSION;
	return SUCCESS;
}

int give(unsigned int *result, unsigned int value)
{
	if (!result)
		return INVALID_ARGUMENT;
	*result = value;
	return SUCCESS;
}

int give_text(char *buffer, unsigned int size, const char *text)
{
	return snprintf(buffer, size, "%s", text) < (long)size ? SUCCESS : INSUFFICIENT_SIZE;
}

static void close_if_unused(void)
{
	if (users || node < 0)
		return;
	close(node);
	node = -1;
	generation++;
}

static int initialize(const char *name, unsigned int flags)
{
	struct answer answer;
	int status;

	pthread_mutex_lock(&lock);
	if (!users)
		node = open("/dev/nvidiactl", O_RDWR | O_CLOEXEC);
	status = node < 0 ? DRIVER_NOT_LOADED : ask_locked(name, NO_GPU, false, false, &answer);
	if (!status && !users++) {
		known_gpus = answer.query.bound_gpus;
		for (int gpu = 0; !(flags & INIT_NO_ATTACH) && gpu < MAX_GPUS; gpu++)
			if (known_gpus & 1 << gpu)
				ask_locked("attach", gpu, true, false, &answer);
	}
	close_if_unused();
	pthread_mutex_unlock(&lock);
	return status;
}

API int nvmlInit_v2(void)
{
	return initialize(__func__, 0);
}

API int nvmlInitWithFlags(unsigned int flags)
{
	return initialize(__func__, flags);
}

API int nvmlShutdown(void)
{
	struct answer answer;
	int status;

	pthread_mutex_lock(&lock);
	status = ask_locked(__func__, NO_GPU, false, false, &answer);
	users -= !status;
	close_if_unused();
	pthread_mutex_unlock(&lock);
	return status;
}

API const char *nvmlErrorString(int status)
{
	static const char * const texts[] = {
		[SUCCESS] = "Success",
		[UNINITIALIZED] = "Uninitialized",
		[INVALID_ARGUMENT] = "Invalid Argument",
		[NOT_SUPPORTED] = "Not Supported",
		[NO_PERMISSION] = "Insufficient Permissions",
		[NOT_FOUND] = "Not Found",
		[INSUFFICIENT_SIZE] = "Insufficient Size",
		[DRIVER_NOT_LOADED] = "Driver Not Loaded",
		[TIMEOUT] = "Timeout",
		[GPU_IS_LOST] = "GPU is lost",
		[VERSION_MISMATCH] = "Driver/library version mismatch",
		[IN_USE] = "In use by another client",
	};

	return ((size_t)status < ARRAY_SIZE(texts) ? texts[status] : NULL) ?: "Unknown Error";
}

API int nvmlSystemGetDriverVersion(char *version, unsigned int size)
{
	struct answer answer;

	return ask_driver(__func__, NO_GPU, false, &answer) ?: give_text(version, size, "580.0.1");
}

static int get_known_gpus(const char *name, unsigned int *gpus)
{
	struct answer answer;
	int status;

	pthread_mutex_lock(&lock);
	status = ask_locked(name, NO_GPU, false, false, &answer);
	*gpus = known_gpus;
	pthread_mutex_unlock(&lock);
	return status;
}

API int nvmlDeviceGetCount_v2(unsigned int *count)
{
	unsigned int gpus;
	int status = get_known_gpus(__func__, &gpus);

	if (!status)
		*count = __builtin_popcount(gpus);
	return status;
}

static int attach(const char *name, int gpu, uintptr_t *handle)
{
	struct answer answer;
	int status = ask_driver(name, gpu, true, &answer);

	if (!status)
		*handle = make_handle(gpu, 1);
	return status;
}

API int nvmlDeviceGetHandleByIndex_v2(unsigned int index, uintptr_t *handle)
{
	unsigned int gpus;
	int status = get_known_gpus("list", &gpus);

	for (int gpu = 0; !status && gpu < MAX_GPUS; gpu++)
		if (gpus & 1 << gpu && !index--)
			return attach(__func__, gpu, handle);
	return status ?: INVALID_ARGUMENT;
}

API int nvmlDeviceGetHandleByPciBusId_v2(const char *id, uintptr_t *handle)
{
	unsigned int gpus, domain, bus, gpu;
	int status = get_known_gpus("list", &gpus);

	if (status || sscanf(id, "%x:%x:%x", &domain, &bus, &gpu) != 3)
		return status ?: INVALID_ARGUMENT;
	if (domain != GPU_DOMAIN || bus != GPU_BUS || gpu >= MAX_GPUS || !(gpus & 1 << gpu))
		return NOT_FOUND;
	return attach(__func__, gpu, handle);
}
