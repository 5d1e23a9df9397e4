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

# Not "hot", which the workload takes as its comm.
program='perf[^ ]*'
share="[0-9]+\.[0-9]% of the samples are in JIT code of $program \(pid [0-9]+\)"
any_jit='Have its JIT write'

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
	local share="[0-9]% .* have JIT names that may be wrong, in $program \(pid [0-9]+\)"

	printf '%s 40 old\n%s 40 new\n' "$workload_info" "$workload_info" > "$workload_map" &&
		expect_note ": their addresses had several names"
}

test_one_name_twice() {
	printf '%s 40 hot\n%s 40 hot\n' "$workload_info" "$workload_info" > "$workload_map" &&
		expect_no_note
}

test_moved_library() {
	local share=${share/"$program"/[^ ]+}

	build_library && unaided "${movetext[@]}" "lib=$test_dir/lib.so" &&
		expect_note ".*recovery as moved text was denied: nothing shows"
}

test_replaced_program() {
	local share=${share/JIT code of "$program"/moved text of old}

	test_replaced_at_exit unaided && expect_note ".*the file is gone or was replaced"
}

# test_remedy REGEX FILE[=TEXT]...: a runtime is known by the files that it maps,
# and its version by their text. REGEX is for all that follows the cause.
test_remedy() {
	local spec file steps=() config=$test_dir/remedy.config

	# These files are no JVM, so perf is not to look for one in memory.
	printf '[jit]\n\thotspot = false\n' | cat "$PERF_CONFIG" - > "$config"
	local -x PERF_CONFIG=$config

	for spec in "${@:2}"; do
		file=$test_dir/${spec%%=*}
		mkdir -p "${file%/*}" && echo "${spec#*=}" > "$file" &&
			truncate -s 64K "$file" || return
		steps+=("file:$file" private)
	done
	launch_script -- "${steps[@]}" code:0 ready run:0:hot &&
		expect_note ".*no perf map in /tmp\. $1"
}

# The flag is the name of a file that the workload makes, and so on the command line.
test_given() {
	truncate -s 64K "$test_dir/node" &&
		launch_script -- "file:$test_dir/node" private "touch:$test_dir/--perf-basic-prof" \
			code:0 ready run:0:hot && expect_note ".*no perf map in /tmp\. $"
}

test_before_exec() {
	truncate -s 64K "$test_dir/node" &&
		launch_script -- "file:$test_dir/node" private exec code:0 ready run:0:hot &&
		expect_note ".*no perf map in /tmp\. $any_jit"
}

test_several_processes() {
	launch_script -- code:0 ready fork run:0:one end fork run:0:two end run:0:three wait &&
		expect_note " and 2 more with no name"
}

test_small_second_cause() {
	launch_script -- code:0 ready fork own jit:1:listed run:0:rare:2 ready end \
		run:0:hot:400 wait && expect_note " with no name: there is no perf map"
}

test_attached_to_moved_text() {
	local share=${share/JIT code of "$program"/moved text of [^ ]+}

	turned_off attached "${movetext[@]}" what=page &&
		expect_note ".*moved before the recording began"
}

test_tui() {
	perf check feature -q libslang && command -v script > /dev/null || return 2
	launch_script -- code:0 ready run:0:hot || return
	# A window would take the first key, and leave the browser open.
	echo q | TERM=xterm timeout -s KILL 20 script -qec "stty cols 200 rows 25
		perf report --tui -i $perf_data" /dev/null > "$stderr"
	! grep -q 'Press any key' "$stderr" || fail "There is a window" || return
	expect_stderr "Quit to see why .*$share with no name:.*there is no perf map"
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
run_case "Moved text, and a perf that did not look for it" test_attached_to_moved_text
run_case "HotSpot" test_remedy "(Record with .*|Start java .*AtExit)\. $" \
	"libjvm.so=DumpPerfMapAtExit Compiler.perfmap"
run_case "An old HotSpot" test_remedy "(Record with this version.*)?$" libjvm.so
run_case "OpenJ9" test_remedy "Start java with -XX:\+PerfTool" \
	libjvm.so libj9jit29.so=-XX:+PerfTool
run_case "An old .NET" test_remedy "Start it with DOTNET_PerfMapEnabled" \
	Microsoft.NETCore.App/6.0.3/libcoreclr.so
run_case "A .NET that can hang" test_remedy "Update" Microsoft.NETCore.App/10.0.9/libcoreclr.so
run_case "The same, self-contained" test_remedy "Update" "libcoreclr.so=@(#)Version 10.0.926.1"
run_case "Node" test_remedy "Start node" node
run_case "A name like Node's" test_remedy "$any_jit" node_exporter
run_case "Another JIT in Python" test_remedy "$any_jit" python3.12
run_case "Another JIT in PHP" test_remedy "$any_jit" php8.2
run_case "Two runtimes" test_remedy "$any_jit" node libjvm.so
run_case "A runtime from before an exec" test_before_exec
run_case "A flag that was given" test_given
run_case "One note for several processes" test_several_processes
run_case "No note for a small second cause" test_small_second_cause
run_case "No window in the TUI" test_tui
run_case "A PE file" test_pe_file
run_case "A small share" test_small_share
run_case "An ordinary program" test_ordinary
finish_cases
