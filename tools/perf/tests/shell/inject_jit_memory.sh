#!/bin/bash
# perf inject --jit in every kind of JIT memory (exclusive)
# SPDX-License-Identifier: GPL-2.0

set -e

# shellcheck source=lib/hugetlb.sh
. "$(dirname "$0")/lib/hugetlb.sh"

case $(uname -m) in
x86_64 | aarch64) ;;
*)
	echo "Skip: the workload has no code for $(uname -m)"
	exit 2
	;;
esac

if ! perf inject -h 2>&1 | grep -q -e --jit; then
	echo "Skip: perf is built without jitdump support"
	exit 2
fi

err=0
tmp=$(mktemp -d /tmp/__perf_test.inject_jit_memory.XXXXX)
workload=$(realpath "$(command -v "${PERF_WORKLOAD:-perf}")")
perf=$(realpath "$(command -v perf)")
export HOME=$tmp

cleanup() {
	trap - EXIT TERM INT
	hugetlb_release
	rm -rf "$tmp"
}

trap 'cleanup; exit 1' EXIT TERM INT

fail() {
	echo "Failed: $*"
	err=1
}

begin() {
	echo "$1"
	cd "$(mktemp -d "$tmp/case.XXXXX")"
}

record() {
	"$perf" record -q -k monotonic -o perf.data -e cpu-clock:u -F 2000 "$@"
}

inject() {
	"$perf" inject --jit -i perf.data -o jit.data
	"$perf" script -i jit.data -F ip,sym,dso > samples
}

# test_kinds KIND,... [RECORD OPTION...]
test_kinds() {
	local kind kinds=$1

	shift
	begin "Symbols outlast a later mmap event: $kinds $*"
	record "$@" -- "$workload" test -w jit_remap "$kinds"
	rm -f removed_file
	inject
	for kind in ${kinds//,/ }; do
		grep -q " jit_in_$kind (" samples || fail "no name in $kind memory"
	done
}

test_elf_in_memfd() {
	begin "An ELF file in a memfd is kept"
	record -- "$workload" test -w jit_remap -- anon \
		"$workload" test -w pathless -- memfd app \
		"$workload" test -w jit_calls 0.2 > map-name
	rm -f "$(cat map-name)"
	inject
	grep -q ' jit_in_anon (' samples || fail "no name from the jitdump"
	grep -q ' jit_calls_leaf (/memfd:app' samples || fail "no name from the memfd"
	grep -q ' (/tmp/perf-[0-9]*.map)' samples || fail "other JIT memory has lost its mapping"
}

kinds=anon,shared,sysv,memfd,deleted,file,private_file,removed_file
test_kinds $kinds
test_kinds $kinds --data
if hugetlb_reserve 1; then
	test_kinds hugetlb
else
	echo "Skip hugetlb memory: cannot reserve a huge page"
fi
test_elf_in_memfd

cleanup
exit $err
