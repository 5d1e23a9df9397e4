#!/bin/bash
# Names from a jitdump, with no perf inject
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

remove_dumps() {
	rm -f "$test_dir"/jit-*.dump
}

# Three functions at one address. The second runs for less time than lies between two polls.
brief=(load:0:one run:0:one:15 load:0:two run:0:two:3)
reuse=(code:0 "${brief[@]}" "${brief[@]}" "${brief[@]}" "${brief[@]}" load:0:three run:0:three)

# test_saved HOW [RECORD OPTION...]
test_saved() {
	launch_script "${@:2}" -- ready "dump:$test_dir:$1" "${reuse[@]}" || return
	remove_dumps
	expect_names one two three && expect_silence
}

test_tsc() {
	[[ $(uname -m) = @(x86_64|aarch64) ]] || skip "perf reads no TSC here" || return
	test_saved tsc
}

# test_by_looks HOW [RECORD OPTION...]: the times are those of a perf map.
test_by_looks() {
	launch_script "${@:2}" -- ready "dump:$test_dir:$1" code:0 load:0:one sleep:100 \
		run:0:one:200 sleep:100 load:0:two run:0:two:200 || return
	remove_dumps
	min_right=80 expect_names one two
}

test_pipe() {
	pipe_script -- ready "dump:$test_dir" "${reuse[@]}" || return
	remove_dumps
	from_pipe expect_names one two three
}

test_attached() {
	attach_script "dump:$test_dir" code:0 load:0:gone load:0:old ready "await:$go" run:0:old \
		load:0:new run:0:new || return
	remove_dumps
	expect_names old new && expect_silence
}

# The parent lists other code at both addresses after the fork.
test_attached_worker() {
	attach_script "dump:$test_dir" code:0 code:1 load:0:inherited sleep:30 \
		fork undump sleep:100 ready "await:$go" run:0:inherited run:1:unlisted end \
		sleep:30 load:0:later load:1:later wait || return
	remove_dumps
	expect_names inherited 'unlisted=[unknown]'
}

# attach_unseen PID: as attach_and_go, but perf is stopped until PID is gone.
attach_unseen() {
	kill -STOP "$1"
	# shellcheck disable=SC2016
	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" -p "$1" -- bash -c '
		trap "kill -CONT $PPID" EXIT
		kill -STOP $PPID; touch "$0"; kill -CONT "$1"
		timeout 30 tail -s 0.01 --pid="$1" -f /dev/null' "$go" "$1" 2> "$record_log"
	[[ $? = @(0|143) ]] || fail "$(cat "$record_log")"
}

# test_sharer STEP ATTACH [RECORD OPTION...]
# This worker still has the dump, so a later line may be its own or its parent's.
test_sharer() {
	rm -f "$go" "$go.listed"
	start_workload "${jitscript[@]}" "dump:$test_dir" code:0 "$1" \
		fork "await:$go.listed" ready "await:$go" run:0:old end \
		sleep:30 load:0:later "touch:$go.listed" wait || return
	"$2" "$workload_pid" "${@:3}" || return
	[[ $* = *-N* ]] || remove_dumps
	expect_names old=later && expect_stderr 'may be wrong'
}

test_move() {
	launch_script -- ready "dump:$test_dir" code:1 load:1:other code:0 load:0:moved move:1 \
		run:1:moved || return
	remove_dumps
	expect_names moved
}

test_fork_and_exec() {
	launch_script -- ready "dump:$test_dir" code:0 load:0:kept \
		fork "await:$go" run:0:kept end load:0:later "touch:$go" run:0:later wait \
		exec code:0 run:0:unlisted || return
	remove_dumps
	expect_names kept later 'unlisted=[unknown]'
}

# exec_before_look [STEP...]: perf learns of the dump, the exec and these steps at once.
exec_before_look() {
	# With all events in one ring, it makes no difference where in its scan perf is stopped.
	local jitscript=(taskset -c "$(cut -d ' ' -f 39 /proc/self/stat)" "${jitscript[@]}")

	start_script -- ready "touch:$go.stop" "await:$go.stopped" "dump:$test_dir" code:0 \
		load:0:hot run:0:hot exec "$@" "touch:$go.continue" "await:$go"
	wait_until test -e "$go.stop" && kill -STOP "$record_job" && touch "$go.stopped" &&
		wait_until test -e "$go.continue"
	kill -CONT "$record_job"
	finish_script
}

