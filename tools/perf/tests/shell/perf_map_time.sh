#!/bin/bash
# JIT names are right at each sample's time, and across forks
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

# The pauses give perf record a look at the map between two uses of an address.
pause=(run:9:pause:80)
reuse=(jit:9:pause jit:0:first run:0:first "${pause[@]}" jit:0:second run:0:second "${pause[@]}"
	jit:0:third run:0:third)

test_reuse() {
	launch_script "$@" -- ready "${reuse[@]}" && expect_names first second third pause || return
	# Only the moments around each change are in doubt.
	[ ! -s "$stderr" ] || expect_stderr "^Warning: [0-9]\.[0-9]% .* between two polls"
}

test_reuse_pipe() {
	pipe_script -m 1 -- ready "${reuse[@]}" && remove_maps &&
		from_pipe expect_names first second third pause
}

has_files() {
	[ "$(compgen -G "$perf_data.[0-9]*" | wc -l)" -ge "$1" ]
}

# switch_at N: once the script has made $go.N, ends the Nth file and makes $go.N.done.
switch_at() {
	wait_until test -e "$go.$1" && kill -USR2 "$record_job" && wait_until has_files "$1"
	touch "$go.$1.done"
}

# Each file has the lines that its own samples need, whenever those were written.
test_reuse_switch_output() {
	local file

	start_script --switch-output -- ready jit:9:pause \
		jit:0:first run:0:first "touch:$go.1" "spin:$go.1.done:0:first" run:0:first \
		"${pause[@]}" \
		jit:0:second run:0:second "touch:$go.2" "spin:$go.2.done:0:second" run:0:second \
		"${pause[@]}" jit:0:third run:0:third
	switch_at 1
	switch_at 2
	finish_script && remove_maps && has_files 3 || return
	# A file's synthesized comm, at time 0, can be newer than its first samples.
	for file in "$perf_data".[0-9]*; do
		perf script -q -i "$file" --show-task-events -F time,ip,sym,dso
	done | awk '/PERF_RECORD_COMM/ && $1 + 0 { comm = $NF; sub(/:.*/, "", comm) }
		/\/perf-[0-9]+\.map\)$/ { print comm, $3 }' |
		judge_names first second third pause
}

# The watch sleeps long by then. The new line must wake it, or the old code would get its name.
test_reuse_after_sleep() {
	launch_script -- jit:9:pause jit:0:first ready "${pause[@]}" sleep:240 run:0:first:20 \
		run:9:pause:30 jit:0:second run:0:second && expect_names first second pause
}

# perf record is at rest, and its first look finds both lines.
test_reuse_unseen() {
	record_launched -- sh -c 'sleep 0.3; exec "$@"' sh "${jitscript[@]}" ready jit:0:first \
		run:0:first:20 jit:0:second run:0:second:20 || return
	expect_names first second 2> /dev/null || expect_stderr "may be wrong"
}

test_switch_within_line() {
	local files

	start_script --switch-output -- ready jit:0:first run:0:first half:0 sleep:50 \
		"touch:$go.1" "await:$go.1.done" rest:second run:0:second
	switch_at 1
	finish_script && remove_maps || return
	files=("$perf_data".[0-9]*)
	perf_data=${files[-1]} expect_names second
}

# The file keeps its ends, so a look takes it for one that has grown.
test_edited_in_place() {
	local job edit

	rm -f "$go" "$go.edit"
	: > "$workload_out"
	record_launched -- "${jitscript[@]}" fill:20 jit:0:early code:1 fill:20 ready jit:9:pause \
		"${pause[@]}" "touch:$go.edit" "await:$go" "${pause[@]}" run:0:moved run:1:other &
	job=$!
	wait_until test -e "$go.edit" && read_ready_line &&
		edit="21s/.*/$(printf %x $((0x$workload_info + 64))) 40 other/" &&
		sed "$edit; \$a$workload_info 40 moved" "$workload_map" > "$test_dir/edited" &&
		dd if="$test_dir/edited" of="$workload_map" bs=1M conv=notrunc status=none
	touch "$go"
	wait "$job" && remove_maps && expect_names moved other pause
}

test_reuse_attached() {
	attach_script jit:0:stale ready "await:$go" "${reuse[@]}" &&
		expect_names first second third pause
}

