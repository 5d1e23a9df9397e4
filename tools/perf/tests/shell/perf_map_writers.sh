#!/bin/bash
# JIT names are right, or in doubt, however the perf map is written
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# expect_honest RIGHT [DOUBTED]: of the samples in JIT code, at least RIGHT percent have the
# right name, and at most DOUBTED percent are in doubt. A wrong name is one of those, and
# the note has their share of all samples.
expect_honest() {
	local share

	share=$(perf script -i "$perf_data" -G -F comm,doubt,ip,sym,dso 2> "$stderr" |
		awk -v min_right="$1" -v max_doubted="${2:-100}" '
		{ all++ }
		$5 !~ /^\(\/tmp\/perf-[0-9]+\.map\)$/ { next }
		{ seen[$1 " " $4 " " $2]++; total++; right += $1 == $4; doubted += $2 != "-" }
		$1 != $4 && $4 != "[unknown]" && $2 == "-" { silent++ }
		END {
			if (total >= 20 && right * 100 >= total * min_right && !silent &&
			    doubted * 100 <= total * max_doubted) {
				if (doubted * 200 > all)
					printf "%.1f\n", doubted * 100 / all
				exit
			}
			print "Got these comms, symbols and doubts:" > "/dev/stderr"
			for (line in seen)
				print seen[line], line > "/dev/stderr"
			exit 1
		}') || return
	[ -z "$share" ] || expect_stderr " $share% of the samples have JIT names that may be wrong"
}

# expect_doubt WORD: perf report has a row for it.
expect_doubt() {
	perf report -q -i "$perf_data" --stdio -s doubt | grep -q "%  *$1" ||
		fail "No samples have the doubt '$1'"
}

test_appender() {
	launch_script -- ready jit:0:one run:0:one jit:1:two run:1:two fill:400 jit:2:three \
		run:2:three run:0:one && expect_honest 100 0 && expect_silence
}

# The code has changed since the first snapshot, which is older than the recording.
old_snapshot=(jit:0:unloaded jit:1:kept close code:0 sleep:50 ready)

test_fresh_snapshot() {
	attach_script "${old_snapshot[@]}" "await:$go" run:0:fresh run:1:kept:200 \
		line:0:fresh line:1:kept close && remove_maps &&
		expect_honest 100 40 && expect_doubt late
}

test_snapshot_after_recording() {
	rm -f "$go" "$go.dumped"
	start_workload "${jitscript[@]}" "${old_snapshot[@]}" "spin:$go:0:fresh" \
		line:0:fresh line:1:kept close "touch:$go.dumped" "await:$go.never" &&
		record_attached "$workload_pid" 0.05 && touch "$go" &&
		wait_until test -e "$go.dumped" && expect_honest 100
}

test_snapshots_agree() {
	attach_script jit:0:kept close sleep:50 ready "await:$go" run:0:kept \
		line:0:kept jit:1:other close run:0:kept:200 line:0:kept close &&
		expect_honest 100 0
}

test_only_old_snapshot() {
	attach_script "${old_snapshot[@]}" code:2 "await:$go" run:2:unlisted run:0:fresh &&
		expect_honest 0 && expect_doubt stale
}

test_snapshot_at_exit() {
	launch_script -- ready code:0 run:0:unloaded run:0:last line:0:last close &&
		expect_honest 40 && expect_doubt late
}

test_snapshot_drops_code() {
	launch_script -- ready jit:0:gone jit:1:kept close run:1:kept line:1:kept close \
		run:1:kept run:0:unlisted || return
	expect_names kept "unlisted=[unknown]"
}

test_buffered() {
	launch_script -- ready buffer jit:0:old fill:400 run:0:old:25 jit:0:new run:0:new:225 &&
		expect_honest 85 && expect_doubt buffered
}

test_buffered_no_reuse() {
	launch_script -- ready buffer jit:0:one fill:400 run:0:one jit:1:two run:1:two &&
		expect_honest 100 0
}

test_buffer_never_flushed() {
	rm -f "$go"
	start_workload "${jitscript[@]}" buffer jit:0:old fill:400 jit:0:new sleep:50 ready \
		"spin:$go:0:new" && record_attached "$workload_pid" 0.05 &&
		expect_honest 0 && expect_doubt buffered
}

test_child_writes_to_parents() {
	launch_script -- ready jit:0:parent run:0:parent \
		fork jit:1:child run:1:child run:0:parent end wait && remove_maps &&
		expect_honest 100 0
}

# Either name can be given to the children's samples. The parent's are right, and not in doubt.
test_children_collide() {
	rm -f "$go.ran"
	launch_script -- ready jit:0:parent run:0:parent:300 \
		fork jit:1:first run:1:first "touch:$go.ran" "await:$go" run:1:first end \
		"await:$go.ran" sleep:50 \
		fork jit:1:second run:1:second "touch:$go" sleep:100 end wait &&
		expect_honest 50 50 && expect_doubt shared
}

# Its "ready" is a write, so it might be adding to its parent's file. Then it has its own.
test_child_leaves_parents_file() {
	launch_script -- ready jit:0:old run:0:old fork ready run:0:old:100 own jit:1:own "$@" \
		sleep:60 "touch:$go" run:0:old:200 run:1:own end "await:$go" jit:0:new wait &&
		expect_names old own
}

# test_reused_every MS MAX_DOUBTED
test_reused_every() {
	local i steps=()

	for ((i = 0; i < 400 / $1; i++)); do
		steps+=("jit:0:gen$i" "run:0:gen$i:$1")
	done
	launch_script -- ready "${steps[@]}" && expect_honest 0 "$2"
}

test_record_stopped() {
	start_script -- ready jit:0:before run:0:before "touch:$go.stop" "await:$go" \
		jit:0:first run:0:first jit:0:second run:0:second "touch:$go.continue" \
		run:0:second:200
	wait_until test -e "$go.stop" && kill -STOP "$record_job" && touch "$go" &&
		wait_until test -e "$go.continue"
	kill -CONT "$record_job"
	finish_script && expect_honest 50 && expect_doubt reused
}

# test_remapped [STEP...]: the steps come first.
test_remapped() {
	launch_script -- "$@" ready jit:0:old run:0:old:150 remap code:0 run:0:unlisted &&
		expect_honest 60 40 && expect_doubt remapped
}

doubts_of_first() {
	perf script -q -i "$perf_data" -G -F comm,time,doubt,ip,sym --ns "$@" |
		awk '$1 == "first" && $NF == "first"'
}

# One line that comes late shows that the line for "second" may be late too.
test_doubt_ignores_filter() {
	local all start

	launch_script -- ready jit:0:first code:1 run:1:late:100 line:1:late sleep:50 run:0:first \
		sleep:50 jit:0:second run:0:second && remove_maps || return
	all=$(doubts_of_first)
	start=$(awk '{ print substr($2, 1, length($2) - 1); exit }' <<< "$all")
	[[ $all == *buffered* ]] || fail "Expected doubt, got: $all" || return
	[ "$(doubts_of_first --time "$start,")" = "$all" ] || fail "--time changes the doubts"
}

test_exec_into_unlisted() {
	launch_script -- ready jit:0:old run:0:old exec code:0 run:0:unlisted &&
		expect_names old "unlisted=[unknown]"
}

# As CRIU leaves it: forked, younger than its perf map, and with that still open.
test_restored_process() {
	rm -f "$go"
	start_workload "${jitscript[@]}" fork own jit:0:hot ready "await:$go" run:0:hot end wait &&
		touch -d yesterday "$workload_map" &&
		attach_and_go "$workload_pid" && expect_honest 100 0
}

test_map_of_earlier_process() {
	rm -f "$go"
	start_workload "${jitscript[@]}" code:0 ready "await:$go" run:0:unlisted &&
		echo "$workload_info 40 stale" > "$workload_map" &&
		touch -d yesterday "$workload_map" &&
		attach_and_go "$workload_pid" && expect_honest 0 && expect_doubt leftover
}

test_appends_to_earlier_map() {
	rm -f "$go"
	start_workload "${jitscript[@]}" own code:0 ready "await:$go" run:0:unlisted \
		"touch:$go.ran" "await:$go.listed" run:0:unlisted &&
		echo "$workload_info 40 stale" > "$workload_map" &&
		touch -d yesterday "$workload_map" || return
	{ wait_until test -e "$go.ran" && echo "1 1 its" >> "$workload_map"; touch "$go.listed"; } &
	attach_and_go "$workload_pid" && expect_names "unlisted=[unknown]"
}

# test_made_in_advance [LN OPTION]: it has over 4 KiB, and no newline at its end.
test_made_in_advance() {
	local map=/tmp/${test_dir##*/}.map

	rm -f "$go"
	profile_litter+=("$map")
	start_workload "${jitscript[@]}" code:0 ready "await:$go" run:0:hot &&
		printf '1 1 %05000d\n%s 40 hot' 0 "$workload_info" > "$map" &&
		touch -d yesterday "$map" && ln -f "$@" "$map" "$workload_map" &&
		attach_and_go "$workload_pid" && remove_maps && expect_honest 100 0
}

test_sort_with_callers() {
	launch_script -g -N -- ready jit:0:old jit:0:hot run:0:hot:200 || return
	perf report -q -i "$perf_data" --stdio -g none -s doubt,sym |
		awk '$3 == "untimed" { rows++; bad += $5 != "hot" || $1 != $2 }
		     END { exit bad || !rows }' ||
		fail "The doubt is counted twice, or for callers"
}

test_other_folder() {
	launch_script -- ready "own:$test_dir" jit:0:hot run:0:hot:100 &&
		rm "$test_dir/perf-$workload_pid.map" && expect_honest 100 0
}

# Its parent, whose pid the file has, is gone before perf starts.
start_daemon() {
	rm -f "$go"
	: > "$workload_out"
	"${jitscript[@]}" own ready fork jit:0:hot ready "spin:$go:0:hot" end >> "$workload_out" &&
		wait_until awk 'END { exit NR < 2 }' "$workload_out" && note_litter &&
		daemon=$(awk 'END { print $2 }' "$workload_out")
}

stop_daemon() {
	touch "$go" && wait_until test ! -e "/proc/$daemon/fd/0"
}

# with_daemon COMMAND...
with_daemon() {
	local daemon status=0

	start_daemon && "$@" || status=$?
	stop_daemon
	return "$status"
}

test_daemon() {
	record_attached "$daemon" 0.05 && remove_maps && stop_daemon && expect_honest 100 0
}

test_daemon_top() {
	top_shows "$daemon" '[0-9]%.* hot\b'
}

test_open_file_of_other_user() {
	local map

	[ "$(id -u)" = 0 ] || skip "needs root" || return
	rm -f "$go"
	start_workload "${jitscript[@]}" "own:$test_dir" jit:0:secret uid:65534 ready \
		"spin:$go:0:hot" || return
	map=$test_dir/perf-$workload_pid.map
	chmod 600 "$map" && record_attached "$workload_pid" 0.05 &&
		expect_names "hot=[unknown]" && expect_stderr "refused: it is a private file"
}

jitscript_setup
run_case "Lines are appended at once" test_appender
run_case "A fresh snapshot beats an old one" test_fresh_snapshot
run_case "The same, made after the recording" test_snapshot_after_recording
run_case "Snapshots that agree" test_snapshots_agree
run_case "Only an old snapshot" test_only_old_snapshot
run_case "Only a snapshot at exit" test_snapshot_at_exit
run_case "A snapshot ends the names that it lacks" test_snapshot_drops_code
run_case "Lines are buffered" test_buffered
run_case "The same, with no address used again" test_buffered_no_reuse
run_case "The same, and not flushed" test_buffer_never_flushed
run_case "A child writes to its parent's file" test_child_writes_to_parents
run_case "Two children list one address" test_children_collide
run_case "A child goes on to a file of its own" test_child_leaves_parents_file
run_case "The same, with a snapshot" test_child_leaves_parents_file close
run_case "An address is used again every 100 ms" test_reused_every 100 50
run_case "The same, every 20 ms" test_reused_every 20 100
run_case "The same, every 2 ms" test_reused_every 2 100
run_case "perf record is stopped for a while" test_record_stopped
run_case "Unlisted code in new memory" test_remapped
run_case "The same, after a remap of other memory" test_remapped code:0 remap sleep:50 private
run_case "Doubt is the same with --time" test_doubt_ignores_filter
run_case "An exec into unlisted code" test_exec_into_unlisted
run_case "The map of an earlier process" test_map_of_earlier_process
run_case "A restored process" test_restored_process
run_case "The same, and it is added to" test_appends_to_earlier_map
run_case "A link to a map that was made in advance" test_made_in_advance -s
run_case "The same, with a hard link" test_made_in_advance
run_case "The sort key, with callers" test_sort_with_callers
run_case "A map in another folder" test_other_folder
run_case "A daemon's map has its former pid" with_daemon test_daemon
run_case "The same, in perf top" with_daemon test_daemon_top
run_case "An open file that its user may not read" test_open_file_of_other_user
finish_cases
