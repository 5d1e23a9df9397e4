#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# For tests that profile a workload and check the names of its samples.
#
# A workload prints "ready PID [MORE...]" once it is worth attaching to, and
# exits with 2 if the machine cannot run it. Functions here return 0 for
# success, 2 for a skip and 1 for a failure, and say why on stderr.

# Some variables are only for the tests.
# shellcheck disable=SC2034

# PERF_WORKLOAD lets a perf that lacks a workload be tested with another's.
workload=("${PERF_WORKLOAD:-perf}" test -w)

# A sample each 0.25 ms of user time, which needs no PMU and no privilege.
profile_event=(-e cpu-clock:u -c 250000)

# What must be removed at exit.
profile_litter=()

workload_job=
parked_jobs=()
cases_passed=0
cases_failed=0

# Makes $test_dir, and keeps perf away from the user's config and build-id cache.
profile_setup() {
	test_dir=$(mktemp -d /tmp/perf-test-profile.XXXXXX) || exit 1
	profile_litter+=("$test_dir")
	perf_data=$test_dir/perf.data
	buildid_dir=$test_dir/buildid
	record_log=$test_dir/record.log
	workload_out=$test_dir/workload.out

	export PERF_CONFIG=$test_dir/perfconfig DEBUGINFOD_URLS=
	printf '[buildid]\n\tdir = %s\n' "$buildid_dir" > "$PERF_CONFIG"

	trap profile_cleanup EXIT
	trap 'exit 1' TERM INT
}

profile_cleanup() {
	stop_workload
	stop_parked_workloads
	rm -rf -- "${profile_litter[@]}"
}

# run_case TITLE COMMAND...
run_case() {
	local title=$1 status=0

	shift
	"$@" || status=$?
	stop_workload
	case $status in
	0) echo "$title [Success]"; cases_passed=$((cases_passed + 1)) ;;
	2) echo "$title [Skipped]" ;;
	*) echo "$title [Failed]"; cases_failed=$((cases_failed + 1)) ;;
	esac
}

# Exits with a failure if any case failed, and with a skip if none ran.
finish_cases() {
	[ "$cases_failed" -eq 0 ] || exit 1
	[ "$cases_passed" -gt 0 ] || exit 2
	exit 0
}

# fail MESSAGE
fail() {
	echo "$*" >&2
	return 1
}

# wait_until COMMAND...: polls for up to 30 seconds.
wait_until() {
	local deadline=$((SECONDS + 30))

	while [ "$SECONDS" -lt "$deadline" ]; do
		"$@" && return 0
		sleep 0.01
	done
	fail "Timed out waiting for: $*"
}

# Sets $workload_pid, $workload_map (its perf map) and, to the rest of the
# "ready" line, $workload_info.
read_ready_line() {
	local word

	while read -r word workload_pid workload_info; do
		[ "$word" = ready ] || continue
		workload_map=/tmp/perf-$workload_pid.map
		profile_litter+=("$workload_map")
		return 0
	done < "$workload_out"
	return 1
}

workload_ready_or_gone() {
	read_ready_line || ! kill -0 "$workload_job" 2> /dev/null
}

# start_workload COMMAND...: starts it as $workload_job, and waits until it is ready.
start_workload() {
	local status=0

	stop_workload
	: > "$workload_out"
	"$@" >> "$workload_out" &
	workload_job=$!
	wait_until workload_ready_or_gone || return
	read_ready_line && return

	wait "$workload_job" || status=$?
	workload_job=
	[ "$status" -eq 2 ] && return 2
	fail "Exited with $status before it was ready: $*"
}

stop_workload() {
	[ -n "$workload_job" ] || return 0
	kill "$workload_job" 2> /dev/null
	kill -CONT "$workload_job" 2> /dev/null
	wait "$workload_job" 2> /dev/null
	workload_job=
	return 0
}

# Suspends the workload until record_attached, so that another can be started.
park_workload() {
	kill -STOP "$workload_job"
	parked_jobs+=("$workload_job")
	workload_job=
}

stop_parked_workloads() {
	for workload_job in "${parked_jobs[@]}"; do
		stop_workload
	done
	parked_jobs=()
}

# record_launched [RECORD OPTION...] -- COMMAND...: records into $perf_data.
record_launched() {
	local status=0

	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" "$@" \
		> "$workload_out" 2> "$record_log" || status=$?
	read_ready_line
	[ "$status" -eq 0 ] && return
	cat "$record_log" >&2
	[ "$status" -eq 2 ] && return 2
	return 1
}

# wait_for_user_time PID SECONDS: until PID has run that much longer, or is gone.
wait_for_user_time() {
	local line stat goal='' ticks

	ticks=$(awk -v s="$2" -v hz="$(getconf CLK_TCK)" 'BEGIN { print int(s * hz) + 1 }')
	while read -r line 2> /dev/null < "/proc/$1/stat"; do
		# The fields after the command name: the state is 0, the user time 11.
		read -r -a stat <<< "${line##*) }"
		: "${goal:=$((stat[11] + ticks))}"
		[[ ${stat[0]} != Z && ${stat[11]} -lt $goal ]] || break
		sleep 0.01
	done
}

# record_attached PID[,PID...] SECONDS [RECORD OPTION...]: records that much user
# time of each into $perf_data, however busy the machine is. Those that are
# parked run in turn.
record_attached() {
	local pids=$1 seconds=$2 steps pid

	shift 2
	steps=$(declare -f wait_for_user_time)
	for pid in ${pids//,/ }; do
		if [[ " ${parked_jobs[*]} " = *" $pid "* ]]; then
			steps+="; kill -CONT $pid; wait_for_user_time $pid $seconds"
			steps+="; kill -STOP $pid"
		else
			steps+="; wait_for_user_time $pid $seconds"
		fi
	done
	perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" -p "$pids" "$@" -- \
		bash -c "$steps" 2> "$record_log" || fail "$(cat "$record_log")"
}

top_has_shown_or_gone() {
	grep -Eq -- "$1" "$2" || ! kill -0 "$3" 2> /dev/null
}

# top_shows PID REGEX [TOP OPTION...]: runs perf top until a line matches.
top_shows() {
	local pid=$1 regex=$2 out=$test_dir/top.out keys=$test_dir/top.keys top

	shift 2
	# At the end of its input, perf top would redraw without a pause.
	[ -p "$keys" ] || mkfifo "$keys"
	: > "$out"
	perf top --stdio "${profile_event[@]}" --no-bpf-event -d 1 -p "$pid" "$@" \
		<> "$keys" >> "$out" 2>&1 &
	top=$!
	wait_until top_has_shown_or_gone "$regex" "$out" "$top"
	kill "$top" 2> /dev/null
	wait "$top" 2> /dev/null
	grep -Eq -- "$regex" "$out" || fail "perf top did not show '$regex': $(tail -n 15 "$out")"
}

# named_share SYMBOL [SCRIPT OPTION...]: prints the whole percentage of the
# samples in $perf_data that have this name.
named_share() {
	local symbol=$1

	shift
	perf script -i "$perf_data" -G -F ip,sym "$@" | SYMBOL=$symbol awk '
		{ sub(/^ *[0-9a-f]+ /, ""); named += $0 == ENVIRON["SYMBOL"] }
		END { print NR ? int(100 * named / NR) : 0 }'
}
