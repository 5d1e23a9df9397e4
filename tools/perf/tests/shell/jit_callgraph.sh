#!/bin/bash
# DWARF call graphs through JIT code
# SPDX-License-Identifier: GPL-2.0

# The library sets most variables, and calls the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$(dirname "$0")/lib/environment.sh"

# One line a sample, the leaf first, as flame graph tools read perf script.
fold_stacks() {
	perf script -i "$perf_data" --no-inline -F comm,ip,sym "$@" 2> /dev/null |
		awk -v RS= -F '\n' '{
			for (i = 2; i <= NF; i++) {
				split($i, frame, " ")
				printf "%s;", frame[2]
			}
			print ""
		}'
}

# Of the stacks in $1 that end in $2, nearly all have the callers $3. The rest
# may have been sampled while their leaf had no frame.
expect_callers() {
	local all right

	all=$(grep -c "^$2;" "$1")
	right=$(grep -cE "^$2;$3" "$1")
	[[ $all -gt 0 && $((right * 100)) -ge $((all * 90)) ]] && return
	fail "$right of $all samples in $2 have the callers '$3':" \
		"$(sort "$1" | uniq -c | sort -rn | head)"
}

outer_frames='jit_calls_middle;jit_inner;jit_outer;jit_calls_entry;.*;main;'

test_mixed_stacks() {
	expect_callers "$stacks" jit_leaf "$outer_frames" &&
		expect_callers "$stacks" jit_calls_leaf "jit_outer;$outer_frames"
}

test_no_invented_frames() {
	expect_callers "$stacks" jit_stray_to_native '$' &&
		expect_callers "$stacks" jit_stray_to_jit '$'
}

test_max_stack() {
	fold_stacks --max-stack 3 > "$test_dir/short"
	expect_callers "$test_dir/short" jit_leaf 'jit_calls_middle;jit_inner;$' &&
		expect_callers "$test_dir/short" jit_calls_leaf 'jit_outer;jit_calls_middle;$'
}

test_caller_order() {
	perf report -i "$perf_data" --stdio --no-children --no-inline -s sym \
		-g folded,0,caller > "$test_dir/report" || return
	grep -q ';main;.*;jit_calls_entry;jit_outer;jit_inner;jit_calls_middle;jit_leaf$' \
		"$test_dir/report" || fail "No stack leads from main() to jit_leaf"
}

need_machine_code
has_unwinder || skip_all "perf is built with no DWARF unwinder"
need_symbols
profile_setup
stacks=$test_dir/stacks

# The stack dump has to reach main(), and perf's own frames are large.
profile_event=(-e cpu-clock:u -F 500 --call-graph "dwarf,32768")
record_launched -- "${workload[@]}" jit_calls 0.3 || exit 1

for unwinder in libdw-dwarf-unwind libunwind; do
	perf check feature -q $unwinder || continue

	# A perf that has no choice of unwinders ignores this.
	style=${unwinder%%-*}
	printf '[unwind]\n\tstyle = %s\n' "$style" >> "$PERF_CONFIG"
	fold_stacks > "$stacks"
	run_case "$style: stacks go on through JIT code to main()" test_mixed_stacks
	run_case "$style: a frame pointer to data ends the stack" test_no_invented_frames
	run_case "$style: --max-stack counts frames of both kinds" test_max_stack
	run_case "$style: callers first" test_caller_order
done
finish_cases
