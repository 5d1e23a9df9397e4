#!/bin/bash
# Call graphs of real runtimes are whole, or perf says why not
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$(dirname "$0")/lib/environment.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

# record_kind KIND CALL_GRAPH [DEPTH]
record_kind() {
	record_launched --call-graph "$2" -- \
		"${workload[@]}" jit_stacks "$1" "${3:-0}"
}

# stacks [OPTION...]: one line a sample, the leaf first.
stacks() {
	perf script -i "$perf_data" --no-inline -F comm,ip,sym "$@" 2> "$stderr" |
		awk -v RS= -F '\n' '{
			for (i = 2; i <= NF; i++) {
				split($i, frame, " ")
				printf "%s;", frame[2]
			}
			print ""
		}'
}

# test_whole KIND FRAME
test_whole() {
	local all whole

	record_kind "$1" dwarf,32768 && stacks --comms stacks-ready > "$test_dir/stacks" || return
	all=$(wc -l < "$test_dir/stacks")
	whole=$(grep -c "^jit_stacks_leaf;$2;jit_stacks_caller;.*;main;" "$test_dir/stacks")
	[ $((whole * 2)) -gt "$all" ] ||
		fail "$whole of $all are whole: $(sort "$test_dir/stacks" | uniq -c | sort -rn)" ||
		return
	[ "$(grep -c '^jit_stacks_leaf;' "$test_dir/stacks")" -eq "$whole" ] && expect_silence
}

test_never_empty() {
	cp "$(command -v sh)" "$test_dir/gone"
	# shellcheck disable=SC2016
	record_launched -N --call-graph dwarf,1024 -- "$test_dir/gone" -c \
		'i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done' || return
	rm "$test_dir/gone"
	! stacks | grep -qx '' || fail "Some chains are empty"
}

expect_note() {
	expect_stderr "^Warning: [0-9.]+% of the samples have a call chain [^%]*$1[^%]*$"
}

# test_broken KIND CALL_GRAPH MESSAGE [DEPTH]
test_broken() {
	record_kind "$1" "$2" "$4" && stacks > /dev/null && expect_note "$3"
}

test_max_stack() {
	record_kind python dwarf,32768 150 || return
	stacks --max-stack 127 > /dev/null && expect_note 'Raise --max-stack' || return
	stacks --max-stack 1000 > /dev/null && expect_silence || return
	stacks --max-stack 5 > /dev/null && expect_silence
}

test_largest_dump() {
	local profile_event=(-e cpu-clock:u -F 100)

	record_kind python dwarf,65528 10000 && stacks --max-stack 20000 > /dev/null || return
	expect_note 'at 64 KiB'
}

# The chains end as with "no-fp", but in the function that Erlang's stacks begin with.
test_true_bottom() {
	record_launched -N -g -- "${workload[@]}" jit_stacks no-fp 0 &&
		sed -i 's/no_fp$/erts_beamasm:normal_exit/' "$workload_map" &&
		stacks > "$test_dir/stacks" && grep -q 'normal_exit;$' "$test_dir/stacks" &&
		expect_silence
}

test_not_broken() {
	record_kind deep fp && stacks > /dev/null && expect_silence
}

need_machine_code
need_symbols
jitscript_setup
profile_event=(-e cpu-clock:u -F 1000)

run_case "No frame pointer, with -g" test_broken no-fp fp 'no frame pointer'
run_case "Whole stacks need no note" test_not_broken
run_case "Nor do those that end at a runtime's bottom" test_true_bottom
for unwinder in libdw-dwarf-unwind libunwind; do
	perf check feature -q $unwinder || continue

	# A perf that has no choice of unwinders ignores this.
	style=${unwinder%%-*}
	printf '[unwind]\n\tstyle = %s\n' "$style" >> "$PERF_CONFIG"
	run_case "$style: code that is mapped twice" test_whole copy jit_stacks_hop
	run_case "$style: CPython's trampoline" test_whole python py::hop:a.py
	run_case "$style: a return to a stub" test_whole barrier 'thawed;stub'
	run_case "$style: no chain is empty" test_never_empty
	run_case "$style: no frame pointer" test_broken no-fp dwarf 'no frame pointer'
	run_case "$style: a short stack dump" test_broken deep dwarf,1024 'dwarf,65528'
	run_case "$style: the same, in native code" test_broken python dwarf,1024 'dwarf,65528' 100
	run_case "$style: the largest stack dump is too short" test_largest_dump
	run_case "$style: too many frames" test_max_stack
done
finish_cases
