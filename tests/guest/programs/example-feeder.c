// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <linux/gpu_pmu.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct gpu_pmu_feed_description gpu = {
		.type = GPU_PMU_FEED_DESCRIPTION, .flags = GPU_PMU_FEED_WHOLE_DEVICE,
		.name = "example", .method = GPU_PMU_FEED_COUNTER, .delay_ns = 1000000000,
		.counters[GPU_PMU_RENDER_BUSY] = { .mul = 1000, .div = 1, .max_rate = 1000000 },
	};
	struct gpu_pmu_feed_request request = { .type = GPU_PMU_FEED_STOP };
	struct pollfd feed = { .fd = open(GPU_PMU_FEED_PATH, O_RDWR), .events = POLLIN };
	unsigned long long last = 0, now;
	struct timespec time;
	FILE *file;

	if (argc != 4)
		errx(2, "usage: example-feeder BUS DEVICE FILE");
	snprintf(gpu.bus, sizeof(gpu.bus), "%s", argv[1]);
	snprintf(gpu.device, sizeof(gpu.device), "%s", argv[2]);
	if (feed.fd < 0 || write(feed.fd, &gpu, sizeof(gpu)) < 0)
		err(1, "cannot feed %s", gpu.device);

	for (;;) {
		struct gpu_pmu_feed_reading reading = { .type = GPU_PMU_FEED_READING };

		if (poll(&feed, 1, request.type == GPU_PMU_FEED_STOP ? -1 : 100) > 0 &&
		    read(feed.fd, &request, sizeof(request)) < 0)
			err(1, "cannot read a request");
		if (request.type == GPU_PMU_FEED_STOP)
			continue;
		clock_gettime(CLOCK_MONOTONIC, &time);
		file = fopen(argv[3], "r");
		if (!file || fscanf(file, "%llu", &now) != 1)
			errx(1, "%s holds no number", argv[3]);
		fclose(file);
		reading.counting = 1ULL << GPU_PMU_RENDER_BUSY;
		reading.counts[GPU_PMU_RENDER_BUSY] = now - last;
		reading.time_ns = time.tv_sec * 1000000000ULL + time.tv_nsec;
		last = now;
		if (write(feed.fd, &reading, sizeof(reading)) < 0)
			err(1, "cannot write a reading");
	}
}
