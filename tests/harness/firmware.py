# SPDX-License-Identifier: GPL-2.0
"""What the stand-ins for AMD's and Intel's GPUs share, from tests/models/firmware."""

import collections
from pathlib import Path

from . import sched
from .case import modprobe, read_counts, write

_DEBUGFS = Path("/sys/kernel/debug/model_firmware")
# Where PCI devices can be made in software.
PCI_KERNELS = ("debug", "6.1", "6.12", "6.12-rt", "newest")
BOOT_TIME = "the driver's clock"

# Some bytes of a table. They hold the count of a total, times mul / div and shifted right.
Field = collections.namedtuple("Field", "offset width total mul div shift", defaults=[1, 1, 0])


class Device:
    """The files in a device's directory."""

    def __init__(self, name):
        self.name = name

    def _do(self, verb, argument):
        argument = int(argument) if isinstance(argument, (bool, float)) else argument
        write(_DEBUGFS / "control", f"{self.name} {verb} {argument}")

    def put_tree(self, path, tree):
        """Makes a directory of a dictionary, and a file of anything else."""
        if isinstance(tree, dict):
            self._do("mkdir", path)
            for name, content in tree.items():
                self.put_tree(f"{path}/{name}", content)
        else:
            self._do("put", f"{path} {tree}")

    def remove(self, path):
        self._do("remove", path)


class Firmware(Device):
    """The firmware's view of a GPU. Jobs on its scheduler do not show here by themselves."""

    def hold(self, awake=True):
        """Takes or drops one runtime PM reference. Taking one waits for the resume."""
        self._do("hold", awake)

    def wake(self):
        """Starts a resume and returns at once. The GPU suspends again after its idle time."""
        self._do("wake", 1)

    def set_transitions(self, resume_ms=0, suspend_ms=0):
        """Sets how long runtime_status is "resuming" and "suspending", whoever causes them.

        The call itself wakes the GPU, without that delay the first time.
        """
        self._do("resume", resume_ms)
        self._do("suspend", suspend_ms)

    def connect_monitor(self, connected=True):
        """Wakes the GPU. While a monitor is connected the driver refuses each suspend."""
        self._do("monitor", connected)

    def fail(self, code):
        """Has the sensors give an errno, as EPERM in a reset, until it is 0."""
        self._do("fail", code)

    def truth(self):
        """Returns busy-ns, the reads that asked the firmware, the table-reads that it answered,
        the suspended-reads, the refused-reads that failed because the GPU was not active, and
        last-read and time in CLOCK_MONOTONIC. These, and all settings, start again at a bind."""
        return {name.split("/")[1]: value for name, value in read_counts(_DEBUGFS / "truth").items()
                if name.startswith(f"{self.name}/")}


class PciCard(Firmware):
    """A PCI device on the scheduler's test driver, whose firmware keeps totals.

    A subclass has TOTALS, their names in truth(), each with the firmware's first count. It has
    _furnish(), which makes the files. No total moves while the GPU is suspended.
    """

    TOTALS: dict[str, int] = {}

    def __init__(self, driver, identity, **options):
        for module in ("model_sched", "model_firmware"):
            modprobe(module)
        self.device = sched.Gpu(driver, pci=identity, **options)
        super().__init__(self.device.name)
        self.sysfs = self.device.path
        self._prepare()
        self._do("watch", 1)

    def _prepare(self):
        self._rates, self._fields = {}, {}
        self._do("adopt", 1)
        self._set("count", self.TOTALS)
        self._furnish()

    def _furnish(self):
        raise NotImplementedError

    def _set(self, verb, values):
        self._do(verb, " ".join(f"{list(self.TOTALS).index(name)}:{round(value)}"
                                for name, value in values.items()))

    def _set_rates(self, rates):
        self._rates.update(rates)
        self._set("rate", rates)

    def _put_table(self, verb, path, blank, fields):
        self._fields[path] = fields
        numbers = {BOOT_TIME: -1, **{name: index for index, name in enumerate(self.TOTALS)}}
        words = (":".join(map(str, field._replace(total=numbers[field.total]))) for field in fields)
        self._do(verb, " ".join([path, blank.hex(), *words]))

    def unbind(self):
        self.device.unbind()

    def bind(self):
        """The files are there before the uevent. The card is idle, and its totals start again."""
        self._prepare()
        self.device.bind()
        self._do("watch", 1)

    def truth(self):
        """Has the totals too, from 0, and the suspends, the resumes and the last-suspend."""
        truth = super().truth()
        return truth | {name: truth.pop(str(index)) for index, name in enumerate(self.TOTALS)}

    def wrap_soon(self, seconds=1):
        """Has each rising total that a table gives in 32 bits wrap so long from now.

        Where only the low half of a longer count is meant, that carries. To a reader that has
        started, this call is a jump.
        """
        self._set("count", {field.total: (field.div << 32) // field.mul - rate * seconds
                            for fields in self._fields.values() for field in fields
                            if field.width == 4 and (rate := self._rates.get(field.total))})

    def step_back(self, total, amount):
        """Lowers the firmware's count for good, by so much in the unit of truth()."""
        self._set("back", {total: amount})

    def freeze(self, frozen=True):
        """The firmware stops refreshing its table, and afterwards catches up."""
        self._do("freeze", frozen)

    def restart_totals(self):
        """All counts start again from 0, as they may in a reset."""
        self._do("restart", 1)

    def forget_in_suspend(self, forgets=True):
        """Sets whether each resume restarts the totals. No source says what real GPUs do."""
        self._do("forget", forgets)
