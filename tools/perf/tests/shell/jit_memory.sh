#!/bin/bash
# JIT code is named in every kind of memory
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitmem.sh
. "$(dirname "$0")/lib/jitmem.sh"

profile_setup
shm=/dev/shm/${test_dir##*/}
no_dso=/dev/shm/no-dso.${test_dir##*/}
profile_litter+=("$shm".{1,2} "$no_dso".{1,2,3})

# The last recording has two processes with 32 segments each.
test_one_dso() {
	local dsos

	grep -q ^ready "$test_dir/started" || return 2
	dsos=$(perf report -i "$perf_data" --stdio -vvv 2> /dev/null | grep -c '^dso: \[JIT\] tid')
	[ "$dsos" -eq 2 ] || fail "Two processes have $dsos perf map dsos"
}

for kind in anon anon-shared heap stack dev-zero dev-zero-shared sysv; do
	jit_case "$kind" "$kind"
done

jit_case "no-dso" "file:$no_dso.1"
jit_case "no-dso, unlinked" "unlinked:$no_dso.2"
jit_case "no-dso that holds an ELF file" "elf-build-id:$no_dso.3"

for kind in memfd memfd-dual memfd-private; do
	jit_case "$kind" "$kind"
done
jit_case "/dev/shm" "file:$shm.1"
jit_case "/dev/shm, unlinked" "unlinked:$shm.2"
jit_case "O_TMPFILE" "tmpfile:$test_dir"
jit_case "unlinked file" "unlinked:$test_dir/unlinked"
jit_case "plain file" "file:$test_dir/shared"
jit_case "plain file, private" "file-private:$test_dir/private"
jit_case "plain file, removed later" "file:$test_dir/removed" remove_file
run_jitmem_cases --buildid-mmap

jit_case "32 shared segments" segments
jit_case "32 memfds" memfd-segments
run_jitmem_cases --no-buildid-mmap
run_case "one perf map dso a process" test_one_dso

run_case "memfd-dual, perf top" test_top_shows jitmem_hot memfd-dual
run_case "no-dso, perf top" test_top_shows jitmem_hot "unlinked:$no_dso.2"

finish_cases
