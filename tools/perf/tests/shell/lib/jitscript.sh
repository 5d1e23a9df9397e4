#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Record the jitscript workload, and judge the names of its samples.
# Source profile.sh first: the variables that are not set here are from there.
# shellcheck disable=SC2154

jitscript=("${workload[@]}" jitscript)

# Exits with a skip on a machine that the workload has no code for.
jitscript_setup() {
	profile_setup
	"${jitscript[@]}" || exit
	go=$test_dir/go
	stderr=$test_dir/stderr
}

# Each process with a perf map says "ready".
note_litter() {
	local word pid

	while read -r word pid _; do
		[ "$word" != ready ] || profile_litter+=("/tmp/perf-$pid.map")
	done < "$workload_out"
}

remove_maps() {
	awk '$1 == "ready" { print "/tmp/perf-" $2 ".map" }' "$workload_out" | xargs rm -f --
}

# launch_script [RECORD OPTION...] -- STEP...
launch_script() {
	local options=() status=0

	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	shift
	rm -rf "$go" "$perf_data"
	record_launched "${options[@]}" -- "${jitscript[@]}" "$@" || status=$?
	note_litter
	return "$status"
}

# start_script [RECORD OPTION...] -- STEP...: the same, in the background as $record_job.
start_script() {
	local options=()

	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	shift
	rm -f "$go" "$go".* "$perf_data" "$perf_data".*
	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" "${options[@]}" -- \
		"${jitscript[@]}" "$@" > "$workload_out" 2> "$record_log" &
	record_job=$!
}

# Lets a script that awaits $go go on, and waits for its recording.
finish_script() {
	local status=0

	touch "$go"
	wait "$record_job" || status=$?
	note_litter
	[ "$status" -eq 0 ] || fail "$(cat "$record_log")"
}

# pipe_script [RECORD OPTION...] -- STEP...: the same, through a pipe.
pipe_script() {
	local options=()

	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	shift
	rm -rf "$go" "$perf_data"
	perf record "${profile_event[@]}" --no-bpf-event -o - "${options[@]}" -- \
		sh -c "exec \"\$@\" > $workload_out" sh "${jitscript[@]}" "$@" 2> "$record_log" |
		cat > "$perf_data"
	note_litter
	read_ready_line || fail "$(cat "$record_log")"
}

# from_pipe COMMAND...: its reader gets the recording through a pipe.
from_pipe() {
	local file=$perf_data

	perf_data=- "$@" < <(cat "$file")
}

# attach_and_go PID [RECORD OPTION...]: records from before $go exists until PID is gone.
attach_and_go() {
	local pid=$1 status=0

	shift
	# shellcheck disable=SC2016
	{
		perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" -p "$pid" "$@" -- \
			sh -c 'touch "$0"; exec sleep 120' "$go" || status=$?
	} 2> "$record_log"
	note_litter
	# Once its target is gone, perf ends its command, and then itself, with SIGTERM.
	[[ $status = 0 || $status = 143 ]] || fail "$(cat "$record_log")"
}

# attach_script STEP...: attaches to the process that is ready first, which awaits $go.
attach_script() {
	rm -f "$go"
	start_workload "${jitscript[@]}" "$@" && attach_and_go "$workload_pid"
}

# jit_samples [SCRIPT OPTION...]: prints "COMM SYMBOL" for each sample in JIT code.
# shellcheck disable=SC2120 # The tests pass options.
jit_samples() {
	perf script -i "$perf_data" -G -F comm,ip,sym,dso "$@" 2> "$stderr" |
		sed -nE 's/^ *([^ ]+) +[0-9a-f]+ (.*) \(\/tmp\/perf-[0-9]+\.map\)$/\1 \2/p'
}

# expect_names COMM[=SYMBOL]...: these comms have samples, and no others. Each has the
# symbol of its own name, or SYMBOL. $min_right percent of a comm's samples must be right.
expect_names() {
	jit_samples | judge_names "$@"
}

# The same, for the output of jit_samples.
judge_names() {
	EXPECTED="$*" awk -v min="${min_right:-100}" '
	BEGIN {
		for (i = split(ENVIRON["EXPECTED"], pair); i; i--) {
			n = split(pair[i], part, "=")
			want[part[1]] = part[n]
		}
	}
	{ seen[$0]++; total[$1]++; right[$1] += $1 in want && want[$1] == $2 }
	END {
		for (comm in want)
			bad += total[comm] < 5
		for (comm in total)
			bad += right[comm] * 100 < total[comm] * min
		if (bad) {
			print "Expected " ENVIRON["EXPECTED"] ", got these comms and symbols:"
			for (line in seen)
				print seen[line], line
		}
		exit bad > 0
	}' >&2
}

# expect_stderr REGEX: what the last reader of the recording said, as one line.
expect_stderr() {
	tr -s '\n ' ' ' < "$stderr" | grep -Eq -- "$1" ||
		fail "Expected '$1' on stderr, got: $(cat "$stderr")"
}

expect_silence() {
	[ ! -s "$stderr" ] || fail "Expected no message, got: $(cat "$stderr")"
}
