#!/bin/bash
# Text that moves while perf runs keeps its names
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/hugetlb.sh
. "$(dirname "$0")/lib/hugetlb.sh"
# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/movetext.sh
. "$(dirname "$0")/lib/movetext.sh"

# test_top before|after SYMBOL [WORKLOAD ARGUMENT...]: when perf top attaches.
test_top() {
	start_stopped "${movetext[@]}" "stop=$1" ms=60000 "${@:3}" || return
	start_top "$workload_job"
	[ "$1" = after ] || wait_for_top PerfTop || return
	kill -CONT "$workload_job"
	wait_for_top "$2"
}

test_top_library() {
	build_library && test_top before movetext_lib_hot "lib=$test_dir/lib.so"
}

test_nobody() {
	local data=$test_dir/nobody/perf.data

	build_library && chmod 755 "$test_dir/lib.so" && share_with_nobody &&
		mkdir -m 777 "$test_dir/nobody" || return
	may_profile "${as_nobody[@]}" ||
		skip "needs setpriv, and kernel.perf_event_paranoid <= 2" || return
	"${as_nobody[@]}" perf record -q "${profile_event[@]}" --no-bpf-event -N -o "$data" -- \
		"${workload[0]}" "${movetext[@]:1}" "lib=$test_dir/lib.so" &&
		cat "$data" > "$perf_data" && expect_symbols movetext_lib_hot
}

# perf looks at a still process less often, and the recording ends before its next look.
after_a_pause() {
	start_stopped "$@" stop=before ms=20 && record_to_next_stop "sleep 0.25"
}

enter_private_mounts "$0" "$@"
movetext_setup
# perf has to look at the process while it lives, also on a slow machine.
movetext+=(ms=200)

run_case "A library" test_library launched movetext_lib_hot
run_case "The same, attached before the move" test_library attached_early movetext_lib_hot
run_case "The same, after a pause" test_library after_a_pause movetext_lib_hot
run_case "A page of it, to a memfd, in a child" \
	test_library launched movetext_lib_hot what=page to=memfd fork
run_case "A library linked by lld" test_lld_library launched
run_case "A library in a container" test_container attached_early
run_case "A program, attached before the move" test_program attached_early movetext_hot fork

run_case "JIT code before a program's text" \
	test_program launched "movetext_hot jitted" what=header jit=before
run_case "JIT code after a library" test_library launched "movetext_lib_hot jitted" jit=after
run_case "JIT code where a library was" test_library launched jitted jit=unloaded
run_case "JIT code over a library" test_library launched jitted jit=over
run_case "A replaced program" test_replaced_at_exit launched
run_case "A program with no build ID" test_no_build_id attached_early

run_case "perf top, attached after the move" test_top after movetext_hot
run_case "perf top, attached before a library moves" test_top_library
# For any other user, all the cases above were just that.
[ "$(id -u)" != 0 ] || run_case "As nobody" test_nobody
finish_cases
