# SPDX-License-Identifier: GPL-2.0
"""Copies the programs that tests run into the guest's memory, for a clock that counts instructions.

That clock leaps to the next timer whenever the guest is idle, as it is while it waits for the
host to open a file or to read a link. On a busy host, a shell can then take 20 s to start.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

_PROGRAMS = ("cat", "env", "gpu-pmu", "gpu-pmu-feed", "grep", "modprobe", "perf", "rm", "rmmod",
             "sed", "sh", "sleep", "strace", "tail", "taskset", "timeout", "true", "unshare")
_FILES = ("etc/gnutls/config", "etc/ld.so.cache", "etc/localtime", "etc/nsswitch.conf",
          "etc/passwd", "usr/lib/*/gconv/gconv-modules.cache", "usr/share/locale/locale.alias",
          "usr/share/misc/pci.ids",
          # The tool looks for the functions that end a frame in these.
          "usr/lib/*/lib[EG]*L*.so.[01]", "usr/lib/*/libvulkan.so.1")
# The C library opens a directory in here, and the overlay would open the host's too.
_LOCALE = Path("/usr/lib/locale/C.utf8")


@functools.cache
def _copy(path):
    """The root is an overlay, which copies a file or a link when its times change."""
    if path.is_symlink():
        _copy_all(path.parent.resolve() / path.readlink())
    if path.is_symlink() or path.is_file():
        os.utime(path, follow_symlinks=False)


def _copy_all(path):
    for step in (*path.parents, path):
        _copy(step)


@functools.cache
def keep_programs_in_memory():
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        listing = subprocess.run([program], env={"LD_TRACE_LOADED_OBJECTS": "1"}, text=True,
                                 stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
        for path in (program, *re.findall(r"(/\S+) \(", listing)):
            _copy_all(Path(path))
    for pattern in _FILES:
        for path in Path("/").glob(pattern):
            _copy_all(path)
    if _LOCALE.is_dir():
        subprocess.run(["mount", "--bind", shutil.copytree(_LOCALE, "/run/locale"), _LOCALE],
                       check=True)
