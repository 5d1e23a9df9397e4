#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# For tests that profile a workload and check the names of its samples.
#
# A workload prints "ready PID [MORE...]" once it is worth attaching to, and
# exits with 2 if the machine cannot run it. Functions here return 0 for
# success, 2 for a skip and 1 for a failure, and say why.

# Some variables are read only by the tests that source this file.
# shellcheck disable=SC2034

# PERF_WORKLOAD lets a perf that lacks a workload be tested with another's.
workload=("${PERF_WORKLOAD:-perf}" test -w)

# A sample each 0.25 ms of user time, which needs no PMU and no privilege.
profile_event=(-e cpu-clock:u -c 250000)

# What must be removed at exit.
profile_litter=()

workload_job=
parked_jobs=()
top_job=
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
	top_out=$test_dir/top.out

	export PERF_CONFIG=$test_dir/perfconfig DEBUGINFOD_URLS=
	printf '[buildid]\n\tdir = %s\n' "$buildid_dir" > "$PERF_CONFIG"

	trap profile_cleanup EXIT
	trap 'exit 1' TERM INT

	may_profile || skip_all "this user may not profile; see kernel.perf_event_paranoid"
}

# may_profile [COMMAND...]: COMMAND runs its arguments as another user.
# shellcheck disable=SC2120 # COMMAND is optional.
may_profile() {
	"$@" perf stat -e cpu-clock:u true 2> /dev/null
}

profile_cleanup() {
	trap '' TERM INT
	stop_top
	stop_workload
	stop_parked_workloads
	rm -rf --one-file-system -- "${profile_litter[@]}"
}

# run_case TITLE COMMAND...
run_case() {
	local title=$1 status=0 skip_reason="the workload cannot do that here"

	shift
	"$@" || status=$?
	stop_top || status=1
	stop_workload
	case $status in
	0) echo "$title [Success]"; cases_passed=$((cases_passed + 1)) ;;
	2) echo "$title [Skipped: $skip_reason]" ;;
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

# skip REASON: returns 2, which the case must return in turn.
skip() {
	skip_reason=$*
	return 2
}

# skip_all REASON
skip_all() {
	echo "Skip: $*"
	exit 2
}

# Exits with a skip on a machine that the workloads have no machine code for.
need_machine_code() {
	case $(uname -m) in
	x86_64 | aarch64) ;;
	*) skip_all "the workload has no code for $(uname -m)" ;;
	esac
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

# Stops the workload until record_attached resumes it, so that another can be started.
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
# time of each into $perf_data, however busy the machine is. Parked workloads
# run one after the other.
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

# start_top PID [TOP OPTION...]
start_top() {
	local keys=$test_dir/top.keys

	# At the end of its input, perf top would redraw without a pause.
	[ -p "$keys" ] || mkfifo "$keys"
	: > "$top_out"
	# stdbuf preloads a library, to which a sanitizer would object.
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 stdbuf -oL \
		perf top --stdio "${profile_event[@]}" --no-bpf-event -d 1 -p "$@" \
		<> "$keys" >> "$top_out" 2>&1 &
	top_job=$!
}

top_has_quit() {
	printf q 1<> "$test_dir/top.keys"
	! kill -0 "$top_job" 2> /dev/null
}

# By a key, as ThreadSanitizer can deadlock in the signal handler of perf top.
stop_top() {
	local status=0

	[ -n "$top_job" ] || return 0
	wait_until top_has_quit || { status=1; kill -KILL "$top_job"; }
	wait "$top_job" 2> /dev/null
	top_job=
	return "$status"
}

# Prints how many screens have had a raw address with 10% of the samples or more.
top_raw_screens() {
	awk '/PerfTop/ { screen++ } /[0-9][0-9]\.[0-9]+%.*\] 0x/ && !seen[screen]++ { raw++ }
	     END { print raw + 0 }' "$top_out"
}

# top_has_settled REGEX RAW_SCREENS
top_has_settled() {
	grep -Eq -- "$1" "$top_out" || ! kill -0 "$top_job" 2> /dev/null ||
		[ "$(top_raw_screens)" -ge "$2" ]
}

# wait_for_top REGEX: until a line matches. Five screens of raw addresses are a failure.
wait_for_top() {
	wait_until top_has_settled "$1" $(($(top_raw_screens) + 5))
	grep -Eq -- "$1" "$top_out" || fail "perf top did not show '$1': $(tail -n 15 "$top_out")"
}

# top_shows PID REGEX [TOP OPTION...]: runs perf top until a line matches.
top_shows() {
	local status=0

	start_top "$1" "${@:3}"
	wait_for_top "$2" || status=$?
	stop_top && return "$status"
}
