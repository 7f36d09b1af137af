# SPDX-License-Identifier: GPL-2.0
# The register back ends once more, from the same source, with their accesses
# sent to the models. The shipped modules thus need no hook for tests.

obj-m := trapped_intel.o trapped_mali.o
