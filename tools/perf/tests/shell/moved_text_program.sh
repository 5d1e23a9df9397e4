#!/bin/bash
# A program that moves its text keeps its names (exclusive)
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/hugetlb.sh
. "$(dirname "$0")/lib/hugetlb.sh"
# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/movetext.sh
. "$(dirname "$0")/lib/movetext.sh"

# From events alone, this is no different from JIT code where a library was.
test_library_stays_raw() {
	test_library unaided "[unknown]" &&
		expect_output "Moved text: .* nothing shows" report -v --stdio -i "$perf_data"
}

test_turned_off() {
	unaided "${movetext[@]}" && turned_off expect_symbols "[unknown]"
}

enter_private_mounts "$0" "$@"
movetext_setup

run_case "All of the text" test_program launched movetext_hot
run_case "The same, from the kernel's events alone" test_program unaided movetext_hot
run_case "Pieces, to THP" test_program unaided movetext_hot what=pieces to=thp
run_case "With the header, to a memfd" \
	test_program unaided movetext_hot what=header to=memfd how=munmap
run_case "A page, by mremap()" test_program launched movetext_hot what=page how=mremap
run_case "In a child" test_program unaided movetext_hot fork
for to in hugetlb unlinked file; do
	run_case "A huge page, $to" test_huge_page unaided $to
done
run_case "Not position-independent" test_no_pie unaided
run_case "Linked by lld" test_lld_program unaided

run_case "JIT code before the text" \
	test_program unaided "movetext_hot jitted" what=header jit=before
run_case "JIT code where the text was before an exec" test_program launched jitted jit=exec
run_case "JIT code where a library was" test_library unaided jitted jit=unloaded
run_case "A library stays raw" test_library_stays_raw

run_case "A replaced program" test_replaced_at_exit unaided
run_case "Turned off for reading" test_turned_off
run_tool_cases unaided
finish_cases
