#!/bin/bash
# perf top names samples in ELF files that have no path
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/pathless.sh
. "$(dirname "$0")/lib/pathless.sh"

with_endless_input() {
	exec "$@" < /dev/zero
}

test_memfd() {
	start_workload with_endless_input \
		"${workload[@]}" pathless -- memfd app "${workload[@]}" pathless spin &&
		top_shows "$workload_pid" pathless_loop
}

test_member() {
	cd "$test_dir" && cp "${workload[0]}" lib.so && remove_build_id lib.so &&
		make_zip app.apk lib.so &&
		start_workload with_endless_input \
			"${workload[@]}" pathless map close app.apk "${offsets[0]}" &&
		top_shows "$workload_pid" 'lib.so .* pathless_loop'
}

test_no_build_id() {
	cp "${workload[0]}" "$test_dir/prog" && remove_build_id "$test_dir/prog" &&
		start_workload with_endless_input "$test_dir/prog" test -w pathless spin &&
		rm "$test_dir/prog" && top_shows "$workload_pid" pathless_loop
}

test_caller() {
	local cc=(cc -O0 -fno-omit-frame-pointer "-Wl,--build-id" -x c -) lib=$test_dir/lib.so

	[ "$(id -u)" = 0 ] || skip "needs root, to open /proc/PID/map_files" || return
	command -v cc > /dev/null || skip "no C compiler" || return

	"${cc[@]}" -shared -fPIC -o "$lib" <<< 'void deleted_caller(void (*f)(void)) { f(); }'
	"${cc[@]}" -x none "$lib" -o "$test_dir/caller" <<-'END'
	#include <stdio.h>
	#include <unistd.h>
	void deleted_caller(void (*f)(void));
	static void spin(void) { printf("ready %d\n", getpid()); fflush(stdout); for (;;); }
	int main(void) { deleted_caller(spin); }
	END
	start_workload "$test_dir/caller" && rm "$lib" &&
		top_shows "$workload_pid" deleted_caller -g
}

need_machine_code
need_symbols
profile_setup
use_absolute_paths
[ -n "$(perf buildid-list -i "${workload[0]}" 2> /dev/null)" ] || skip_all "perf has no build id"

run_case "A program in a memfd" test_memfd
run_case "A deleted library that is only a caller" test_caller
run_case "A deleted program with no build id" test_no_build_id
run_case "A member of an archive" test_member
finish_cases
