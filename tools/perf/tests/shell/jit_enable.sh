#!/bin/bash
# perf record --jit-enable asks running runtimes for their names, and harms none
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

# What runs the workload, such as in a container.
runner=()

# start_runtime hotspot|dotnet HOW [STEP...]: sets $target to its pid, as perf sees it.
start_runtime() {
	rm -f "$go"
	start_workload "${runner[@]}" "${jitscript[@]}" code:0 "$1:$test_dir/lib:$2" "${@:3}" \
		ready "spin:$go:0:asked" || return
	target=$workload_job
	[ "${runner[0]}" != unshare ] || read -r target _ < "/proc/$target/task/$target/children"
	[ "${runner[0]}" = unshare ] ||
		profile_litter+=("/tmp/.java_pid$target" /tmp/dotnet-diagnostic-"$target"-*-socket)
}

# heard: what the runtime has been asked, on one line.
heard() {
	grep -v '^ready' "$workload_out" | uniq | paste -s -d ' '
}

has_heard() {
	[[ $(heard) = "$1" ]]
}

expect_heard() {
	wait_until has_heard "$1" || fail "It has heard: $(heard)"
}

# An earlier process with that pid may have left some.
has_no_files() {
	local names="@(.perf-jit-|.attach_pid|jit-|perf-)$workload_pid?(.*)" file

	for file in $(compgen -G "/proc/$target/root/tmp/$names"); do
		[ "$file" -ot "$PERF_CONFIG" ] || return
	done
}

expect_unharmed() {
	wait_until has_no_files && kill -0 "$target" || return
	touch "$go"
	wait "$workload_job" || fail "It exited with $?"
}

# record_until REGEX: until the runtime or perf has said that, and a little longer.
record_until() {
	local steps

	steps="$(declare -f wait_until fail wait_for_user_time)
		wait_until grep -Eq '$1' '$workload_out' '$record_log'
		wait_for_user_time $target 0.2"
	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" --jit-enable -p "$target" \
		-- bash -c "$steps" 2> "$record_log" || fail "$(cat "$record_log")"
}

expect_said() {
	stderr=$record_log expect_stderr "$1"
}

# test_twice RUNTIME HOW FIRST HEARD: a second recording works as the first.
test_twice() {
	start_runtime "$1" "$2" || return
	record_until "^$3" && expect_heard "$4" && expect_names asked || return
	wait_until has_no_files || return
	: > "$workload_out"
	record_until "^$3" && expect_heard "${4#signal }" && expect_names asked && expect_unharmed
}

test_hotspot() {
	test_twice hotspot "" load "signal load stopped"
}

test_dotnet() {
	test_twice dotnet 8.0.1 enable "enable disable"
}

test_snapshots() {
	local config=$test_dir/no-agent.config

	printf '[jit]\n\tjava-agent = none\n' | cat "$PERF_CONFIG" - > "$config"
	PERF_CONFIG=$config test_twice hotspot "" jcmd "signal jcmd" && expect_said 'has no agent'
}

test_launched() {
	launch_script --jit-enable -- code:0 "hotspot:$test_dir/lib" ready run:0:asked:1000 &&
		expect_names asked
}

