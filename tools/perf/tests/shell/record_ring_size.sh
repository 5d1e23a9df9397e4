#!/bin/bash
# perf record has larger ring buffers for DWARF call graphs, where it may
# SPDX-License-Identifier: GPL-2.0

# The library sets most variables, and calls the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$(dirname "$0")/lib/environment.sh"

# What runs perf.
runner=()

# ring_size [RECORD OPTION...]: prints it in bytes. There is one ring, on any machine.
ring_size() {
	"${runner[@]}" perf record -v "${profile_event[@]}" --no-bpf-event --per-thread \
		-o "$perf_data" "$@" true > /dev/null 2> "$record_log"
	# It may fail to map that, if other recordings have used up this user's locked memory.
	sed -n '0,/^mmap size/s/^mmap size \([0-9]*\)B/\1/p' "$record_log" | grep . ||
		fail "$(cat "$record_log")"
}

# expect_size -gt|-eq [RECORD OPTION...]: with DWARF call graphs, against none.
expect_size() {
	local usual got

	usual=$(ring_size "${@:2}") &&
		got=$(ring_size --call-graph dwarf "${@:2}") || return
	test "$got" "$1" "$usual" || fail "The ring has $got bytes, and usually $usual"
}

test_larger() {
	[ "$(ulimit -l)" = unlimited ] || [ "$(ulimit -l)" -ge 8192 ] ||
		skip "less than 8 MiB may be locked" || return
	[ "$(ring_size)" -lt $((4 << 20)) ] || skip "the usual ring is as large" || return
	expect_size -gt
}

test_compressed() {
	perf check feature -q zstd || skip "perf has no zstd" || return
	expect_size -eq -z
}

test_may_not_lock() {
	local runner=(prlimit --memlock=0)

	[ "$EUID" -ne 0 ] || runner+=(setpriv --bounding-set -ipc_lock)
	expect_size -eq
}

profile_setup
has_unwinder || skip_all "perf has no unwinder"
run_case "By default" test_larger
run_case "Not with -m" expect_size -eq -m 16
run_case "Not with --overwrite" expect_size -eq --overwrite
run_case "Not with --max-size" expect_size -eq --max-size 10M
run_case "Not for a pipe" expect_size -eq -o -
run_case "Not with -z" test_compressed
run_case "Not where it may lock no more memory" test_may_not_lock
finish_cases
