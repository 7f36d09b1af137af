# SPDX-License-Identifier: GPL-2.0
"""Our declarations of NVML, against NVIDIA's header. That is not free, and stays in the cache."""

import re
import shutil
from pathlib import Path

from harness.case import TOP, Case, run

TOOL = TOP / "tools/gpu-pmu"
FETCH = """set -euo pipefail; . scripts/lib.sh; dir=$cache/nvml-13.2
fetch() {
    micromamba create -y -q -p "$dir/files" --no-deps --override-channels -c conda-forge \
        cuda-nvml-dev=13.2 || exit
}
once "$dir" fetch; find "$dir" -name nvml.h"""

# NVIDIA's name for each of our structures, and for each of its members.
STRUCTURES = {
    "nvml_gpm_support": ("nvmlGpmSupport_t", "version=version supported=isSupportedDevice"),
    "nvml_gpm_metric": ("nvmlGpmMetric_t", "id=metricId status=nvmlReturn value=value"),
    "nvml_gpm_query": ("nvmlGpmMetricsGet_t",
                       "version=version count=numMetrics from=sample1 to=sample2 metrics=metrics"),
    "nvml_sample": ("nvmlSample_t", "time_us=timeStamp percent=sampleValue.uiVal"),
    "nvml_field": ("nvmlFieldValue_t",
                   "id=fieldId scope=scopeId type=valueType status=nvmlReturn as_int=value.siVal "
                   "as_unsigned=value.uiVal as_unsigned_long=value.ulVal "
                   "as_unsigned_long_long=value.ullVal as_long_long=value.sllVal"),
    "nvml_event": ("nvmlEventData_t", "device=device type=eventType data=eventData"),
    "nvml_memory_v2": ("nvmlMemory_v2_t",
                       "version=version total=total reserved=reserved free=free used=used"),
    "nvml_utilization": ("nvmlUtilization_t", "gpu=gpu memory=memory"),
    "nvml_memory": ("nvmlMemory_t", "total=total free=free used=used"),
    "nvml_process": ("nvmlProcessInfo_t", "pid=pid bytes=usedGpuMemory gpu_instance=gpuInstanceId"),
    "nvml_process_load": ("nvmlProcessUtilizationSample_t",
                          "pid=pid time_us=timeStamp render=smUtil encoder=encUtil "
                          "decoder=decUtil"),
}
OUR_TYPES = {
    **{theirs: f"struct {ours}" for ours, (theirs, _) in STRUCTURES.items()},
    **dict.fromkeys(("nvmlReturn_t", "nvmlClockType_t", "nvmlTemperatureSensors_t",
                     "nvmlSamplingType_t", "nvmlValueType_t"), "int"),
    "nvmlDevice_t": "struct nvml_device *",
    "nvmlEventSet_t": "struct nvml_event_set *",
    "nvmlGpmSample_t": "struct nvml_gpm_sample *",
}
# All other constants have NVIDIA's names.
THEIR_CONSTANTS = {"NVML_EVENT_TYPE_XID": "nvmlEventTypeXidCriticalError",
                   "NVML_MEMORY_V2": "nvmlMemory_v2"}


def claims(ours, header):
    """Yields C expressions that hold if we agree with the header."""
    for name, value in re.findall(r"#define (NVML_\w+)[ \t]+(\w+)", ours):
        yield f"{THEIR_CONSTANTS.get(name, name)} == {value}"
    for theirs, our_type in OUR_TYPES.items():
        yield f"sizeof({theirs}) == sizeof({our_type})"

    for name in re.findall(r"struct (\w+) {", ours):
        if name == "nvml_functions":
            continue
        theirs, members = STRUCTURES[name]
        for our, their in (pair.split("=") for pair in members.split()):
            yield f"offsetof(struct {name}, {our}) == offsetof({theirs}, {their})"
            yield f"sizeof(((struct {name} *)0)->{our}) == sizeof((({theirs} *)0)->{their})"

    loader = (TOOL / "drivers/nvidia/nvml.c").read_text()
    names = dict(re.findall(r'FUNCTION\((\w+),\s+"(\w+)"', loader))
    for member in re.findall(r"\(\*(\w+)\)\(", ours):
        result, parameters = re.search(rf"(nvmlReturn_t|const) +DECLDIR +(?:char\* *)?"
                                       rf"{names[member]} *(\([^)]*\))", header).groups()
        function = f"{'const char *' if result == 'const' else result} (*){parameters}"
        function = re.sub(r"nvml\w+_t\b", lambda match: OUR_TYPES[match[0]], function)
        yield (f"__builtin_types_compatible_p({' '.join(function.split())}, "
               f"typeof(((struct nvml_functions *)0)->{member}))")


class Declarations(Case):
    def setUp(self):
        fetched = run("bash", "-c", FETCH, cwd=TOP, check=False)
        if fetched.returncode:
            self.skipTest("conda-forge's cuda-nvml-dev cannot be " +
                          ("fetched" if shutil.which("micromamba") else "had without micromamba"))
        self.header = Path(fetched.stdout.splitlines()[0])
        self.ours = (TOOL / "drivers/nvidia/nvml_abi.h").read_text()

    def complaints(self, ours):
        # Most of our constants have NVIDIA's names, so only theirs are defined.
        source = "\n".join([f'#include <stddef.h>\n#include "{self.header}"',
                            re.sub(r"#define NVML_\w+[ \t]+\w+", "", ours),
                            *(f'_Static_assert({claim}, "{claim}");'
                              for claim in claims(ours, self.header.read_text()))])
        return run("cc", "-fsyntax-only", "-xc", "-", input=source, check=False).stderr

    def test_they_agree_with_the_header(self):
        self.assertEqual(self.complaints(self.ours), "")

    def test_each_kind_of_mistake_would_show(self):
        for right, wrong in ((r"(IN_USE\s+)19", r"\g<1>20"), ("double widest", "float widest[4]"),
                             (r"(unsigned int gpu;)(\s+)(unsigned int memory;)", r"\3\2\1"),
                             (r"unsigned int \*bits", "unsigned long *bits")):
            with self.subTest(right):
                self.assertIn("static assertion failed",
                              self.complaints(re.sub(right, wrong, self.ours)))