test_exec_before_look() {
	exec_before_look && remove_dumps && expect_names hot
}

test_overwritten_before_look() {
	exec_before_look "dump:$test_dir" code:0 load:0:next run:0:next &&
		expect_names 'hot=[unknown]' next || return
	grep -q "Not saving the jitdump .* overwritten" "$record_log" || fail "$(cat "$record_log")"
}

# perf has to see it keep its map open for a while, or it could be writing a snapshot.
test_both() {
	launch_script -- ready "dump:$test_dir" jit:0:listed load:0:dumped jit:1:only \
		run:0:dumped:200 run:1:only || return
	expect_names dumped only && expect_silence
}

test_map_goes_on() {
	launch_script -- ready "dump:$test_dir" jit:0:old load:0:old run:0:old sleep:200 run:0:old \
		line:0:new sleep:100 run:0:new:200 && min_right=80 expect_names old new
}

# test_doubted WORD STEP...
test_doubted() {
	launch_script -- ready "dump:$test_dir" code:0 "${@:2}" || return
	perf script -q -i "$perf_data" -F comm,ip,doubt | grep -Eq "^ *unlisted +$1 " ||
		fail "No sample is in doubt as '$1'"
}

test_time_namespace() {
	local jitscript=(unshare -T --monotonic -5 "${jitscript[@]}")

	unshare -T --monotonic -5 true 2> /dev/null || skip "there is no time namespace" || return
	attach_script "dump:$test_dir" code:0 load:0:old ready "await:$go" run:0:old:200 sleep:50 \
		load:0:new run:0:new:200 && min_right=80 expect_names old new
}

test_container() {
	unshare -pmf true 2> /dev/null || skip "this user may not make namespaces" || return
	mkdir -p "$test_dir/inner"
	# shellcheck disable=SC2016
	record_launched -- unshare -pmf sh -c 'mount -t tmpfs none "$0" && exec "$@"' \
		"$test_dir/inner" "${jitscript[@]}" "dump:$test_dir/inner" sleep:300 \
		"${reuse[@]}" || return
	expect_names one two three
}

test_not_saved() {
	launch_script -N -k mono -- ready "dump:$test_dir" "${reuse[@]}" || return
	expect_names one two three && expect_silence || return
	remove_dumps
	expect_names {one,two,three}'=[unknown]' && expect_stderr 'no names from its jitdump'
}

# test_remedy REGEX [STEP...]: for code that Node's dump lacks.
test_remedy() {
	truncate -s 64K "$test_dir/node" &&
		launch_script -- "file:$test_dir/node" private ready "dump:$test_dir" "${@:2}" \
			code:1 load:1:old code:0 run:0:new &&
		expect_names 'new=[unknown]' && expect_stderr "not in its jitdump\. $1"
}

test_untimed() {
	launch_script -N -- ready "dump:$test_dir" "${reuse[@]}" || return
	expect_names {one,two,three}=three && expect_stderr 'may be wrong'
}

test_flushed_later() {
	rm -f "$go"
	start_workload "${jitscript[@]}" "dump:$test_dir:buffered" code:0 load:0:hot ready \
		"spin:$go:0:hot" && record_attached "$workload_pid" 0.1 || return
	expect_names 'hot=[unknown]' && expect_stderr 'not in its jitdump' || return
	touch "$go"
	wait "$workload_job"
	expect_names hot
}

test_torn() {
	launch_script -- ready "dump:$test_dir" code:0 load:0:hot torn run:0:hot || return
	expect_names hot && expect_stderr 'its jitdump breaks off'
}

test_bad() {
	launch_script -- ready "dump:$test_dir" bad code:0 bad load:0:hot run:0:hot || return
	expect_names hot && expect_stderr '^The jitdump of process [0-9]+: at byte 40, [^:]*$'
}

test_off() {
	local config=$test_dir/off.config

	printf '[jit]\n\tdumps = false\n' | cat "$PERF_CONFIG" - > "$config"
	launch_script -- ready "dump:$test_dir" code:0 load:0:hot run:0:hot &&
		expect_names hot || return
	PERF_CONFIG=$config launch_script -- ready "dump:$test_dir" code:0 load:0:hot run:0:hot &&
		PERF_CONFIG=$config expect_names 'hot=[unknown]'
}

