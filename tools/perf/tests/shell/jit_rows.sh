#!/bin/bash
# One row for a JIT's function, across processes, recompilations and runs
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$(dirname "$0")/lib/jitscript.sh"

# Two processes, each with two versions of "hot" that have other instructions.
versions=(own ready jit:0:hot run:0:hot jit:1:hot:1 run:1:hot)
workers=(fork "${versions[@]}" end private "${versions[@]}" wait)

# expect_rows NAME COUNT COMMAND...: so many rows have that name.
expect_rows() {
	local rows

	rows=$("${@:3}" 2> "$stderr" | grep -E "%.*\] $1( |$)")
	[ "$(grep -c . <<< "$rows")" -eq "$2" ] || fail "Expected $2 rows of $1, got: $rows"
}

report() {
	perf report -i "$perf_data" --stdio -q "$@"
}

test_sort_keys() {
	launch_script -- "${workers[@]}" || return
	expect_rows hot 1 report -s sym && expect_rows hot 2 report -s pid,sym &&
		expect_rows hot 2 report && expect_rows hot 1 report -s sym --hierarchy &&
		expect_rows hot 1 report -F overhead,sym &&
		report -s dso | grep -Eq '\[JIT\] tid [0-9]+'
}

test_filter() {
	local pid got want

	launch_script -- "${workers[@]}" || return
	while read -r _ pid _; do
		got=$(report -n -s sym --pid "$pid" | awk '$NF == "hot" { print $2 }')
		want=$(jit_samples --pid "$pid" | grep -c ' hot$')
		[ "$got" = "$want" ] || fail "Expected $want samples of $pid, got: $got" || return
	done < "$workload_out"
}

test_hierarchy() {
	local row

	launch_script -g -- "${workers[@]}" || return
	row=$(report -s sym --hierarchy -g none | grep -E '\] hot *$')
	# If there are two shares, they are the children's and its own.
	awk '{ exit NF < 3 || $1 + 0 < $2 + 0 }' <<< "$row" || fail "$row"
}

# test_call_graph KEY REGEX: one branch in the row of hot begins like that.
test_call_graph() {
	local graph

	launch_script -g -- "${workers[@]}" || return
	# After a fork, arm64's kernel may not get past the stack pages that have been touched.
	graph=$(report -s "$1" --no-children --max-stack 2 -g folded,0,callee |
		sed -n '/% .* hot *$/,/^ /p')
	[ "$(grep -cE "^[0-9.]+% $2" <<< "$graph")" -eq 1 ] || fail "$graph"
}

test_annotate() {
	local listing

	command -v objdump > /dev/null || skip "there is no objdump" || return
	perf check feature -q libelf || skip "perf has no libelf" || return
	launch_script --jit-code -- ready jit:0:hot run:0:hot:300 jit:1:hot:1 run:1:hot:300 &&
		expect_rows hot 1 report || return
	listing=$(perf annotate -i "$perf_data" --stdio hot)
	[[ $listing = *@(dec|subs)* && $listing = *@(add|cbnz)* ]] || fail "$listing"
}

test_diff() {
	launch_script -- "${versions[@]}" && mv "$perf_data" "$perf_data.first" &&
		launch_script -- "${workers[@]}" || return
	expect_rows hot 1 perf diff "$perf_data.first" "$perf_data" || return
	perf diff "$perf_data.first" "$perf_data" | grep -Eq '% +[-+][0-9.]+% .*\] hot$' ||
		fail "It is not paired"
}

# The script has no way to put a colon in a name, so the tiers are Julia's numbers.
tiers=(ready jit:0:julia_hot_1 run:0:hot jit:1:julia_hot_2 run:1:hot)

test_short_names() {
	local config=$test_dir/short.config

	launch_script -- "${tiers[@]}" || return
	printf '[jit]\n\tshort-names = true\n' | cat "$PERF_CONFIG" - > "$config"
	expect_rows 'julia_hot_[12]' 2 report && expect_rows hot 1 report --jit-short-names &&
		PERF_CONFIG=$config expect_rows hot 1 report &&
		PERF_CONFIG=$config expect_rows hot 0 report --no-jit-short-names &&
		expect_rows hot 1 perf diff --jit-short-names "$perf_data" "$perf_data" &&
		jit_samples --jit-short-names | judge_names hot
}

test_top() {
	start_workload "${jitscript[@]}" jit:0:julia_hot_1 ready "spin:$test_dir/never:0:hot" &&
		top_shows "$workload_pid" '\] hot *$' --jit-short-names
}

shopt -s extglob
jitscript_setup
run_case "Only a key such as pid or dso keeps rows apart" test_sort_keys
run_case "A shared row has only the samples that pass a filter" test_filter
run_case "A shared row of a hierarchy has the children of all versions" test_hierarchy
run_case "One branch in a call graph" test_call_graph comm 'hot;'
run_case "One branch in the call graph of a shared row" test_call_graph sym '(hot;|0x)'
run_case "Each version is annotated with its own code" test_annotate
run_case "perf diff" test_diff
run_case "Short names" test_short_names
run_case "Short names in perf top" test_top
finish_cases
