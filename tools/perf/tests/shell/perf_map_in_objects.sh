#!/bin/bash
# A perf map names the code of an ELF or PE file that has no symbol for it
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/environment.sh
. "$shelldir/lib/environment.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# The slots from 512 on are in the zeros behind the file's own bytes.
test_file() {
	local file=$test_dir/object

	"$1" > "$file" && truncate -s 64K "$file" || return
	shift
	launch_script "$@" -- "file:$file" ready jit:600:hot code:700 run:600:hot \
		run:700:unlisted && remove_maps && expect_names hot || return
	perf script -i "$perf_data" -q -G -F comm,ip,sym,dso |
		grep -q "unlisted .*\[unknown\] ($file)" || fail "Unlisted code has lost its file"
}

test_over_jit_code() {
	local file=$test_dir/object

	elf_header > "$file" && truncate -s 64K "$file" &&
		launch_script -- ready jit:600:old run:600:old "file:$file" code:600 \
			run:600:unlisted && expect_names old
}

# Attached, or with no saved names, perf cannot tell whether the line or the file came first.
test_order_unknown() {
	local steps=(jit:600:old "file:$test_dir/object" code:600 sleep:50 ready)

	elf_header > "$test_dir/object" && truncate -s 64K "$test_dir/object" &&
		attach_script "${steps[@]}" "await:$go" run:600:unlisted &&
		expect_names unlisted=old && expect_stderr "may be wrong.* they are in a file" &&
		launch_script -N -- "${steps[@]}" run:600:unlisted &&
		expect_names unlisted=old && expect_stderr "may be wrong.* they are in a file"
}

test_file_is_gone() {
	test_file elf_header && rm "$test_dir/object" && expect_names hot
}

# Unlisted JIT code would show that the snapshot is too old.
test_stripped_code() {
	rm -f "$go"
	elf_header > "$test_dir/object" && truncate -s 64K "$test_dir/object" &&
		start_workload "${jitscript[@]}" "file:$test_dir/object" code:700 ready \
			"await:$go" run:700:unlisted at:20000000 code:0 run:0:hot &&
		echo "20000000 40 hot" > "$workload_map" && sleep 0.05 &&
		attach_and_go "$workload_pid" && expect_names hot && expect_silence
}

elf_header() {
	head -c 64 "$(command -v perf)"
}

pe_header() {
	printf MZ
}

test_own_symbols_win() {
	has_symbols || skip "perf is stripped" || return
	record_launched -- sh -c 'echo "ready $$"; echo "0 7fffffffffff all" > /tmp/perf-$$.map
				  exec "$@"' sh "${workload[@]}" noploop 1 || return
	perf report -q -i "$perf_data" --stdio -s sym | head -n 1 | grep -q noploop ||
		fail "The perf map has replaced the file's symbols"
}

jitscript_setup
run_case "An ELF file" test_file elf_header
run_case "A PE file" test_file pe_header
run_case "With frame pointer call graphs" test_file elf_header -g
run_case "With DWARF call graphs" test_file elf_header --call-graph dwarf,512
run_case "The file is gone" test_file_is_gone
run_case "A file in the place of JIT code" test_over_jit_code
run_case "The same, where perf cannot tell" test_order_unknown
run_case "Code with no symbols casts no doubt on a snapshot" test_stripped_code
run_case "A file's own symbols come first" test_own_symbols_win
finish_cases
