# SPDX-License-Identifier: GPL-2.0
# An image of the exporter. NVIDIA's library must match the node's driver, so the runtime adds it.
ARG BASE=debian:13-slim

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev make pkgconf \
	libelf-dev libjson-c-dev libkmod-dev libmicrohttpd-dev libncurses-dev libpci-dev
COPY dkms.conf /source/
COPY include /source/include
COPY tools/gpu-pmu /source/tools/gpu-pmu
RUN make -C /source/tools/gpu-pmu -j"$(nproc)" O=/build LDFLAGS=-s /build/gpu-pmu

FROM $BASE
RUN apt-get update && apt-get install -y --no-install-recommends \
	libelf1t64 libjson-c5 libkmod2 libmicrohttpd12t64 libncursesw6 libpci3 \
	&& rm -r /var/lib/apt/lists/*
COPY --from=build /build/gpu-pmu /usr/bin/
EXPOSE 9836
CMD ["gpu-pmu", "export", "--listen", "0.0.0.0:9836"]
