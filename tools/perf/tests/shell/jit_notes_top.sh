#!/bin/bash
# perf top says why JIT code has no name, or one that may be wrong
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# test_note REGEX STEP...
test_note() {
	rm -f "$go"
	start_workload "${jitscript[@]}" "${@:2}" ready "spin:$go:0:hot" &&
		top_shows "$workload_pid" "% of the samples $1"
}

jitscript_setup
run_case "No perf map" test_note "are in JIT code of .* with no name" code:0
run_case "Several names" test_note "have JIT names that may be wrong" jit:0:old jit:0:hot
finish_cases
