# SPDX-License-Identifier: GPL-2.0
"""Tells whether anyone opens some files."""

import ctypes
import os

_IN_OPEN = 0x20
_libc = ctypes.CDLL(None, use_errno=True)


class Opens:
    def __init__(self, *paths):
        # Holding a file in /proc keeps its inode, and so the watch on it.
        self._held = [os.open(path, os.O_PATH) for path in paths]
        self._fd = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        for path in paths:
            if _libc.inotify_add_watch(self._fd, os.fsencode(path), _IN_OPEN) < 0:
                raise OSError(ctypes.get_errno(), f"cannot watch {path}")

    def any(self):
        """Whether one was opened since the last call."""
        try:
            return bool(os.read(self._fd, 1 << 20))
        except BlockingIOError:
            return False

    def close(self):
        for descriptor in (self._fd, *self._held):
            os.close(descriptor)
