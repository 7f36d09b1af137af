# SPDX-License-Identifier: GPL-2.0
"""Work of known length and size on an NVIDIA GPU. It needs the driver's libcuda and no toolkit.

As a program, it runs one kernel of as many seconds as its argument says, and prints its busy time.
"""

import ctypes
import subprocess
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p

# Points `from` and `to` at the 16 bytes of each buffer that belong to this thread.
ADDRESSES = """\
    mov.u32 block, %ctaid.x;
    mov.u32 threads, %ntid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 index, block, threads, thread;
    mul.wide.u32 offset, index, 16;
    ld.param.u64 from, [source];
    ld.param.u64 to, [destination];
    cvta.to.global.u64 from, from;
    cvta.to.global.u64 to, to;
    add.u64 from, from, offset;
    add.u64 to, to, offset;
"""
# The driver compiles this for whichever GPU it has, from Maxwell on.
KERNELS = b"""
.version 6.0
.target sm_50
.address_size 64

.visible .entry spin(.param .u64 nanoseconds)
{
    .reg .u64 length, begin, elapsed;
    .reg .pred more;

    ld.param.u64 length, [nanoseconds];
    mov.u64 begin, %globaltimer;
again:
    mov.u64 elapsed, %globaltimer;
    sub.u64 elapsed, elapsed, begin;
    setp.lt.u64 more, elapsed, length;
    @more bra again;
    ret;
}

// Each thread copies 16 bytes, so that each byte is read once and written once.
.visible .entry copy(.param .u64 source, .param .u64 destination)
{
    .reg .u32 block, threads, thread, index;
    .reg .u64 offset, from, to, low, high;

""" + ADDRESSES.encode() + b"""\
    ld.global.v2.u64 {low, high}, [from];
    st.global.v2.u64 [to], {low, high};
    ret;
}
"""
# A copy that keeps the arithmetic units busy too, with operands whose bits keep changing.
BURN = """
.version {version}
.target {target}
.address_size 64

.visible .entry burn(.param .u64 source, .param .u64 destination)
{{
    .reg .u32 block, threads, thread, index, rounds;
    .reg .u64 offset, from, to;
    .reg .b32 a, b, c, d;
    .reg .f32 sum<8>;
    .reg .pred more;

{addresses}\
    ld.global.v4.b32 {{a, b, c, d}}, [from];
    mad.lo.u32 a, a, index, b;
    mad.lo.u32 b, a, a, c;
    mad.lo.u32 c, b, b, d;
    // Without the exponents' top bits, these are small numbers as one float or as two halves.
    and.b32 a, a, 0xbfffbfff;
    and.b32 b, b, 0xbfffbfff;
    and.b32 c, c, 0xbfffbfff;
    {clear}
    mov.u32 rounds, 16;
again:
    {arithmetic}
    sub.u32 rounds, rounds, 1;
    setp.ne.u32 more, rounds, 0;
    @more bra again;
    {gather}
    st.global.v4.f32 [to], {{sum0, sum1, sum2, sum3}};
    ret;
}}
"""
MATRIX_PRODUCT = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {0}, {1}, {0};"


def burn_kernel(has_matrix_units):
    if has_matrix_units:
        version, target = "6.5", "sm_75"
        arithmetic = [MATRIX_PRODUCT.format("{sum0, sum1, sum2, sum3}", "{a, b}, {c}"),
                      MATRIX_PRODUCT.format("{sum4, sum5, sum6, sum7}", "{c, a}, {b}")]
    else:
        version, target = "6.0", "sm_50"
        arithmetic = [f"fma.rn.f32 sum{n}, sum{(n + 1) % 8}, {'ab'[n % 2]}, c;" for n in range(8)]
    return BURN.format(
        version=version, target=target, addresses=ADDRESSES, arithmetic=" ".join(arithmetic),
        clear=" ".join(f"mov.f32 sum{n}, 0f00000000;" for n in range(8)),
        gather=" ".join(f"add.f32 sum{n}, sum{n}, sum{n + 4};" for n in range(4))).encode()


WARM_UP_SECONDS = 0.001
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
THREADS = 256
BLOCK_BYTES = 16 * THREADS
# Far more than any cache holds, so that all of it crosses the memory bus.
LARGEST_BUFFER = 4 << 30
LARGEST_HOST_BUFFER = 256 << 20

HANDLE, ADDRESS = c_void_p, c_uint64
ARGUMENTS = {
    "cuInit": [c_uint],
    "cuGetErrorString": [c_int, POINTER(c_char_p)],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetPCIBusId": [c_char_p, c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(HANDLE), c_int],
    "cuCtxSetCurrent": [HANDLE],
    "cuModuleLoadData": [POINTER(HANDLE), c_char_p],
    "cuModuleGetFunction": [POINTER(HANDLE), HANDLE, c_char_p],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(ADDRESS), c_size_t],
    "cuMemAllocHost_v2": [POINTER(c_void_p), c_size_t],
    "cuMemcpyHtoD_v2": [ADDRESS, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, ADDRESS, c_size_t],
    "cuMemsetD32_v2": [ADDRESS, c_uint, c_size_t],
    "cuLaunchKernel": [HANDLE, *[c_uint] * 7, HANDLE, POINTER(c_void_p), POINTER(c_void_p)],
    "cuEventCreate": [POINTER(HANDLE), c_uint],
    "cuEventRecord": [HANDLE, HANDLE],
    "cuEventSynchronize": [HANDLE],
    "cuEventElapsedTime": [POINTER(c_float), HANDLE, HANDLE],
}


