#!/bin/bash
# Files at two paths that have one build id
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/same_id.sh
. "$(dirname "$0")/lib/same_id.sh"

test_two_paths() {
	record one ./one && record two ./two && expect_sure two two_hot && expect_sure one one_hot
}

test_annotate() {
	command -v objdump > /dev/null || skip "no objdump" || return
	record one ./one && record big ./big || return
	perf annotate -i big.data --objdump objdump --stdio big_hot | grep -q __stack_chk_fail ||
		fail "That is not the code of big"
}

test_both_gone() {
	mkdir -p gone && cp one two gone && record one gone/one && record two gone/two &&
		rm -r gone && expect_sure two two_hot && expect_sure one one_hot
}

# The cache must not be a hard link to it.
test_overwritten() {
	cp one prog && record one ./prog && cp two prog && expect_names one one_hot
}

# A recording with no fingerprints leaves it open whether the cache or the path is right.
record_with_no_fingerprint() {
	cp "$PERF_CONFIG" config && printf '[record]\n\twatch = false\n' >> config &&
		PERF_CONFIG=$PWD/config record "$@"
}

test_doubt() {
	cp one prog && record one ./prog && cp two prog || return
	record_with_no_fingerprint two -N ./prog && expect_names two one_hot || return
	grep -q "may be wrong" warnings || fail "There is no warning"
}

# split NAME: ./NAME.stripped, with a link to ./NAME.debug.
split() {
	command -v objcopy > /dev/null || skip "no objcopy" || return
	objcopy --only-keep-debug "$1" "$1.debug" &&
		objcopy --strip-all --add-gnu-debuglink="$1.debug" "$1" "$1.stripped"
}

test_debug_files() {
	split one && split big && record one ./one.stripped && record big ./big.stripped &&
		expect_sure big big_hot && expect_sure one one_hot
}

test_other_debug_file() {
	split one && split big && mv one.debug big.debug && record big ./big.stripped &&
		expect_sure big raw
}

test_unstripped_in_cache() {
	split one && rm one.debug && perf buildid-cache -a one && record one ./one.stripped &&
		expect_sure one one_hot
}

test_copy_overwritten() {
	record one ./one && cp one prog && record_with_no_fingerprint one ./prog &&
		cp two prog && expect_names one one_hot
}

test_rival_gone() {
	cp one prog && record one ./prog && cp two prog && record_with_no_fingerprint two ./prog &&
		rm prog && expect_names two one_hot || return
	grep -q "may be wrong" warnings || fail "There is no warning"
}

same_id_setup
same_id_case "Recorded in turn" test_two_paths
same_id_case "perf annotate" test_annotate
same_id_case "Both are gone" test_both_gone
same_id_case "One is overwritten in place" test_overwritten
same_id_case "A warning where perf cannot tell" test_doubt
same_id_case "Each finds its debug file" test_debug_files
same_id_case "The other's debug file is not used" test_other_debug_file
same_id_case "A stripped file takes its names from its unstripped self" test_unstripped_in_cache
same_id_case "A copy of a cached file is overwritten" test_copy_overwritten
same_id_case "A warning if the path had another file" test_rival_gone
finish_cases
