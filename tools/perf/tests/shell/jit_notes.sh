#!/bin/bash
# perf report and perf script say why JIT code has no name
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"
# shellcheck source=lib/movetext.sh
. "$shelldir/lib/movetext.sh"

share='[0-9]+\.[0-9]% of the samples are in JIT code of hot \(pid [0-9]+\)'

# expect_note REGEX: each tool says it once, on stderr only, and not with -q.
expect_note() {
	local tool

	for tool in "report --stdio" script; do
		# shellcheck disable=SC2086
		timeout --foreground -s KILL 20 perf $tool -i "$perf_data" > "$test_dir/stdout" \
			2> "$stderr" && expect_stderr "$share$1" || return
		[ "$(cat "$stderr" "$test_dir/stdout" | grep -c "% of the samples")" -eq 1 ] ||
			fail "Not said once: $(cat "$stderr")" || return
		# shellcheck disable=SC2086
		perf $tool -q -i "$perf_data" > /dev/null 2> "$stderr" && expect_silence || return
	done
}

# expect_no_note [OPTION...]
# shellcheck disable=SC2120 # run_case passes some.
expect_no_note() {
	perf report --stdio -i "$perf_data" "$@" > /dev/null 2> "$stderr" && expect_silence &&
		perf script -i "$perf_data" "$@" > /dev/null 2> "$stderr" && expect_silence
}

test_no_map() {
	launch_script -- code:0 ready run:0:hot && expect_note " with no name: there is no perf map"
}

test_refused() {
	mkfifo "$workload_map" && expect_note ".*refused: it is not a regular file"
}

test_not_in_map() {
	rm "$workload_map" && echo "1000 10 elsewhere" > "$workload_map" &&
		expect_note ".*not in its perf map"
}

test_several_names() {
	local share='[0-9]% of the samples have JIT names that may be wrong, in hot \(pid [0-9]+\)'

	printf '%s 40 old\n%s 40 new\n' "$workload_info" "$workload_info" > "$workload_map" &&
		expect_note ": their addresses had several names"
}

test_one_name_twice() {
	printf '%s 40 hot\n%s 40 hot\n' "$workload_info" "$workload_info" > "$workload_map" &&
		expect_no_note
}

test_moved_library() {
	local share=${share/hot/[^ ]+}

	build_library && unaided "${movetext[@]}" "lib=$test_dir/lib.so" &&
		expect_note ".*recovery as moved text was denied: nothing shows"
}

test_replaced_program() {
	local share=${share/JIT code of hot/moved text of old}

	test_replaced_at_exit unaided && expect_note ".*the file is gone or was replaced"
}

# test_remedy FILE REGEX: a runtime is known by the files that it maps.
test_remedy() {
	head -c 65536 /dev/zero > "$test_dir/$1" &&
		launch_script -- "file:$test_dir/$1" private code:0 ready run:0:hot &&
		expect_note ".*no perf map in /tmp\. $2"
}

test_pe_file() {
	local share=${share/JIT code/PE files}

	printf MZ > "$test_dir/app.dll" && truncate -s 64K "$test_dir/app.dll" &&
		launch_script -- "file:$test_dir/app.dll" code:8 ready run:8:hot &&
		expect_note " with no name: perf has no symbols for them"
}

test_small_share() {
	launch_script -- jit:0:hot code:1 ready run:0:hot:400 run:1:rare:2 && expect_no_note
}

test_ordinary() {
	record_launched -- "${workload[@]}" noploop 1 && expect_no_note
}

jitscript_setup
# The first seven share a recording.
run_case "No perf map" test_no_map
run_case "Samples of other comms" expect_no_note --comms other
run_case "Samples of other symbols" expect_no_note --symbols other
run_case "A refused map" test_refused
run_case "Not in the map" test_not_in_map
run_case "Several names" test_several_names
run_case "One name twice" test_one_name_twice
run_case "Moved text of a library" test_moved_library
run_case "Moved text of a replaced program" test_replaced_program
run_case "The remedy for the JVM" test_remedy libjvm.so "Run 'jcmd"
run_case "The remedy for .NET" test_remedy libcoreclr.so "Start it with DOTNET_PerfMapEnabled"
run_case "The remedy for any other" test_remedy libpcre2.so "Have its JIT write"
run_case "A PE file" test_pe_file
run_case "A small share" test_small_share
run_case "An ordinary program" test_ordinary
finish_cases