# test_any_name launch_script|attach_script HOW
test_any_name() {
	local steps=("dump:$test_dir:$2:other" code:0 load:0:hot ready)

	if [ "$1" = launch_script ]; then
		launch_script -- "${steps[@]}" run:0:hot || return
	else
		attach_script "${steps[@]}" "await:$go" run:0:hot || return
	fi
	rm "$test_dir/other"
	expect_names hot && expect_silence
}

test_any_name_not_saved() {
	launch_script -N -k mono -- ready "dump:$test_dir::other" "${reuse[@]}" &&
		expect_names one two three && expect_silence
}

test_lookalikes() {
	local i steps=()

	for i in {0..9}; do
		head -c $((i * 10)) /dev/zero > "$test_dir/like$i"
		steps+=("lookalike:$test_dir/like$i")
	done
	launch_script -- ready "${steps[@]}" code:0 run:0:hot:200 &&
		expect_names 'hot=[unknown]' || return
	! grep -i 'its jitdump\|the jitdump\|jitdumps' "$record_log" "$stderr" || return
	launch_script -- ready "${steps[@]}" "dump:$test_dir" code:0 load:0:hot run:0:hot &&
		expect_names hot && expect_silence
}

# test_top [NAME]
test_top() {
	rm -f "$go" "$go.2"
	start_workload "${jitscript[@]}" "dump:$test_dir::$1" code:0 code:1 \
		load:0:first_one ready "spin:$go:0:hot" load:1:second_one "spin:$go.2:1:hot" \
		"dump:$test_dir::$1" load:1:begun_anew "spin:$test_dir/never:1:hot" || return
	start_top "$workload_pid"
	wait_for_top first_one && touch "$go" && wait_for_top second_one &&
		touch "$go.2" && wait_for_top begun_anew
}

jitscript_setup
run_case "Reused addresses, and the dump deleted" test_saved ""
run_case "With -k mono" test_saved "" -k mono
run_case "With another clock" test_saved "" -k boottime
run_case "Buffered until the exit" test_saved buffered
run_case "The other byte order" test_saved swapped
run_case "Stamped with the TSC" test_tsc
run_case "Stamped with an unknown clock" test_by_looks realtime
run_case "Samples with no times" test_by_looks "" --per-thread --no-timestamp
run_case "Through a pipe" test_pipe
run_case "Attached" test_attached
run_case "Attached to a forked worker" test_attached_worker
run_case "Attached to one that shares the dump" test_sharer sleep:0 attach_and_go
run_case "The same, gone before the first look" test_sharer sleep:0 attach_unseen
run_case "The same, with nothing saved" test_sharer load:0:old attach_and_go -N -k mono
run_case "A move" test_move
run_case "A fork and an exec" test_fork_and_exec
run_case "An exec before the first look" test_exec_before_look
run_case "The same, and the dump is begun anew" test_overwritten_before_look
run_case "Beside a perf map" test_both
run_case "A perf map that goes on alone" test_map_goes_on
run_case "Listed late" test_doubted late run:0:unlisted load:0:later
run_case "Mapped anew" test_doubted remapped load:0:old run:0:old sleep:200 run:0:old remap \
	code:0 run:0:unlisted
run_case "In a time namespace" test_time_namespace
run_case "In a container that is gone" test_container
run_case "From the file, if nothing was saved" test_not_saved
run_case "From the file, with no common clock" test_untimed
run_case "The remedy is a perf map" test_remedy "Start node with --perf-basic-prof"
run_case "Unless there is one" test_remedy "$" jit:2:other
run_case "Flushed after the recording" test_flushed_later
run_case "Cut short" test_torn
run_case "Bad records" test_bad
run_case "Turned off" test_off
run_case "Under any name" test_any_name launch_script ""
run_case "The same, and empty until the exit" test_any_name launch_script buffered
run_case "The same, attached" test_any_name attach_script ""
run_case "The same, from the file" test_any_name_not_saved
run_case "Other files that are mapped like a dump" test_lookalikes
run_case "perf top" test_top ""
run_case "perf top, under any name" test_top other
finish_cases
