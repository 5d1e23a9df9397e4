#!/bin/bash
# Moved text and ELF files with no path are told apart
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/hugetlb.sh
. "$(dirname "$0")/lib/hugetlb.sh"
# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/movetext.sh
. "$(dirname "$0")/lib/movetext.sh"

# test_header WAY: the copy begins with the ELF header, and so has the library's build id.
test_header() {
	local id cached

	rm -rf "$buildid_dir"
	test_library "$1" movetext_lib_hot to=memfd || return
	id=$(perf buildid-list -i "$test_dir/lib.so")
	cached=$buildid_dir/.build-id/${id:0:2}/${id:2}/elf
	[ ! -e "$cached" ] || cmp "$cached" "$test_dir/lib.so" || fail "The copy is in the cache"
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

enter_private_mounts "$0" "$@"
movetext_setup
# perf has to look at the process while it lives, also on a slow machine.
movetext+=(ms=300)

run_case "A copy with the ELF header, attached" test_header attached
run_case "A copy with the ELF header, launched" test_header launched
run_case "A library deleted before recording" test_deleted_library before
run_case "A library deleted while recording" test_deleted_library while
finish_cases
