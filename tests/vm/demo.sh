# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What `make demo` does in the guest.
set -euo pipefail
exec 2>&1

sim=/sys/kernel/debug/gpu_pmu_sim/gpu_pmu_0
event=gpu_pmu/render-group-busy/

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

cd /tmp
echo "echo render-group-busy 642000000 1000 >$sim/run" >load
chmod +x load

show modprobe -v gpu_pmu_sim
printf '\n./load keeps the simulated GPU 64.2 %% busy for a second.\n'
show perf stat -e "$event" ./load
awk '$1 == "render-group-busy" { print "The simulator really was busy for " $2 " ns." }' $sim/truth

show perf record -a -c 10000000 -e "$event" -o perf.data ./load
perf script -i perf.data -F time,period,event >samples
show head -n 4 samples
awk '{ ns += $2 } END { print NR " samples, one per 10 ms of busy time, add up to " ns " ns." }' samples

echo render-group-busy 38520000000 60000 >$sim/run &
echo memory-read-bytes 186000000000 60000 >$sim/run &
show gpu-pmu top --frame --count 10 --interval 0.1
