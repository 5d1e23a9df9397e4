#!/bin/bash
# perf report says why a file has no names
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/pathless.sh
. "$(dirname "$0")/lib/pathless.sh"

report() {
	"${as_user[@]}" perf report -i perf.data --stdio 2>&1 > /dev/null | tr -d '\n' > note
}

# expect_note FILE CAUSE REMEDY
expect_note() {
	report
	grep -q "% of the samples are in [^ ]*$1[^:]* with no name: .*$2.*$3" note ||
		fail "The note is '$(cat note)'"
}

# test_later COMMAND CAUSE REMEDY: it runs after the recording.
test_later() {
	make_upgrade next
	launch -N ./prog "${spin[@]}" && finish && $1 && expect_note /prog "$2" "$3"
}

test_lookalike() {
	LC_ALL=C sed s/pathless_loop/upgraded_loop/g prog > next
	launch -N ./prog "${spin[@]}" && finish && mv next prog &&
		expect_note /prog "same build id" --symfs
}

test_pipe() {
	local run="./prog ${spin[*]} >&2; mv next prog"

	remove_build_id prog
	make_upgrade next
	start sh -c "${record[*]} -q --no-buffering -o - -- sh -c '$run' > pipe.data" 2> ready
	wait_until is_spinning 1 && wait_for_user_time "$pid" 0.2 && finish || return
	perf script -i - -F ip,sym < pipe.data > /dev/null 2> note
	grep -q "prog with no name" note || fail "The note is '$(cat note)'"
}

test_other_cache() {
	remove_build_id prog
	launch "${from_memfd[@]}" && finish && rm -r "$buildid_dir" &&
		expect_note memfd:app "kept it, but not in this" "perf archive"
}

test_no_cache() {
	remove_build_id prog
	launch -N "${from_memfd[@]}" && finish && expect_note memfd:app "turned off" "without -N"
}

test_overwritten() {
	remove_build_id prog
	launch -- sh -c "./prog ${spin[*]}; echo >> prog" && finish &&
		expect_note /prog "written to" renaming
}

test_privilege() {
	mv prog lib
	make_upgrade prog
	start_spinning ./prog test -w pathless map close lib && rm lib && attach && finish &&
		expect_note /lib privilege CAP_CHECKPOINT_RESTORE
}

test_archive() {
	make_zip app.apk prog
	launch -B ./prog test -w pathless map close app.apk "${offsets[0]}" && finish &&
		expect_note /app.apk "archive\|turned off" -N
}

test_stripped() {
	strip prog 2> /dev/null || skip "no strip" || return
	launch "$@" "${spin[@]}" && finish && report || return
	perf script -i perf.data -F ip,sym | grep -q unknown || fail "All has names" || return
	! grep "with no name" note
}

pathless_setup

pathless_case "A file that is gone" test_later "rm prog" "is gone" --symfs
pathless_case "A file that was replaced" test_later "mv next prog" "another file" --symfs
pathless_case "A file that was replaced by one with its build id" test_lookalike
pathless_case "A file that was replaced, in a pipe" test_pipe
pathless_case "A file that was kept elsewhere" test_other_cache
pathless_case "A file that -N did not keep" test_no_cache
pathless_case "A file that was overwritten" test_overwritten
pathless_case "An archive whose member was not kept" test_archive
pathless_case "Nothing on a stripped file" test_stripped -N ./prog
pathless_case "Nor on one that was kept" test_stripped "${from_memfd[@]::8}"

if [ "$(id -u)" != 0 ] || may_profile "${as_nobody[@]}"; then
	[ "$(id -u)" != 0 ] || as_user=("${as_nobody[@]}")
	pathless_case "A deleted library" test_privilege
fi
finish_cases
