#!/bin/bash
# perf map reader: untidy, hostile and growing files
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# write_map FORMAT: each %s in it is the address of the function that was sampled.
write_map() {
	local format=${1//%s/$workload_info}

	rm -f "$workload_map"
	# shellcheck disable=SC2059
	printf "$format" > "$workload_map"
}

expect_symbol() {
	local got

	got=$(jit_samples "${@:2}" | sort -u)
	[ "$got" = "hot $1" ] || fail "Expected the name '$1', got: ${got:0:200}"
}

test_line() {
	write_map "$1" && expect_symbol "$2" && expect_silence
}

test_later_line() {
	write_map '%s 40 old\n%s 40 new\n' && expect_symbol new
}

test_bad_lines() {
	write_map '# fine\n%s 0 empty\nzz 40 word\nffffffffffffffff 2 over\n%s 40 good\n' &&
		expect_symbol good || return
	expect_stderr "^$workload_map: skipped 2 bad lines, first line 3: START or SIZE is not"
}

test_long_name() {
	write_map "%s 40 $(head -c 70000 /dev/zero | tr '\0' x)\n"
	jit_samples | grep -q 'x\.\.\.\[cut\]$' || fail "perf script shows no mark" || return
	perf report -i "$perf_data" --stdio -s sym 2> "$stderr" | grep -q 'x\.\.\.\[cut\]' ||
		fail "perf report shows no mark"
}

test_one_row() {
	local rows

	# No instruction begins at the byte of "inner".
	write_map "%s 40 outer\n$(printf %x $((0x$workload_info + 1))) 1 inner\n"
	rows=$(perf report -i "$perf_data" --stdio -s sym 2> "$stderr" | grep -c 'outer\|inner')
	[ "$rows" -eq 1 ] || fail "Expected one row, got $rows"
}

test_fifo() {
	rm -f "$workload_map" && mkfifo "$workload_map" || return
	timeout --foreground -s KILL 20 perf report -i "$perf_data" --stdio > /dev/null \
		2> "$stderr" || fail "perf report did not finish" || return
	expect_stderr "Not reading $workload_map: it is not a regular file"
}

test_huge_file() {
	write_map '%s 40 hot\n' && truncate -s 5G "$workload_map" ||
		skip "cannot make a file of 5 GiB" || return
	expect_symbol "[unknown]" && expect_stderr "larger than 4 GiB"
}

test_symfs() {
	write_map '%s 40 from_symfs\n' && mkdir -p "$test_dir/symfs/tmp" &&
		mv "$workload_map" "$test_dir/symfs/tmp" &&
		expect_symbol from_symfs --symfs "$test_dir/symfs" || return
	rm "$test_dir/symfs$workload_map" && write_map '%s 40 from_tmp\n' &&
		expect_symbol from_tmp --symfs "$test_dir/symfs"
}

test_demangling() {
	write_map '%s 40 _ZN3foo3barEi\n'
	perf check feature -q libelf || skip "perf is built without libelf" || return
	jit_samples | grep -q "^hot foo::bar" || fail "Not demangled" || return
	expect_symbol _ZN3foo3barEi --no-demangle
}

wait_for_row() {
	wait_for_top "[0-9]%.* $1\\b"
}

test_top() {
	start_workload "${jitscript[@]}" code:0 code:1 ready "spin:$go.1:0:first" line:0:appeared \
		"spin:$go.2:0:first" line:1:grew "spin:$go.3:1:second" own line:1:rewritten \
		"spin:$go.4:1:third" || return

	start_top "$workload_pid"
	wait_for_row "0x0*${workload_info%?}." && touch "$go.1" &&
		wait_for_row appeared && touch "$go.2" &&
		wait_for_row grew && touch "$go.3" &&
		wait_for_row rewritten
}

jitscript_setup
launch_script -N -- code:0 ready run:0:hot:20 || exit 1

run_case "No final newline" test_line '%s 40 gamma' gamma
run_case "A short name" test_line '%s 40 f\n' f
run_case "A BOM and CRLF" test_line '\xef\xbb\xbf%s 40 alpha\r\n' alpha
run_case "Control bytes" test_line '%s 40 a\033[2Jb\n' 'a\x1b[2Jb'
run_case "A Java name" test_line '%s 40 Lfoo/Bar;baz(I)V\n' 'Lfoo/Bar;baz(I)V'
run_case "Demangling" test_demangling
run_case "The later line wins" test_later_line
run_case "An entry that is cut in two" test_one_row
run_case "Bad lines" test_bad_lines
run_case "A long name" test_long_name
run_case "A FIFO" test_fifo
run_case "A huge file" test_huge_file
run_case "--symfs" test_symfs
run_case "perf top" test_top
finish_cases
