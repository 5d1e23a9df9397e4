#!/bin/bash
# perf data convert writes a recording's JIT names as perf maps
# SPDX-License-Identifier: GPL-2.0

shelldir=$(dirname "$0")
# shellcheck source=lib/profile.sh
. "$shelldir/lib/profile.sh"
# shellcheck source=lib/jitscript.sh
. "$shelldir/lib/jitscript.sh"

convert() {
	perf data convert -i "$perf_data" --to-perf-maps "$test_dir/out" "$@" 2> "$stderr"
}

# expect_map PID "SLOT:NAME..."
expect_map() {
	local line expected

	expected=$(for line in $2; do
		printf '%x 40 %s\n' $((0x$workload_info + 64 * ${line%:*})) "${line#*:}"
	done)
	diff - "$test_dir/out/tmp/perf-$1.map" <<< "$expected" >&2
}

test_one_name() {
	launch_script -- jit:0:hot jit:1:cold jit:2:inherited ready run:0:hot \
		fork ready run:2:inherited end wait && remove_maps && convert || return
	expect_map "$workload_pid" "0:hot 2:inherited" &&
		expect_map "$(awk 'END { print $2 }' "$workload_out")" 2:inherited || return
	! grep several "$stderr" || fail "No address had several names"
}

test_exists() {
	! convert && expect_stderr "File exists. -f replaces it" && convert -f
}

test_several_names() {
	local all rare hottest start size name names=

	launch_script -- ready jit:9:pause jit:0:common run:0:common:150 run:9:pause:80 \
		jit:0:rare run:0:rare:30 && remove_maps || return
	# shellcheck disable=SC2119 # It needs no options.
	all=$(jit_samples | grep -c '^\(common\|rare\)') rare=$(jit_samples | grep -c ^rare)
	hottest=$(perf script -q -i "$perf_data" -G -F ip --comms common,rare |
		sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }')
	convert || return
	# An instruction that only one of the two was sampled at has that one's name.
	while read -r start size name; do
		((0x$hottest < 0x$start || 0x$hottest >= 0x$start + 0x$size)) || names+=$name
	done < "$test_dir/out/tmp/perf-$workload_pid.map"
	[ "$names" = common ] || fail "The hottest address is named '$names'" || return
	tr '\n' ' ' < "$stderr" | awk -v all="$all" -v rare="$rare" '
		{ sub(/.*\] /, ""); n = $1; sub(/.* so /, ""); exit n > all || n < all * 0.8 ||
		  $1 > rare || $1 < rare * 0.8 }' ||
		fail "$all samples, $rare of the rare name, but: $(cat "$stderr")"
}

jitscript_setup
run_case "One name for each address" test_one_name
run_case "Files that exist" test_exists
run_case "Several names" test_several_names
finish_cases
