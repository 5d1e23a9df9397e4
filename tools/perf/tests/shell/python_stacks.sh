#!/bin/bash
# Python's frames are in the call chains of a running Python
# SPDX-License-Identifier: GPL-2.0

# The library sets most variables, and calls the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"

lib=$(dirname "$0")/lib
python=${PERF_TEST_PYTHON:-python3}
for_judge=(--ns --full-source-path --no-inline -F 'tid,time,ip,sym,srcline')

# launch CASE [RECORD OPTION...]
launch() {
	rm -f "$log".*
	record_launched --jit-enable "${@:2}" -- "$python" "$lib/python_workload.py" "$1" "$log"
}

# judge [SCRIPT OPTION...]: the stacks have to be those that Python has logged.
judge() {
	perf script -i "$perf_data" "${for_judge[@]}" "$@" 2> /dev/null |
		"$python" "$lib/python_judge.py" "$log".*
}

# chains [SCRIPT OPTION...]: prints one line a sample, with the innermost function first.
chains() {
	perf script -i "$perf_data" -F ip,sym --no-inline "$@" 2> /dev/null |
		awk 'NF { sub(/:\/.*/, "", $2); printf "%s ", $2 } !NF { print "" }'
}

# expect_chains REGEX [SCRIPT OPTION...]: 90% of the chains through watched() match.
expect_chains() {
	chains "${@:2}" | REGEX=$1 awk '
	/py::watched/ { all++; if ($0 ~ ENVIRON["REGEX"]) good++; else bad = $0 }
	END {
		print good + 0 " of " all + 0 " chains match" (bad ? ", but not " bad : "")
		exit all < 20 || good < 0.9 * all
	}'
}

# expect_said REGEX: in the one message of perf record.
expect_said() {
	[ "$(grep -c -e --jit-enable: "$record_log")" = 1 ] &&
		tr -s '\n ' ' ' < "$record_log" | grep -Eq -- "$1" && return
	fail "Expected '$1' from perf record, got: $(cat "$record_log")"
}

# test_launched CASE [RECORD OPTION...]
test_launched() {
	launch "$1" -g "${@:2}" && judge && ! grep -e --jit-enable: "$record_log"
}

# BPF cannot fault pages in, so just after a fork some frames count as unreadable.
test_forks() {
	launch forks -g && judge || return
	! grep -e --jit-enable: "$record_log" | grep -v ' 0 are too deep, .* and 0 lost'
}

