#!/bin/bash
# Source lines and inlined functions from a jitdump
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$(dirname "$0")/lib/environment.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

# report OPTION...: the rows that are about JIT code.
report() {
	perf report -i "$perf_data" --stdio -q "$@" 2> "$stderr"
}

# expect REGEX TEXT
expect() {
	grep -Eq -- "$1" <<< "$2" || fail "Expected '$1' in: $2"
}

# test_lines [RECORD OPTION...]: one address has two lines in turn.
test_lines() {
	local rows

	launch_script "$@" -- ready "dump:$test_dir" code:0 rows:0:a.src:10 load:0:one run:0:one \
		rows:0:b.src:20 load:0:two run:0:two || return
	[ $# -gt 0 ] || rm "$test_dir"/jit-*.dump
	rows=$(report --sort srcline)
	expect '[1-6][0-9]\...% +a\.src:10' "$rows" &&
		expect '[1-6][0-9]\...% +b\.src:20' "$rows" || return
	rows=$(perf script -i "$perf_data" -F comm,ip,srcline | paste -s -d ' ')
	expect 'one +[0-9a-f]+ +a\.src:10 .*two +[0-9a-f]+ +b\.src:20' "$rows"
}

# test_inlines RECORD OPTION...
test_inlines() {
	local script=(perf script -i "$perf_data" -F "ip,sym,srcline") chains

	start_workload "${jitscript[@]}" "dump:$test_dir" code:0 \
		"inlined:0:Lsome/Class;callee(I)V" load:0:caller ready \
		"spin:$test_dir/never:0:caller" &&
		record_attached "$workload_pid" 0.1 "$@" || return
	rm "$test_dir"/jit-*.dump
	chains=$("${script[@]}" --inline | tr -s '\n\t ' ' ')
	expect ' some\.Class\.callee\(int\) inner\.src:7 \(inlined\) [0-9a-f]+ caller ' "$chains" &&
		expect 'some\.Class\.callee\(int\) \(inlined\)' "$(report --inline)" &&
		expect 'caller outer\.src:3' \
			"$(report --inline -g graph,0,address -s sym,srcline)" || return
	chains=$(report --no-inline)
	expect caller "$chains" && ! expect callee "$chains" 2> /dev/null
}

test_inlines_dwarf() {
	has_unwinder || skip "perf has no unwinder" || return
	test_inlines --call-graph dwarf,1024
}

jitscript_setup
run_case "Lines from the recording" test_lines
run_case "Lines from the file" test_lines -N -k mono
run_case "Inlines, with frame pointers" test_inlines -g
run_case "Inlines, with DWARF" test_inlines_dwarf
finish_cases