test_rows_and_chains() {
	local out name

	test_reuse -g || return
	out=$(perf script -q -i "$perf_data" -F comm,ip,sym | awk '
		/^[^\t]/ { comm = $1 } /^\t/ && $2 ~ /^(first|second|third)$/ && $2 != comm')
	[ -z "$out" ] || fail "Wrong names in call chains: $out" || return

	out=$(perf report -i "$perf_data" --stdio -q --no-children -g none -s sym)
	for name in first second third; do
		grep -q "\[\.\] $name\b" <<< "$out" || fail "No row for $name: $out" || return
	done
	out=$(perf report -i "$perf_data" --stdio -q --no-children -g folded,0 -s dso)
	for name in first second third; do
		grep -q "%.*$name" <<< "$out" || fail "No call chain for $name: $out" || return
	done
}

test_rewritten() {
	launch_script -- ready jit:9:pause jit:0:first run:0:first "${pause[@]}" \
		own line:9:pause jit:0:other run:0:other && expect_names first other pause
}

test_inherited() {
	launch_script -- jit:0:hot ready fork protect run:0:hot \
		fork run:0:grand end wait end wait && remove_maps && expect_names hot grand=hot
}

test_own_map_first() {
	launch_script -- jit:0:parent jit:1:common ready \
		fork own ready jit:0:child run:0:child run:1:common end run:0:parent wait &&
		remove_maps && expect_names parent child common
}

test_inherited_then_own() {
	launch_script -- jit:9:pause jit:0:old ready \
		fork run:0:old "${pause[@]}" own ready jit:0:new run:0:new end wait &&
		expect_names old new pause
}

test_parent_lists_later() {
	launch_script -- jit:9:pause ready "${pause[@]}" \
		fork "await:$go" code:1 run:1:unlisted end \
		"${pause[@]}" jit:1:parent run:1:parent "touch:$go" wait &&
		expect_names pause parent "unlisted=[unknown]"
}

test_worker_pid_used_again() {
	local worker

	launch_script -- jit:0:hot ready fork ready run:0:hot end wait || return
	worker=$(awk 'END { print $2 }' "$workload_out")
	echo "$workload_info 40 imposter" > "/tmp/perf-$worker.map" && expect_names hot
}

test_exec_over_own_map() {
	launch_script -- jit:0:before ready run:0:before:150 exec code:0 run:0:after:150 \
		line:0:after && expect_names before after
}

has_snapshot() {
	grep -q ' Dump ' "$record_log"
}

# perf is stopped while the JIT starts. So for all it knows, the line may be from before the exec.
test_exec_before_snapshot() {
	# shellcheck disable=SC2016 # For the workload's shell.
	local jitscript=(sh -c 'kill -STOP $PPID; exec "$@"' sh "${jitscript[@]}") files status=0

	start_script "$1" --switch-output -- jit:0:hot ready "touch:$go.listed" \
		"await:$go.runs" run:0:hot:300 "touch:$go.ran" "await:$go"
	wait_until test -e "$go.listed"
	kill -CONT "$record_job" && touch "$go.runs" && wait_until test -e "$go.ran" &&
		kill -USR2 "$record_job" && wait_until has_snapshot || status=1
	finish_script && [ "$status" -eq 0 ] || return
	files=("$perf_data".*)
	perf_data=${files[0]} expect_names hot || return
	! grep -q anew "$stderr" || fail "$(cat "$stderr")"
}

test_parent_reuses() {
	launch_script -- jit:9:pause jit:0:old ready "${pause[@]}" \
		fork "await:$go" run:0:old end \
		"${pause[@]}" jit:0:new run:0:new "touch:$go" wait && expect_names old new pause
}

test_shared_buffer() {
	launch_script -- shared own ready fork jit:0:worker "touch:$go" end \
		fork "await:$go" run:0:worker end wait && remove_maps && expect_names worker
}

test_attached_child() {
	attach_script "$1" jit:0:hot fork ready "await:$go" run:0:hot end wait || return
	rm "/tmp/perf-$workload_job.map" && expect_names hot
}

test_exec() {
	launch_script -- jit:0:parent ready run:0:parent fork exec code:0 run:0:unlisted end wait &&
		expect_names parent "unlisted=[unknown]"
}

test_new_memory() {
	launch_script -- jit:0:early ready run:0:early \
		fork "await:$go" private code:0 run:0:unlisted end \
		private jit:0:parent run:0:parent "touch:$go" wait &&
		expect_names early parent "unlisted=[unknown]"
}

test_top_child() {
	rm -f "$go"
	start_workload "${jitscript[@]}" jit:0:inherited fork ready "spin:$go:0:hot" end wait ||
		return
	profile_litter+=("/tmp/perf-$workload_job.map")
	top_shows "$workload_pid" '[0-9]%.* inherited\b'
	set -- $?
	touch "$go"
	return "$1"
}

jitscript_setup
run_case "An address is used again" test_reuse
run_case "The same, with -k" test_reuse -k monotonic
run_case "The same, with --per-thread" test_reuse --per-thread
run_case "The same, with --overwrite" test_reuse --overwrite
run_case "The same, with --threads" test_reuse --threads
run_case "The same, with --switch-output" test_reuse_switch_output
run_case "The same, through a pipe" test_reuse_pipe
run_case "The same, after a sleep" test_reuse_after_sleep
run_case "The same, attached" test_reuse_attached
run_case "The same, before the first look" test_reuse_unseen
run_case "The same, with a switch of files within a line" test_switch_within_line
run_case "The same, in a map that is edited in place" test_edited_in_place
run_case "Rows and call chains" test_rows_and_chains
run_case "The map is rewritten" test_rewritten
run_case "A child inherits code" test_inherited
run_case "A child's own map comes first" test_own_map_first
run_case "A child runs inherited code, then its own" test_inherited_then_own
run_case "The parent lists an address after the fork" test_parent_lists_later
run_case "A later process has a worker's pid" test_worker_pid_used_again
run_case "The parent uses the address again" test_parent_reuses
run_case "Workers share a buffer" test_shared_buffer
run_case "Attached to a child, private memory" test_attached_child private
run_case "Attached to a child, shared memory" test_attached_child shared
run_case "perf top on a child" test_top_child
run_case "Exec ends the inheritance" test_exec
run_case "An exec, and a map written at exit" test_exec_over_own_map
run_case "An exec, and a snapshot of --overwrite" test_exec_before_snapshot --overwrite
run_case "The same, with --tail-synthesize" test_exec_before_snapshot --tail-synthesize
run_case "Memory mapped after the fork" test_new_memory
finish_cases
