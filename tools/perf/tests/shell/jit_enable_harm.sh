#!/bin/bash
# perf record --jit-enable harms no runtime, and says why names are missing
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"
# shellcheck source=lib/jit_enable.sh
. "$(dirname "$0")/lib/jit_enable.sh"

# test_says MESSAGE HEARD RUNTIME HOW [STEP...]
test_says() {
	start_runtime "${@:3}" && record_until "$1" || return
	expect_said "$1" && expect_heard "$2" && expect_unharmed
}

# test_no_handler HOW: it may yet get one, so perf says so only at the end.
test_no_handler() {
	start_runtime hotspot "$1" && record_attached "$target" 0.3 --jit-enable || return
	expect_said 'has no handler' && expect_heard "" && expect_unharmed
}

# with_tmp OPTIONS CASE...
with_tmp() {
	tmp_options=$1 in_container "${@:2}"
}

# test_argument_file MESSAGE [TEXT]: with no TEXT, there is no such file.
test_argument_file() {
	rm -f "$test_dir/arguments"
	[ $# -eq 1 ] || echo "$2" > "$test_dir/arguments"
	test_says "$1" "" hotspot "" "@$test_dir/arguments"
}

test_own_map() {
	start_runtime dotnet 8.0.1 own && record_until 'perf map already' || return
	rm "$workload_map" && expect_heard "" && expect_unharmed
}

is_sanitized() {
	nm -D "${workload[0]}" | grep -q __sanitizer_
}

test_embedded() {
	local jitscript=("${workload[@]}" jitscript)

	! is_sanitized || skip "a sanitizer has a sigaction() of its own" || return
	test_says 'workload sets signal handlers' "" hotspot ""
}

test_map_is_kept() {
	start_runtime hotspot "" own && record_until 'overwritten|^jcmd' && rm "$workload_map" ||
		return
	expect_heard "" && expect_unharmed
}

# A file in a tmpfs counts against the limit, which has 64 MiB to spare.
test_memory_limit() {
	local root=/sys/fs/cgroup limit=memory.max cgroup status=0

	! is_sanitized || skip "a sanitizer needs too much memory" || return
	[ -e "$root/cgroup.controllers" ] || root+=/memory limit=memory.limit_in_bytes
	cgroup=$root/${test_dir##*/}
	mkdir "$cgroup" 2> /dev/null || skip "this user may not make a cgroup" || return
	if echo 64M 2> /dev/null > "$cgroup/$limit"; then
		# shellcheck disable=SC2016
		runner+=(sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$cgroup")
		and_release test_says "$@" || status=$?
	else
		skip "there is no memory controller" || status=$?
	fi
	wait_until rmdir "$cgroup" 2> /dev/null
	return "$status"
}

test_top_says() {
	start_runtime dotnet 6.0.3 || return
	start_top "$target" --jit-enable
	wait_for_top 'older than' || return
	stop_top || return
	tail -n 2 "$top_out" | grep -q 'older than' || fail "$(tail -n 5 "$top_out")"
}

test_thread_limit() {
	# Root has no such limit.
	if [[ $EUID -eq 0 && ${#runner[@]} -eq 0 ]]; then
		as_another_user test_thread_limit
		return
	fi
	start_runtime hotspot "" && "${runner[@]}" prlimit --pid "$target" --nproc=1 || return
	record_until 'limit on threads|^signal' && expect_heard "" && wait_until has_no_files
}

test_perf_task_limit() {
	start_runtime hotspot "" || return
	! prlimit --nproc=8 "${record[@]}" -o "$perf_data" -p "$target" sleep 1 2> "$record_log" &&
		expect_said 'needs more room' && expect_heard "" && expect_unharmed
}

test_long_pause() {
	local status=0

	rm -f "$go.pause"
	start_runtime hotspot "" "pause:$go.pause" || return
	start_recording
	wait_until grep -q jit-enable: "$record_log" && expect_said 'goes on waiting' &&
		touch "$go.pause" && expect_heard "signal jcmd" || status=1
	wait_for_user_time "$target" 0.2
	stop_recording
	[ "$status" -eq 0 ] && expect_names asked && expect_unharmed
}

# test_ends_in_pause RUNTIME HOW FIRST HEARD
test_ends_in_pause() {
	rm -f "$go.pause"
	start_runtime "$1" "$2" "pause:$go.pause" && record_until "^$3" || return
	touch "$go.pause"
	expect_said 'when the recording ended' && wait_until has_no_files && expect_heard "$4" &&
		expect_unharmed
}

test_exits_in_pause() {
	launch_script --jit-enable -- code:0 "pause:$go" "hotspot:$runtime_dir" ready \
		run:0:asked:300 && expect_said 'exited before' || return
	target=self
	wait_until has_no_files
}

test_mute() {
	start_runtime hotspot mute && record_until ^jcmd || return
	expect_names 'asked=[unknown]' && expect_said 'A helper stays' && touch "$go" || return
	target=self
	wait_until has_no_files
}

test_no_runtime() {
	launch_script --jit-enable -- code:0 ready run:0:hot && expect_said 'No JVM or .NET'
}

test_perf_killed() {
	start_runtime hotspot "" || return
	start_recording
	expect_heard "signal jcmd"
	kill -KILL "$record_job"
	wait "$record_job" 2> /dev/null
	expect_heard "signal jcmd" && expect_unharmed
}

# Sets $helper to the other process that has the workload's lock folder open.
find_helper() {
	helper=$(find /proc/[0-9]*/fd -lname "/tmp/.perf-jit-$target" ! -path "/proc/$target/*" \
		-print -quit 2> /dev/null | cut -d / -f 3)
	[ -n "$helper" ] || fail "No helper holds the lock"
}

test_helper_killed() {
	local status=0

	start_runtime dotnet 8.0.1 || return
	start_recording
	expect_heard enable && find_helper && kill -KILL "$helper" &&
		wait_until grep -q 'lost its helper' "$record_log" || status=1
	stop_recording
	[ "$status" -eq 0 ] && record_attached "$target" 0.3 --jit-enable && expect_names asked &&
		expect_heard "enable disable" && expect_unharmed
}

test_cgroup_killed() {
	local root=/sys/fs/cgroup cgroup perf_runner

	[ -e "$root/cgroup.controllers" ] || root+=/unified
	cgroup=$root/${test_dir##*/}
	[[ $EUID -eq 0 && -e $root/cgroup.controllers ]] && mkdir "$cgroup" 2> /dev/null ||
		skip "this user may not make a cgroup" || return
	# shellcheck disable=SC2016
	perf_runner=(sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$cgroup")

	if start_runtime dotnet 8.0.1; then
		start_recording
		expect_heard enable
		{ xargs kill -KILL < "$cgroup/cgroup.procs"; wait "$record_job"; } 2> /dev/null
	fi
	wait_until rmdir "$cgroup" 2> /dev/null && expect_heard "enable disable" && expect_unharmed
}

has_let_go() {
	! readlink "/proc/$helper/cwd" "/proc/$helper"/fd/* | grep -q ^/tmp
}

# test_lets_go RUNTIME HOW HEARD FILE: once it has exited, and before FILE is removed.
test_lets_go() {
	local perf_runner=(env -C "$test_dir") status=0

	start_runtime "$1" "$2" || return
	# A second process keeps the recording going.
	start_recording -p "$target,$$"
	expect_heard "$3" && find_helper && touch "$go" && wait "$workload_job" &&
		wait_until has_let_go && [ -e "/tmp/${4//PID/$target}" ] || status=1
	target=self
	wait_until has_no_files || status=1
	stop_recording
	return "$status"
}

jit_enable_setup

run_case "No signal to one that would die" test_no_handler deaf
run_case "No signal to one that is no JVM" test_no_handler alien
run_case "No signal if attaching is off" test_says disabled "" hotspot +DisableAttachMechanism
run_case "Nor if an argument file says so" test_argument_file 'has attaching disabled' \
	'-cp . "-XX:+DisableAttachMechanism"'
run_case "Nor if that file is gone" test_argument_file 'unreadable'
run_case "No signal if a library may take it" test_says 'bash sets signal handlers' "" \
	hotspot "" "library:$BASH"
run_case "Nor if the program may" test_embedded
run_case "No signal at the limit on threads" test_thread_limit
run_case "No signal at the limit on files" started_with prlimit --nofile=10 -- \
	test_says 'ulimit -n' "" hotspot ""
run_case "A JVM that writes no perf map" test_says 'takes JDK 17' "signal jcmd" hotspot old
run_case "No snapshot over its user's perf map" test_map_is_kept
run_case "Not an old .NET" test_says 'older than version 8' "" dotnet 6.0.3
run_case "Not a .NET that can hang" test_says 'can hang' "" dotnet 10.0.1
run_case "Not a .NET that would die of a large file" started_with prlimit --fsize=1000000 -- \
	test_says 'limit on the size' "" dotnet 8.0.1
run_case "Not a .NET that lists its code" started_with env DOTNET_PerfMapEnabled=3 -- \
	test_own_map
run_case "Nor one that another tool has asked" test_own_map
run_case "A reply that makes no sense" test_says 'did not answer' junk dotnet junk
run_case "No reply" test_mute

run_case "A JVM with a read-only /tmp" with_tmp ro test_says Read-only "" hotspot ""
run_case "A JVM with a tiny /tmp" with_tmp size=100k test_says 'MiB free' "" hotspot ""
run_case ".NET with a tiny /tmp" with_tmp size=100k test_says 'MiB free' "" dotnet 8.0.1
run_case ".NET with no folder for its files" \
	started_with env DOTNET_PerfMapJitDumpPath="$test_dir/none" -- \
	test_says 'cannot write' "" dotnet 8.0.1
run_case "The jitdump of .NET is full" with_tmp size=40m \
	test_says 'is full' "enable disable" dotnet 8.0.1 bloat:24
run_case "A JVM with a limit on memory" in_container test_memory_limit 'MiB free' "" hotspot ""
run_case ".NET with a limit on memory" in_container test_memory_limit 'MiB free' "" dotnet 8.0.1
run_case "perf has a limit on tasks" test_perf_task_limit

run_case "A JVM in a long pause" test_long_pause
run_case "The recording ends in the pause of a JVM" test_ends_in_pause hotspot "" "signal" "signal"
run_case "The recording ends in the pause of .NET" test_ends_in_pause dotnet 8.0.1 enable \
	"enable disable"
run_case "A JVM exits before it has listed its code" test_exits_in_pause
run_case "No runtime is sampled" test_no_runtime
run_case "perf top repeats the reason as it exits" test_top_says

run_case "perf is killed" test_perf_killed
run_case "perf's cgroup is killed" test_cgroup_killed
run_case "The helper for .NET is killed" test_helper_killed
run_case "The /tmp of a JVM is let go" test_lets_go hotspot "" "signal jcmd" perf-PID.map
run_case "The /tmp of .NET is let go" test_lets_go dotnet 8.0.1 enable jit-PID.dump
finish_cases