class CudaError(Exception):
    pass


class NoGpu(CudaError):
    pass


class Gpu:
    """The first GPU in CUDA_VISIBLE_DEVICES. Work returns its seconds and bytes when it is done.

    Until start(), this process has no context, so the GPU can come to rest between commands.
    """

    def __init__(self):
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
            self._call("cuInit", 0)
            device = self._get(c_int, "cuDeviceGet", 0)
        except (OSError, CudaError) as error:
            raise NoGpu(error) from None

        self.name = self._text("cuDeviceGetName", device)
        domain, rest = self._text("cuDeviceGetPCIBusId", device).lower().split(":", 1)
        self.address = f"{int(domain, 16):04x}:{rest}"
        version = self._get(c_int, "cuDriverGetVersion")
        self.version = f"{version // 1000}.{version % 1000 // 10}"
        self._device = device

    def _load(self, source, name):
        module = self._get(HANDLE, "cuModuleLoadData", source)
        return self._get(HANDLE, "cuModuleGetFunction", module, name)

    def start_spinning(self):
        """Prepares for spin() alone. A kernel's first launch loads it, and must not be timed."""
        self._call("cuCtxSetCurrent", self._get(HANDLE, "cuDevicePrimaryCtxRetain", self._device))
        self._begin, self._end = (self._get(HANDLE, "cuEventCreate", 0) for _ in range(2))
        self._spin = self._load(KERNELS, b"spin")
        self.spin(WARM_UP_SECONDS)

    def start(self):
        self.start_spinning()
        capability = [self._get(c_int, "cuDeviceGetAttribute", attribute, self._device)
                      for attribute in (CAPABILITY_MAJOR, CAPABILITY_MINOR)]
        self._copy = self._load(KERNELS, b"copy")
        self._burn = self._load(burn_kernel(capability >= [7, 5]), b"burn")

        free = self._get(c_size_t, "cuMemGetInfo_v2", byref(c_size_t()))
        self._blocks = min(free // 4, LARGEST_BUFFER) // BLOCK_BYTES
        self._size = self._blocks * BLOCK_BYTES
        self._buffers = [self._get(ADDRESS, "cuMemAlloc_v2", self._size) for _ in range(2)]
        self._call("cuMemsetD32_v2", self._buffers[0], 0x9e3779b9, self._size // 4)
        self._host_size = min(self._size, LARGEST_HOST_BUFFER)
        self._host = self._get(c_void_p, "cuMemAllocHost_v2", self._host_size)
        self.copy(1)
        self.burn(1)

    def _call(self, name, *arguments):
        function = getattr(self._library, name)
        function.argtypes = ARGUMENTS[name]
        if status := function(*arguments):
            text = c_char_p()
            if name != "cuGetErrorString":
                self._call("cuGetErrorString", status, byref(text))
            raise CudaError(f"{name}: {(text.value or b'failed').decode()}")

    def _get(self, kind, name, *arguments):
        """Calls a function whose first argument receives the result."""
        result = kind()
        self._call(name, byref(result), *arguments)
        return result.value

    def _text(self, name, device):
        text = ctypes.create_string_buffer(256)
        self._call(name, text, len(text), device)
        return text.value.decode(errors="replace")

    def _run(self, kernel, blocks, threads, parameters, times):
        """Returns the seconds that the launches took by the GPU's own clock."""
        values = [c_uint64(parameter) for parameter in parameters]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self._call("cuEventRecord", self._begin, None)
        for _ in range(times):
            self._call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, None, pointers,
                       None)
        self._call("cuEventRecord", self._end, None)
        self._call("cuEventSynchronize", self._end)
        return self._get(c_float, "cuEventElapsedTime", self._begin, self._end) / 1000

    def spin(self, seconds):
        return self._run(self._spin, 1, 1, [round(seconds * 1e9)], 1), 0

    def copy(self, times):
        seconds = self._run(self._copy, self._blocks, THREADS, self._buffers, times)
        return seconds, 2 * self._size * times

    def burn(self, times):
        """Draws as much power as it can. Its bytes are not meant for checking."""
        return self._run(self._burn, self._blocks, THREADS, self._buffers, times), 0

    def upload(self):
        """Copies from the host, which takes no kernel."""
        self._call("cuMemcpyHtoD_v2", self._buffers[1], self._host, self._host_size)
        return 0, self._host_size

    def download(self):
        self._call("cuMemcpyDtoH_v2", self._host, self._buffers[1], self._host_size)
        return 0, self._host_size

    @staticmethod
    def command(seconds):
        """Spins in a process of its own."""
        result = subprocess.run([sys.executable, "-B", __file__, str(seconds)], text=True,
                                capture_output=True)
        if result.returncode:
            raise CudaError(result.stderr.strip().rpartition("\n")[2] or "a command failed")
        return float(result.stdout), 0


if __name__ == "__main__":
    gpu = Gpu()
    gpu.start_spinning()
    print(WARM_UP_SECONDS + gpu.spin(float(sys.argv[1]))[0])
