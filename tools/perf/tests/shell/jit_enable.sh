#!/bin/bash
# perf record --jit-enable asks running runtimes for their names
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"
# shellcheck source=lib/jit_enable.sh
. "$(dirname "$0")/lib/jit_enable.sh"

expect_no_complaint() {
	! grep -e --jit-enable: -e 'Not saving' "$record_log" | grep -v 'each second' >&2
}

# test_twice RUNTIME HOW FIRST HEARD [STEP...]: a second recording works as the first.
test_twice() {
	start_runtime "$1" "$2" "${@:5}" || return
	record_until "^$3" && expect_heard "$4" && expect_names asked || return
	wait_until has_no_files || return
	: > "$workload_out"
	record_until "^$3" && expect_heard "${4#signal }" && expect_names asked && expect_unharmed
}

# test_hotspot [STEP...]
# shellcheck disable=SC2120 # run_case passes some.
test_hotspot() {
	test_twice hotspot "" jcmd "signal jcmd" "$@" && expect_no_complaint
}

# The JDK asks for a library by its soname, which need not be a part of its file's name.
test_needed_library() {
	local needed=$test_dir/libneeded-0.1.so own=$runtime_dir/libown.so
	local link=(cc -shared -fPIC -w -xc -)

	echo 'int sigaction(); int needed() { return sigaction(); }' |
		"${link[@]}" -o "$needed" -Wl,-soname,libneeded.so.1 2> /dev/null ||
		skip "there is no C compiler" || return
	echo 'int needed(); int own() { return needed(); }' |
		"${link[@]}" -o "$own" -xnone "$needed" &&
		test_hotspot "library:$needed" "library:$own"
}

test_dotnet() {
	test_twice dotnet 8.0.1 enable "enable disable" && expect_no_complaint
}

test_reading_off() {
	local config=$test_dir/off.config

	printf '[jit]\n\thotspot = false\n' | cat "$PERF_CONFIG" - > "$config"
	PERF_CONFIG=$config test_hotspot && expect_said 'as jit.hotspot is off'
}

test_argument_file() {
	echo "-cp app.jar" > "$test_dir/arguments"
	started_with env -C "$test_dir" -- test_hotspot @arguments
}

test_time_namespace() {
	unshare -fT true 2> /dev/null || skip "there are no time namespaces for this user" || return
	started_with unshare -fT --kill-child --boottime=1000 -- and_release test_dotnet
}

# The path of its socket is cut off in the middle of "dotnet-diagnostic".
test_long_tmpdir() {
	local folder

	printf -v folder '%s/%0*d' "$test_dir" $((92 - ${#test_dir})) 0
	mkdir "$folder" && started_with env TMPDIR="$folder" -- test_dotnet
}

test_launched() {
	launch_script --jit-enable -- code:0 "hotspot:$runtime_dir" ready run:0:asked:1000 &&
		expect_names asked
}

# test_overlap RUNTIME HOW FIRST LATER LAST: what it has heard while the first recording runs,
# when only the second does, and at the end.
test_overlap() {
	local first status=0

	start_runtime "$1" "$2" || return
	perf_data=$perf_data.first start_recording
	first=$record_job
	expect_heard "$3" || status=1
	start_recording
	wait_for_user_time "$target" 1
	stop_recording "$first"
	expect_heard "$4" && wait_for_user_time "$target" 0.5 && expect_heard "$4" || status=1
	stop_recording
	[ "$status" -eq 0 ] && expect_heard "$5" && expect_names asked && expect_unharmed
}

test_exits() {
	launch_script --jit-enable -- code:0 "dotnet:$runtime_dir:8.0.1" ready run:0:asked:1000 &&
		expect_names asked || return
	target=self
	wait_until has_no_files
}

test_opt_in() {
	start_runtime hotspot "" && record_attached "$target" 0.2 || return
	expect_names 'asked=[unknown]' && expect_stderr 'could not read' && expect_heard ""
}

# Its libjvm.so is no JVM, so asking brings no names.
test_not_advised_again() {
	local steps=("file:$test_dir/libjvm.so" private code:0 ready run:0:hot)

	echo Compiler.perfmap > "$test_dir/libjvm.so"
	truncate -s 64K "$test_dir/libjvm.so" && launch_script -- "${steps[@]}" &&
		expect_names 'hot=[unknown]' && expect_stderr 'Record with --jit-enable' &&
		launch_script --jit-enable -- "${steps[@]}" &&
		expect_names 'hot=[unknown]' && expect_stderr 'Start java with -agentpath'
}

# test_unread REMEDY [LIBRARY]: only the report says why.
test_unread() {
	start_runtime hotspot "" ${2:+"library:$test_dir/$2"} && record_attached "$target" 0.3 &&
		expect_no_complaint && expect_names 'asked=[unknown]' &&
		expect_stderr "could not read its code cache: it is not a HotSpot JVM\. $1" &&
		expect_unharmed
}

test_other_runtime() {
	head -c 65536 /dev/zero > "$runtime_dir/beam.smp"
	rm -f "$go"
	start_workload "${jitscript[@]}" "file:$runtime_dir/beam.smp" code:0 ready \
		"spin:$go:0:hot" || return
	target=$workload_pid
	record_until 'cannot be asked' && expect_said 'Start erl with'
}

test_top() {
	start_runtime dotnet 8.0.1 && top_shows "$target" '\] asked' --jit-enable &&
		expect_heard "enable disable" && expect_unharmed
}

jit_enable_setup

run_case "A JVM that cannot be read writes snapshots" test_hotspot
run_case "So does one with jit.hotspot=false" test_reading_off
run_case "A JVM that is launched" test_launched
run_case "A JVM with a library of its own" test_hotspot "library:$(type -P true)"
run_case "A JVM with a library that the JDK needs" test_needed_library
run_case "A JVM with an argument file" test_argument_file
run_case ".NET" test_dotnet
run_case ".NET in a time namespace" test_time_namespace
run_case ".NET with a long TMPDIR" test_long_tmpdir
run_case "A JVM in a container" in_container test_hotspot
run_case ".NET in a container" in_container test_dotnet
run_case "Another user's JVM" as_another_user test_hotspot
run_case "Another user's .NET" as_another_user test_dotnet
run_case "A .NET that exits leaves no files" test_exits
run_case "Two recordings of a JVM" test_overlap hotspot "" "signal jcmd" "signal jcmd" \
	"signal jcmd"
run_case "Two recordings of .NET" test_overlap dotnet 8.0.1 "enable" "enable" "enable disable"
run_case "Nothing is asked without the option" test_opt_in
run_case "Other runtimes get advice" test_other_runtime
run_case "A note does not advise it again" test_not_advised_again
run_case "A note on a JVM with no perf map command" test_unread 'Start java with -agentpath'
run_case "A note on OpenJ9" test_unread 'Start java with -Xjit:perfTool' libj9jit29.so
run_case "perf top" test_top
finish_cases