# in_container CASE
in_container() {
	# shellcheck disable=SC2016
	local runner=(unshare -pmf --kill-child --mount-proc sh -c
		'exec 3< "$0" && mount -t tmpfs none /tmp && mkdir "$0" &&
		 mount --no-canonicalize --bind /proc/self/fd/3 "$0" && exec "$@"' "$test_dir")

	unshare -pmf --mount-proc true 2> /dev/null ||
		skip "this user may not make namespaces" || return
	"$@"
}

# as_another_user CASE
as_another_user() {
	local runner=("${as_nobody[@]}") jitscript=("$test_dir/bin/workload" test -w jitscript)

	[ "$EUID" -eq 0 ] || skip "only root can ask for another user" || return
	[ -d "$test_dir/bin" ] || share_with_nobody || return
	"$@"
}

# test_left_alone RUNTIME HOW MESSAGE [HEARD]
test_left_alone() {
	start_runtime "$1" "$2" && record_attached "$target" 0.3 --jit-enable || return
	expect_said "$3" && expect_heard "${4:-}" && expect_unharmed
}

test_mute() {
	start_runtime hotspot mute && record_until ^load || return
	expect_names 'asked=[unknown]' && expect_unharmed
}

test_perf_killed() {
	local perf_job

	start_runtime hotspot "" || return
	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" --jit-enable -p "$target" \
		2> "$record_log" &
	perf_job=$!
	expect_heard "signal load"
	kill -KILL "$perf_job"
	wait "$perf_job" 2> /dev/null
	expect_heard "signal load stopped" && expect_unharmed
}

# test_takes_over RUNTIME HOW FIRST HEARD: the second recording begins before the first ends.
test_takes_over() {
	local record first second status=0

	start_runtime "$1" "$2" || return
	record=(perf record "${profile_event[@]}" --no-bpf-event --jit-enable -p "$target" -q)
	"${record[@]}" -o "$perf_data.first" &
	first=$!
	expect_heard "$3" || status=1
	"${record[@]}" -o "$perf_data" &
	second=$!
	wait_for_user_time "$target" 1
	kill "$first"
	expect_heard "$4" || status=1
	kill "$second"
	wait "$first" "$second" 2> /dev/null
	[ "$status" -eq 0 ] && expect_unharmed
}

test_exits() {
	launch_script --jit-enable -- code:0 "dotnet:$test_dir/lib:8.0.1" ready run:0:asked:1000 &&
		expect_names asked || return
	target=self
	wait_until has_no_files
}

# started_with COMMAND... -- CASE...
started_with() {
	local runner=()

	while [ "$1" != -- ]; do
		runner+=("$1")
		shift
	done
	"${@:2}"
}

test_opt_in() {
	start_runtime hotspot "" && record_attached "$target" 0.2 || return
	expect_names 'asked=[unknown]' && expect_stderr -jit-enable && expect_heard ""
}

test_other_runtime() {
	head -c 65536 /dev/zero > "$test_dir/lib/beam.smp"
	rm -f "$go"
	start_workload "${jitscript[@]}" "file:$test_dir/lib/beam.smp" code:0 ready \
		"spin:$go:0:hot" || return
	target=$workload_pid
	record_until 'cannot be asked' && expect_said 'Start erl with'
}

test_top() {
	start_runtime dotnet 8.0.1 && top_shows "$target" '\] asked' --jit-enable &&
		expect_heard "enable disable" && expect_unharmed
}

shopt -s extglob
jitscript_setup
mkdir -m 777 "$test_dir/lib"
# The workload only looks at the agent, so any file will do.
printf '[jit]\n\tjava-agent = %s\n' "$PERF_CONFIG" >> "$PERF_CONFIG"

run_case "A JVM loads the agent" test_hotspot
run_case "A JVM with no agent writes snapshots" test_snapshots
run_case "A JVM that is launched" test_launched
run_case ".NET" test_dotnet
run_case "A JVM in a container" in_container test_hotspot
run_case ".NET in a container" in_container test_dotnet
run_case "Another user's JVM" as_another_user test_hotspot
run_case "Another user's .NET" as_another_user test_dotnet
run_case "No signal to one that would die" test_left_alone hotspot deaf 'has no handler'
run_case "No signal to one that is no JVM" test_left_alone hotspot alien 'has no handler'
run_case "No signal if attaching is off" test_left_alone hotspot +DisableAttachMechanism disabled
run_case "Not an old .NET" test_left_alone dotnet 6.0.3 'older than version 8'
run_case "Not a .NET that can hang" test_left_alone dotnet 10.0.1 'can hang'
run_case "Not a .NET that would die of a large file" started_with prlimit --fsize=1000000 -- \
	test_left_alone dotnet 8.0.1 'limit on the size'
run_case "Not a .NET that lists its code" started_with env DOTNET_PerfMapEnabled=3 -- \
	test_left_alone dotnet 8.0.1 'perf map already'
run_case "A .NET that exits leaves no files" test_exits
run_case "Two recordings of a JVM" test_takes_over hotspot "" "signal load" \
	"signal load stopped load"
run_case "Two recordings of .NET" test_takes_over dotnet 8.0.1 enable "enable disable enable"
run_case "A reply that makes no sense" test_left_alone dotnet junk 'did not answer' junk
run_case "No reply" test_mute
run_case "perf is killed" test_perf_killed
run_case "Nothing is asked without the option" test_opt_in
run_case "Other runtimes get advice" test_other_runtime
run_case "perf top" test_top
finish_cases
