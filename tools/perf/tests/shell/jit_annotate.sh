#!/bin/bash
# perf annotate shows JIT code that perf record --jit-code saved
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# The first instruction of each variant of the workload's function.
case $(uname -m) in
aarch64) variant=(subs cbnz) ;;
*) variant=(dec 'add.*0xff') ;;
esac

annotate() {
	perf annotate -i "$perf_data" --stdio "$@" 2> "$stderr" < /dev/null
}

# expect_code SYMBOL VARIANT
expect_code() {
	local out

	out=$(annotate "$1")
	grep -Eq ": +${variant[$2]}" <<< "$out" && ! grep -Eq ": +${variant[!$2]}" <<< "$out" &&
		grep -Eq '^ +[1-9][0-9]+\.[0-9]+ +: ' <<< "$out" && return
	fail "Expected variant $2 with samples for $1, got: $out $(cat "$stderr")"
}

expect_no_code() {
	! annotate "$1" | grep -Eq ": +(${variant[0]}|${variant[1]})" ||
		fail "$1 has code" || return
	expect_stderr "$2"
}

test_launched() {
	launch_script --jit-code -- "$@" jit:0:hot ready run:0:hot:300 && remove_maps &&
		rm -rf "$buildid_dir" && expect_code hot 0
}

test_pipe() {
	pipe_script --jit-code -- jit:0:hot ready run:0:hot:300 && remove_maps && expect_code hot 0
}

test_attached() {
	rm -f "$go"
	start_workload "${jitscript[@]}" jit:0:hot:1 ready "await:$go" run:0:hot:300 &&
		attach_and_go "$workload_pid" --jit-code && remove_maps && expect_code hot 1
}

test_reuse() {
	launch_script --jit-code -- ready jit:9:pause jit:0:first:0 run:0:first:300 \
		run:9:pause:100 jit:0:second:1 run:0:second:300 &&
		expect_code first 0 && expect_code second 1
}

test_same_name() {
	launch_script --jit-code -- ready jit:0:hot:0 run:0:hot:300 jit:0:hot:1 run:0:hot:300 &&
		expect_no_code hot "cannot be sure"
}

test_limit() {
	launch_script --jit-code=96B -- ready jit:2:cold jit:0:fits jit:1:over run:0:fits:300 \
		run:1:over &&
		expect_code fits 0 && expect_no_code over "limit of --jit-code" &&
		stderr=$record_log expect_stderr "limit of --jit-code was reached"
}

test_exact_fit() {
	launch_script --jit-code=64B -- ready jit:0:fits run:0:fits:300 && expect_code fits 0 ||
		return
	! grep "limit of --jit-code" "$record_log" || fail "Nothing was left out"
}

test_not_asked() {
	launch_script -- jit:0:hot ready run:0:hot && expect_no_code hot "perf record --jit-code"
}

test_no_cache() {
	! perf record -N --jit-code -o "$perf_data" true 2> "$stderr" &&
		expect_stderr "needs saved perf maps"
}

command -v objdump > /dev/null || skip_all "there is no objdump"
jitscript_setup
run_case "Launched" test_launched
run_case "Shared memory" test_launched shared
run_case "Attached" test_attached
run_case "A pipe" test_pipe
run_case "An address is used again" test_reuse
run_case "One name, other code" test_same_name
run_case "The limit" test_limit
run_case "Code that just fits" test_exact_fit
run_case "Without --jit-code" test_not_asked
run_case "With -N" test_no_cache
finish_cases
