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
loads=$!
echo memory-read-bytes 186000000000 60000 >$sim/run &
loads+=" $!"
show gpu-pmu top --frame --count 10 --interval 0.1
# shellcheck disable=SC2086 # a list of words
kill $loads
wait

# program NAME MILLISECONDS
program() {
	printf '#!/bin/sh\necho render-group-busy %d %d >%s\n' $(($2 * 1000000)) "$2" $sim/run >"$1"
	chmod +x "$1"
}

program game 1500
program browser 500
event=gpu_task/task-busy/

show modprobe -v gpu_pmu_task
printf '\n./game has 1.5 s of work for the GPU and ./browser 0.5 s. They run at once, and each\n'
printf 'instant is charged to one of them or shared, so their times add up to the busy time.\n'
before=$(awk '$1 == "render-group-busy" { print $2 }' $sim/truth)
for name in game browser; do
	printf '\n$ perf stat -e %s ./%s &' $event $name
	perf stat -o $name.txt -e $event ./$name &
done
wait
printf '\n\n'
grep task-busy game.txt browser.txt
awk -v before="$before" '$1 == "render-group-busy" {
	printf "The simulator really was busy for %.0f ns.\n", $2 - before }' $sim/truth

printf '#!/bin/sh\n./game & ./browser; wait\n' >both
chmod +x both
show perf record -q -e $event -o perf.data ./both
show perf report -q --stdio --sort comm --show-total-period
