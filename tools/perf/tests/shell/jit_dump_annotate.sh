#!/bin/bash
# perf annotate shows the code in a jitdump
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

# expect_listing REGEX
expect_listing() {
	local listing

	listing=$(perf annotate -i "$perf_data" --stdio hot 2>&1)
	grep -Eq -- "$1" <<< "$listing" || fail "Expected '$1' in: $listing"
}

# A branch that has samples, or the instruction before it.
loop='[0-9]{2}\.[0-9]+ +: +[0-9a-f]+: +(dec|jne|subs|b\.ne)'

record_hot() {
	launch_script "$@" -- ready "dump:$test_dir" code:0 load:0:hot run:0:hot
}

test_from_file() {
	record_hot && expect_listing "$loop" || return
	rm "$test_dir"/jit-*.dump
	expect_listing 'from a jitdump that is gone'
}

test_saved() {
	record_hot --jit-code || return
	rm "$test_dir"/jit-*.dump
	expect_listing "$loop"
}

test_twins() {
	launch_script -- ready "dump:$test_dir" code:0 load:0:hot run:0:hot code:0:1 load:0:hot \
		run:0:hot && expect_listing 'cannot be sure'
}

jitscript_setup
command -v objdump > /dev/null || skip_all "there is no objdump"
perf check feature -q libelf || skip_all "perf has no libelf"
run_case "From the file, while it exists" test_from_file
run_case "With --jit-code" test_saved
run_case "Not if one name had two kinds of code" test_twins
finish_cases