# test_attached [COMMAND...]: COMMAND starts Python as its child.
test_attached() {
	local go=$test_dir/go pid status=0

	[ $# = 0 ] || "$@" true 2> /dev/null || skip "this user may not run $1" || return
	rm -f "$log".* "$go"
	start_workload "$@" "${alternate[@]}" "$go" || return
	pid=$workload_pid
	[ $# = 0 ] || read -r pid < "/proc/$workload_job/task/$workload_job/children"
	# shellcheck disable=SC2016
	"${record[@]}" -p "$pid" -- sh -c 'sleep 0.2; touch "$0"; exec sleep 120' "$go" \
		2> "$record_log" || status=$?
	# Once its target is gone, perf ends its command, and then itself, with SIGTERM.
	[[ $status = 0 || $status = 143 ]] || fail "$(cat "$record_log")" || return
	sed -i "s/^\[$workload_pid,/[$pid,/" "$log".*
	judge
}

# Thread ids are those of perf's namespace.
test_perf_in_container() {
	unshare -pmf --mount-proc true 2> /dev/null || skip "this user may not make namespaces" ||
		return
	rm -f "$log".*
	unshare -pmf --mount-proc "${record[@]}" -q -- "${alternate[@]}" && judge
}

test_pipe() {
	rm -f "$log".*
	"${record[@]}" -q -o - -- "${alternate[@]}" | cat > "$perf_data"
	perf_data=- judge < <(cat "$test_dir/perf.data")
}

test_switch_output() {
	local file nr=0

	launch reuse -g --switch-output=60K -m 8 || return
	for file in "$perf_data".2*; do
		nr=$((nr + 1))
		perf script -i "$file" "${for_judge[@]}"
	done > "$test_dir/all" 2> /dev/null
	"$python" "$lib/python_judge.py" "$log".* < "$test_dir/all" || return
	[ "$nr" -gt 1 ] || fail "There is only one file"
}

# test_event CASE EVENT
test_event() {
	local profile_event=(-e "$2" -c 1)

	perf record -q -e "$2" -o /dev/null true 2> /dev/null || skip "there is no event $2" ||
		return
	launch "$1" -g -m 4M && judge
}

# test_dwarf [PYTHON OPTION]: sorted() calls back from C, so the lambda has its own C frame.
test_dwarf() {
	local eval='_PyEval_EvalFrameDefault[^ ]*' native='(([^p ]|p[^y ]|py[^: ])[^ ]* )'

	perf check feature -q libdw-dwarf-unwind || perf check feature -q libunwind ||
		skip "this perf cannot unwind" || return
	[ $# = 0 ] || "$python" -c 'from sys import activate_stack_trampoline' 2> /dev/null ||
		skip "this Python has no trampolines" || return
	rm -f "$log".*
	record_launched --jit-enable --call-graph dwarf,32768 -c 1000000 -m 16M -- "$python" "$@" \
		"$lib/python_workload.py" callback "$log" || return
	for file in "$log".*; do
		profile_litter+=("/tmp/perf-${file##*.}.map")
	done
	judge || return
	expect_chains "$eval py::watched .*<lambda> $native+$eval py::callback .*Py_BytesMain"
}

test_too_deep() {
	launch deep -g && expect_chains 'py::deep py::\[too' --max-stack 1000 &&
		expect_chains 'py::deep py::\[too' && expect_said '[1-9][0-9]* are too deep'
}

test_hide_interpreter() {
	local config=$test_dir/hide.config hottest='^ *[5-9][0-9]\.[0-9]+% .*py::watched:'

	printf '[jit]\n\thide-interpreter = true\n' | cat "$PERF_CONFIG" - > "$config"
	launch alternate -g && judge --hide-interpreter &&
		expect_chains '^py::watched py::shared py::(left|right) py::alternate ' \
			--hide-interpreter || return
	perf report -i "$perf_data" --stdio -q --no-children -g none --hide-interpreter |
		grep -Eq "$hottest" || fail "perf report gives watched() no time" || return
	PERF_CONFIG=$config perf diff -q "$perf_data" "$perf_data" | grep -Eq "$hottest" ||
		fail "perf diff gives watched() no time" || return
	! perf report -i "$perf_data" --stdio -q --no-children -g none | grep -E "$hottest"
}

# test_refused REGEX RECORD OPTION...: perf records as it would with no --jit-enable.
test_refused() {
	launch alternate "${@:2}" && expect_said "$1" || return
	[ "$(perf script -i "$perf_data" -G -F ip | wc -l)" -gt 20 ] ||
		fail "There are no samples" || return
	! chains | grep -m 1 py::
}

test_filter() {
	perf record -q -e cpu-clock:u --filter 'tid > 0' -o /dev/null true 2> /dev/null ||
		skip "this kernel has no sample filters" || return
	test_refused 'has a filter' --filter 'tid > 0' -g
}

test_two_kinds() {
	launch alternate -g -e page-faults && expect_said 'page-faults would cost the others' &&
		judge
}

test_subinterpreters() {
	"$python" -c 'from concurrent import interpreters' 2> /dev/null ||
		skip "this Python has no concurrent.interpreters" || return
	launch subinterpreters -g || return
	[ "$(chains | grep -Eo 'py::sub_[0-9].*py::subinterpreters' | cut -d ' ' -f 1 | sort -u |
		wc -l)" = 10 ] || fail "Not all ten functions are there, below their caller"
}

test_no_privilege() {
	local drop=(setpriv '--bounding-set=-bpf,-sys_admin')

	"${drop[@]}" true 2> /dev/null || skip "setpriv cannot drop CAP_BPF" || return
	"${drop[@]}" "${record[@]}" -- "${alternate[@]}" 2> "$record_log" &&
		expect_said 'may not load a BPF program\. Record as root'
}

# program_exists ID
program_exists() {
	"$python" -c 'import ctypes, platform, sys
bpf = {"x86_64": 321, "aarch64": 280}[platform.machine()]
get_fd_by_id, attr = 13, (ctypes.c_uint32 * 3)(int(sys.argv[1]))
sys.exit(ctypes.CDLL(None).syscall(bpf, get_fd_by_id, attr, 12) < 0)' "$1"
}

# Type 7 is BPF_PROG_TYPE_PERF_EVENT. libbpf's short-lived feature probes have other types.
find_program() {
	local fdinfo

	fdinfo=$(grep -slx 'prog_type:\s7' "/proc/$1/fdinfo"/*)
	[ -n "$fdinfo" ] && program=$(sed -n 's/^prog_id:\s*//p' "$fdinfo")
}

program_is_gone() {
	! program_exists "$program"
}

test_killed() {
	local job program status=0

	start_workload "${alternate[@]}" "$test_dir/never" || return
	"${record[@]}" -q -p "$workload_pid" &
	job=$!
	wait_until find_program "$job" && program_exists "$program" || status=1
	kill -KILL "$job"
	wait "$job" 2> /dev/null
	[ "$status" = 0 ] && wait_until program_is_gone
}

profile_setup
need_machine_code
log=$test_dir/log
python=$("$python" -c 'import sys, sysconfig
assert (3, 9) <= sys.version_info < (3, 15) and not sysconfig.get_config_var("Py_GIL_DISABLED")
print(sys.executable)' 2> /dev/null) || skip_all "there is no Python that perf can read"
record=(perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" --jit-enable -g)
alternate=("$python" "$lib/python_workload.py" alternate "$log")
[ "$EUID" = 0 ] || skip_all "only root may load a BPF program"
perf check feature -q bpf_skeletons || skip_all "this perf has no BPF skeletons"
[ -e /sys/kernel/btf/vmlinux ] || skip_all "this kernel has no BTF"

run_case "Callers that alternate" test_launched alternate
run_case "Code whose memory is reused" test_launched reuse
run_case "Threads, with and without the GIL" test_launched threads
run_case "Forked workers" test_forks
run_case "Generators and coroutines" test_launched resumed
run_case "Names that are not ASCII" test_launched unicode
run_case "Recorded by several threads" test_launched alternate --threads
run_case "Attached" test_attached
run_case "Attached to a container" test_attached unshare -pmf --kill-child
run_case "From within a container" test_perf_in_container
run_case "Through a pipe" test_pipe
run_case "With --switch-output" test_switch_output
run_case "Page faults" test_event faults page-faults
run_case "A tracepoint" test_event syscalls syscalls:sys_enter_umask
run_case "Among the frames of DWARF" test_dwarf
run_case "The same, with -X perf" test_dwarf -X perf
run_case "Subinterpreters" test_subinterpreters
run_case "Too deep" test_too_deep
run_case "With --hide-interpreter" test_hide_interpreter
run_case "No call graphs" test_refused 'Record with -g'
run_case "Another clock" test_refused 'Record with -k mono' -g -k boottime
run_case "A filter" test_filter
run_case "A clock and page faults" test_two_kinds
run_case "No privilege" test_no_privilege
run_case "Nothing stays loaded" test_killed
finish_cases
