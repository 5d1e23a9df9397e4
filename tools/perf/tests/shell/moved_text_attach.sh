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

# perf2bolt goes by a file's first mapping, and llvm-profgen wants each to start its segment.
test_one_piece() {
	local records

	test_program attached movetext_hot what=pieces || return
	records=$(perf script -i "$perf_data" --show-mmap-events -F pid 2> /dev/null |
		  grep -F "r-xp $(realpath "$(command -v "${workload[0]}")")" |
		  grep -o '(0x.* @ [^ ]*')
	[ "$(sort -u <<< "$records" | wc -l)" = 1 ] || fail "The text is in pieces: $records"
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
run_case "A program with no build ID" test_no_build_id attached
run_case "The text is one mapping" test_one_piece
run_case "Turned off for recording" test_turned_off
run_tool_cases attached
finish_cases
