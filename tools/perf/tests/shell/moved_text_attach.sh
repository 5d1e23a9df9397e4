#!/bin/bash
# Moved text of a running process keeps its names (exclusive)
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/hugetlb.sh
. "$(dirname "$0")/lib/hugetlb.sh"
# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/movetext.sh
. "$(dirname "$0")/lib/movetext.sh"

test_replaced() {
	build_two_versions && start_stopped "$test_dir/old" stop &&
		mv "$test_dir/new" "$test_dir/old" && record_to_next_stop &&
		expect_output "r-xp $test_dir/old \(deleted\)" \
			script --show-mmap-events -i "$perf_data" || return
	! grep -m 1 movetext_wrong "$test_dir/out" || fail "The new file lent its names"
}

# test_deleted_library before|while: no mapping of the file is left at its text.
test_deleted_library() {
	local gone=$test_dir/gone.so

	[ "$(id -u)" = 0 ] || skip "needs root, to open /proc/PID/map_files" || return
	rm -rf "$buildid_dir"
	build_library && cp "$test_dir/lib.so" "$gone" &&
		start_stopped "${movetext[@]}" "lib=$gone" stop=after || return
	[ "$1" = while ] || rm "$gone"
	record_to_next_stop "rm -f $gone" && stop_workload && expect_symbols movetext_lib_hot
}

test_turned_off() {
	turned_off attached "${movetext[@]}" && expect_symbols "[unknown]"
}

enter_private_mounts "$0" "$@"
movetext_setup

run_case "All of the text" test_program attached movetext_hot
run_case "Pieces, to THP" test_program attached movetext_hot what=pieces to=thp
run_case "With the header, to a memfd" \
	test_program attached movetext_hot what=header to=memfd how=munmap
run_case "A page, by mremap()" test_program attached movetext_hot what=page how=mremap
for to in hugetlb unlinked file; do
	run_case "A huge page, $to" test_huge_page attached $to how=munmap
done
run_case "Not position-independent" test_no_pie attached
run_case "A program linked by lld" test_lld_program attached
run_case "A library" test_library attached movetext_lib_hot
run_case "A library linked by lld" test_lld_library attached
run_case "A library in a container" test_container attached

run_case "JIT code before the text" \
	test_program attached "movetext_hot jitted" what=header jit=before
run_case "JIT code after a library" test_library attached "movetext_lib_hot jitted" jit=after
run_case "JIT code where a library was" test_library attached jitted jit=unloaded
run_case "JIT code over a library" test_library attached jitted jit=over

run_case "A replaced program" test_replaced
run_case "A library deleted before recording" test_deleted_library before
run_case "A library deleted while recording" test_deleted_library while
run_case "Turned off for recording" test_turned_off
run_tool_cases attached
finish_cases
