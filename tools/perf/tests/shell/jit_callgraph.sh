#!/bin/bash
# DWARF call graphs through JIT code
# SPDX-License-Identifier: GPL-2.0

set -e

case $(uname -m) in
x86_64 | aarch64) ;;
*)
	echo "Skip: the workload has no code for $(uname -m)"
	exit 2
	;;
esac

if ! perf check feature -q libdw-dwarf-unwind && ! perf check feature -q libunwind; then
	echo "Skip: perf is built with no DWARF unwinder"
	exit 2
fi

err=0
tmp=$(mktemp -d /tmp/__perf_test.jit_callgraph.XXXXX)
export HOME=$tmp PERF_CONFIG=$tmp/config

cleanup() {
	trap - EXIT TERM INT
	[ ! -s "$tmp/map-name" ] || rm -f "$(cat "$tmp/map-name")"
	rm -rf "$tmp"
}

trap 'cleanup; exit 1' EXIT TERM INT

fail() {
	echo "Failed: $*"
	err=1
}

# One line a sample, the leaf first, as flame graph tools read perf script.
fold_stacks() {
	perf script -i "$tmp/perf.data" --no-inline -F comm,ip,sym "$@" |
		awk -v RS= -F '\n' '{
			for (i = 2; i <= NF; i++) {
				split($i, frame, " ")
				printf "%s;", frame[2]
			}
			print ""
		}'
}

# Of the stacks in $1 that end in $2, nearly all have the callers $3. The rest
# may have been sampled while their leaf had no frame.
expect_callers() {
	local all right

	all=$(grep -c "^$2;" "$1" || true)
	right=$(grep -cE "^$2;$3" "$1" || true)
	if [ "$all" -eq 0 ] || [ $((right * 100)) -lt $((all * 90)) ]; then
		fail "$right of $all samples in $2 have the callers '$3'"
		sort "$1" | uniq -c | sort -rn | head
	fi
}

outer_frames='jit_calls_middle;jit_inner;jit_outer;jit_calls_entry;.*;main;'

test_mixed_stacks() {
	echo "Stacks go on through JIT code to main()"
	expect_callers "$tmp/stacks" jit_leaf "$outer_frames"
	expect_callers "$tmp/stacks" jit_calls_leaf "jit_outer;$outer_frames"
}

test_no_invented_frames() {
	echo "A frame pointer that points at data ends the stack"
	expect_callers "$tmp/stacks" jit_stray_to_native '$'
	expect_callers "$tmp/stacks" jit_stray_to_jit '$'
}

test_max_stack() {
	echo "--max-stack counts frames of both kinds"
	fold_stacks --max-stack 3 > "$tmp/short"
	expect_callers "$tmp/short" jit_leaf 'jit_calls_middle;jit_inner;$'
	expect_callers "$tmp/short" jit_calls_leaf 'jit_outer;jit_calls_middle;$'
}

test_caller_order() {
	echo "perf report can list the callers first"
	perf report -i "$tmp/perf.data" --stdio --no-children --no-inline -s sym \
		-g folded,0,caller > "$tmp/report"
	grep -q ';main;.*;jit_calls_entry;jit_outer;jit_inner;jit_calls_middle;jit_leaf$' \
		"$tmp/report" || fail "no stack leads from main() to jit_leaf"
}

: > "$PERF_CONFIG"
# The stack dump has to reach main(), and perf's own frames are large.
perf record -q -o "$tmp/perf.data" -e cpu-clock:u -F 500 \
	--call-graph dwarf,32768 --user-callchains -- \
	"${PERF_WORKLOAD:-perf}" test -w jit_calls 0.3 > "$tmp/map-name"

for unwinder in libdw-dwarf-unwind libunwind; do
	perf check feature -q $unwinder || continue

	echo "With unwind.style=${unwinder%%-*}, where there is a choice:"
	printf '[unwind]\n\tstyle = %s\n' "${unwinder%%-*}" > "$PERF_CONFIG"
	fold_stacks > "$tmp/stacks"
	test_mixed_stacks
	test_no_invented_frames
	test_max_stack
	test_caller_order
done

cleanup
exit $err
