#!/bin/bash
# DWARF call graphs use the unwind tables in a jitdump
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$(dirname "$0")/lib/environment.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

# callers STEP...: prints the distinct callers of the function, which keeps no frame pointer.
callers() {
	launch_script --call-graph dwarf,1024 -- ready "dump:$test_dir" code:0 \
		frameless:0 "$@" load:0:hot run:0:hot || return
	rm "$test_dir"/jit-*.dump
	perf script -i "$perf_data" -F ip,sym --no-inline |
		awk 'is_hot { sub(/\..*/, "", $2); print $2 } { is_hot = $2 == "hot" }' | sort -u
}

test_table() {
	local without with

	without=$(callers) && with=$(callers table) || return
	[[ $with = run && $without != run ]] ||
		fail "Its caller is '$with' with a table, and '$without' with none"
}

need_symbols
jitscript_setup
need_machine_code
perf check feature -q libdw-dwarf-unwind || skip_all "perf does not unwind with libdw"
run_case "The caller of a function with no frame pointer" test_table
finish_cases
