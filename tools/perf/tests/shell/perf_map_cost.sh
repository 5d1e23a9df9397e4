#!/bin/bash
# JIT names cost what was sampled, and never the samples
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$shelldir/lib/environment.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# Any word in a stack dump may be a return address, so perf saves the line that it points into.
# Prints the number of a filler line, from the middle of the map, that no word points into.
unreferenced_filler() {
	od -An -tx4 "$perf_data" | awk '
	{ for (i = 1; i <= NF; i++) seen[substr($i, 1, 7)] }
	END {
		# Line N has 16 bytes at 0x10000 + 16 * N. A return address can be just past them.
		for (n = 25000; n < 26000; n++) {
			if (!(sprintf("%07x", 4096 + n) in seen) &&
			    !(sprintf("%07x", 4097 + n) in seen)) {
				print n
				exit
			}
		}
		exit 1
	}'
}

test_only_hit() {
	local filler

	launch_script "$@" -- fill:50000 jit:0:hot fill:50000 ready run:0:hot && remove_maps &&
		expect_names hot || return
	filler=$(unreferenced_filler) || fail "The recording refers to every filler line" || return
	! grep -aq "filler_$(printf %080d "$filler")" "$perf_data" ||
		fail "Lines that were not hit are in the recording"
}

perf_is_at_rest() {
	for _ in 1 2 3 4 5; do
		sleep 0.1
		! grep -qs '^State:.[RD]' "/proc/$record_job/task/"*/status || return
	done
}

# perf saves the lines that it first reads after a sample in their range, so let it catch up.
test_one_range() {
	start_script -- own line:0:replaced:300000 jit:0:hot ready "touch:$go.listed" "await:$go" \
		run:0:hot
	wait_until test -e "$go.listed" && wait_until perf_is_at_rest
	finish_script && remove_maps && expect_names hot || return
	[ "$(grep -ao replaced "$perf_data" | wc -l)" -lt 1000 ] ||
		fail "Lines that never named a sample are in the recording"
}

test_replaced_before() {
	local old=() i

	for ((i = 0; i < 9; i++)); do
		old+=("line:0:older_$i")
	done
	attach_script "${old[@]}" jit:0:hot ready "await:$go" run:0:hot && remove_maps &&
		expect_names hot || return
	! grep -aq older_7 "$perf_data" || fail "Lines that were replaced are in the recording"
}

# The first process has long names, and the recording has no room for all of them.
test_no_space() {
	local long greedy=() i

	long=$(printf %03900d 0)
	for ((i = 1; i < 40; i++)); do
		greedy+=("jit:$i:$long" "run:$i:greedy:1")
	done
	launch_script --max-size=400K -- fork own ready "${greedy[@]}" end wait \
		own ready jit:0:modest run:0:modest && remove_maps || return
	stderr=$record_log expect_stderr "Not saving all JIT names .* too little space" || return
	jit_samples | grep -v "^greedy \(\[unknown\]\|$long\)$" | judge_names modest &&
		expect_stderr "recording lacks their names: perf record had too little space"
}

# A command for perf record. Prints perf's wake-ups before and after a second of the JIT's sleep.
count_wakes() {
	touch "$1"
	until [ -e "$1.asleep" ]; do
		sleep 0.05
	done
	for seconds in 0.3 1; do
		sleep "$seconds"
		awk '/^voluntary/ { n += $2 } END { print n }' "/proc/$PPID/task/"*/status
	done
}

test_idle() {
	local before after

	rm -f "$go"
	start_workload "${jitscript[@]}" jit:0:hot ready "await:$go" run:0:hot "touch:$go.asleep" \
		sleep:100000 || return
	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" -p "$workload_pid" -- \
		bash -c "$(declare -f count_wakes); count_wakes $go" > "$go.wakes" 2> "$record_log"
	{ read -r before && read -r after; } < "$go.wakes" && remove_maps && expect_names hot ||
		return
	# Polling every 10 ms would make it 100. On a busy machine the second lasts longer.
	[ $((after - before)) -lt 30 ] || fail "perf woke up $((after - before)) times in a second"
}

jitscript_setup
run_case "Only lines that were hit" test_only_hit
run_case "The same, with call graphs" test_only_hit -g
if has_unwinder; then
	run_case "The same, with stack dumps" test_only_hit --call-graph dwarf -c 2000000
fi
run_case "Lines that were replaced before the recording" test_replaced_before
run_case "Many lines for one range" test_one_range
run_case "Too little space for one process's names" test_no_space
run_case "An idle JIT" test_idle
finish_cases
