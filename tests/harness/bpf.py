# SPDX-License-Identifier: GPL-2.0
"""A BPF program that reads a perf event, on whichever CPU asks it to."""

import ctypes
import os
import struct

# From linux/bpf.h.
_MAP_CREATE, _MAP_LOOKUP, _MAP_UPDATE, _PROG_LOAD, _PROG_RUN = 0, 1, 2, 5, 10
_ARRAY, _PERF_EVENT_ARRAY, _RAW_TRACEPOINT = 2, 4, 17
_LOOKUP_ELEM, _PERF_EVENT_READ = 1, 22
_SYSCALL = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
_libc = ctypes.CDLL(None, use_errno=True)


def _bpf(command, layout, *fields):
    """Bytes among the fields are passed by address."""
    words = [ctypes.cast(field, ctypes.c_void_p).value if not isinstance(field, int) else field
             for field in fields]
    attr = ctypes.create_string_buffer(struct.pack(layout, *words), 128)
    result = _libc.syscall(_SYSCALL, command, attr, len(attr))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _op(code, target=0, source=0, offset=0, value=0):
    return struct.pack("BBhi", code, source << 4 | target, offset, value)


def _call(function, map_fd):
    """Calls with the map as the first argument."""
    return _op(0x18, 1, 1, value=map_fd) + _op(0) + _op(0x85, value=function)


class EventReader:
    """Each read() reads the event many times, to give a race its chance."""

    def __init__(self, event, repeats=100):
        self._events = _bpf(_MAP_CREATE, "IIII", _PERF_EVENT_ARRAY, 4, 4, 1)
        self._result = _bpf(_MAP_CREATE, "IIII", _ARRAY, 4, 8, 1)
        _bpf(_MAP_UPDATE, "IQQ", self._events, bytes(4), struct.pack("I", event.fd))
        code = ((_op(0xb7, 2) + _call(_PERF_EVENT_READ, self._events)) * repeats
                + _op(0xbf, 6, 0)                          # r6 = the count
                + _op(0x62, 10, offset=-4)                 # a key of 0 on the stack
                + _op(0xbf, 2, 10) + _op(0x07, 2, value=-4)
                + _call(_LOOKUP_ELEM, self._result)
                + _op(0x15, 0, offset=1)                   # unless r0 is NULL,
                + _op(0x7b, 0, 6)                          # *r0 = r6
                + _op(0xb7, 0) + _op(0x95))
        self._program = _bpf(_PROG_LOAD, "IIQQ", _RAW_TRACEPOINT, len(code) // 8, code, b"GPL")

    def read(self):
        """Returns the last count, or a negative errno."""
        value = ctypes.create_string_buffer(8)
        _bpf(_PROG_RUN, "I", self._program)
        _bpf(_MAP_LOOKUP, "IQQ", self._result, bytes(4), value)
        return struct.unpack("q", value)[0]

    def close(self):
        for descriptor in (self._program, self._result, self._events):
            os.close(descriptor)
