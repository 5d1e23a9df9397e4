#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Record programs that move their text, and judge the names of their samples.
# Source profile.sh and hugetlb.sh first: what is not set here is from there.
# shellcheck disable=SC2034,SC2154

# shellcheck source=environment.sh
. "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

movetext=("${workload[@]}" movetext ms=60)

# More options for perf record.
movetext_options=()

movetext_setup() {
	need_symbols
	profile_setup
	trap 'umount --lazy "$test_dir/huge" 2> /dev/null; profile_cleanup; hugetlb_release' EXIT
	"${movetext[@]}" ms=0 || exit
}

# Succeeds once process $1 has stopped itself, fails once it has gone.
wait_for_stop() {
	local state

	while read -r _ _ state _ 2> /dev/null < "/proc/$1/stat" && [ "$state" != Z ]; do
		[ "$state" = T ] && return 0
		sleep 0.01
	done
	return 1
}

# start_stopped COMMAND...: starts it as $workload_job, and waits until it stops itself.
start_stopped() {
	local status=0

	stop_workload
	"$@" > "$workload_out" &
	workload_job=$!
	if wait_for_stop "$workload_job"; then
		# This notes its perf map, if it has one.
		read_ready_line
		return 0
	fi
	wait "$workload_job" || status=$?
	workload_job=
	[ "$status" -eq 2 ] && return 2
	fail "Exited with $status before it stopped: $*"
}

# record_to_next_stop [SHELL CODE]: the code runs once the recording has begun.
# shellcheck disable=SC2120 # A test passes some.
record_to_next_stop() {
	perf record "${profile_event[@]}" --no-bpf-event "${movetext_options[@]}" -o "$perf_data" \
		-p "$workload_job" -- bash -c "$(declare -f wait_for_stop)
		${1:-}
		kill -CONT $workload_job && wait_for_stop $workload_job" 2> "$record_log" ||
		fail "$(cat "$record_log")"
}

# turned_off COMMAND...
turned_off() {
	{
		cat "$PERF_CONFIG"
		printf '[core]\n\trecover-moved-text = false\n'
	} > "$test_dir/off"
	PERF_CONFIG=$test_dir/off "$@"
}

# The ways to record a command into $perf_data.
attached() {
	start_stopped "$@" stop=after && record_to_next_stop
}

attached_early() {
	start_stopped "$@" stop=before && record_to_next_stop
}

launched() {
	record_launched "${movetext_options[@]}" -- "$@"
}

# A recording with the kernel's events alone, as older versions of perf make them.
unaided() {
	turned_off launched "$@"
}

# expect_symbols SYMBOL...: each has ten samples or more, and any raw address counts
# as [unknown]. No more than a stray sample has another of the workload's names.
# The system's libraries do not count: they are stripped, and can take long to load.
expect_symbols() {
	perf script -i "$perf_data" -F ip,sym,dso -G 2> /dev/null | awk -v want="$*" '
		$NF !~ /^\((\/usr)?\/lib.*\.so/ { count[$2]++ }
		END {
			for (i = split(want, wanted); i; i--) {
				bad += count[wanted[i]] < 10
				right += count[wanted[i]]
				shown[wanted[i]] = count[wanted[i]]
				delete count[wanted[i]]
			}
			for (name in count) {
				if (name ~ /^(movetext_|jitted|\[unknown)/)
					wrong += count[name]
				shown[name] = count[name]
			}
			if (bad || wrong > right / 10) {
				print "Expected " want ", got these counts and symbols:"
				for (name in shown)
					print shown[name], name
				exit 1
			}
		}' >&2
}

# expect_output REGEX PERF_ARGUMENT...
expect_output() {
	perf "${@:2}" > "$test_dir/out" 2>&1 < /dev/null
	grep -Eq -- "$1" "$test_dir/out" ||
		fail "No '$1' from perf ${*:2}: $(tail -n 15 "$test_dir/out")"
}

# build_code OUTPUT CC_OPTION...: a library or program in $test_dir, with pages
# of code around the hot function.
build_code() {
	[ ! -e "$test_dir/$1" ] || return 0
	command -v cc > /dev/null || skip "no C compiler" || return
	cat > "$test_dir/code.c" <<-'END'
	#define _GNU_SOURCE
	#include <signal.h>
	#include <string.h>
	#include <time.h>
	#include <unistd.h>
	#include <sys/mman.h>

	#define X8(x) x x x x x x x x
	#define FILL(name) void name(volatile long *p) { X8(X8(X8(p[0] += p[1] ^ __LINE__;))) }

	FILL(movetext_lib_before)
	void movetext_lib_hot(unsigned long n) { while (n) n--; }
	FILL(movetext_lib_after)

	#ifdef PROGRAM
	extern char __ehdr_start[], etext[];

	int main(int argc, char **argv)
	{
		size_t page = getpagesize(), len = (etext - __ehdr_start + page - 1) & -page;
		char *copy = mmap(0, len, PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (argc > 1 && !strcmp(argv[1], "stop=before"))
			raise(SIGSTOP);
		for (size_t i = 0; i < len; i += page) {
			if (!msync(__ehdr_start + i, page, MS_ASYNC))
				memcpy(copy + i, __ehdr_start + i, page);
		}
		copy = mremap(copy, len, len, MREMAP_MAYMOVE | MREMAP_FIXED, __ehdr_start);
		if (copy == MAP_FAILED || mprotect(copy, len, PROT_READ | PROT_EXEC))
			return 2;
		if (argc > 1 && strcmp(argv[1], "stop=before"))
			raise(SIGSTOP);
		for (clock_t end = clock() + CLOCKS_PER_SEC / 16; clock() < end;)
			movetext_lib_hot(1000000);
		if (argc > 1)
			raise(SIGSTOP);
		return 0;
	}
	#endif
	END
	cc -O0 -Wl,--build-id -o "$test_dir/$1" "${@:2}" "$test_dir/code.c" 2> /dev/null ||
		skip "cannot build with ${*:2}"
}

# Makes lib.so, with a gap after its text.
build_library() {
	build_code lib.so -shared -fPIC -Wl,-z,noseparate-code,-z,max-page-size=0x200000
}

# Makes the program "old", and "new", which has another name for its hot function.
build_two_versions() {
	rm -f "$test_dir/old"
	build_code old -DPROGRAM && build_code new -DPROGRAM -Dmovetext_lib_hot=movetext_wrong
}

# The cases below take a WAY to record first.

# test_command WAY "SYMBOL..." COMMAND...
test_command() {
	local status

	# Whether there is room for what was asked depends on the load address.
	for _ in 1 2 3 4 5 6; do
		status=0
		"$1" "${@:3}" || status=$?
		[ "$status" -eq 2 ] || break
	done
	[ "$status" -eq 0 ] || return "$status"
	expect_symbols "$2"
}

# test_program WAY "SYMBOL..." [WORKLOAD ARGUMENT...]
test_program() {
	test_command "$1" "$2" "${movetext[@]}" "${@:3}"
}

# test_library WAY "SYMBOL..." [WORKLOAD ARGUMENT...]
test_library() {
	build_library && test_program "$@" "lib=$test_dir/lib.so"
}

# test_huge_page WAY hugetlb|file|unlinked [WORKLOAD ARGUMENT...]
test_huge_page() {
	local huge=$test_dir/huge to=$2

	mountpoint -q "$huge" || { hugetlb_reserve 2 && hugetlb_mount "$huge"; } ||
		skip "needs root, to reserve huge pages and mount hugetlbfs" || return
	rm -f "$huge"/*
	[ "$to" = hugetlb ] || to+=:$huge
	test_program "$1" movetext_hot what=huge "to=$to" "${@:3}"
}

test_no_pie() {
	build_code no-pie -DPROGRAM -no-pie -Wl,-z,separate-code &&
		test_command "$1" movetext_lib_hot "$test_dir/no-pie"
}

test_lld_program() {
	build_code lld-pie -DPROGRAM -fPIE -pie -fuse-ld=lld &&
		test_command "$1" movetext_lib_hot "$test_dir/lld-pie"
}

test_lld_library() {
	build_code lld.so -shared -fPIC -fuse-ld=lld &&
		test_program "$1" movetext_lib_hot "lib=$test_dir/lld.so" what=header
}

# The library exists only in the workload's mount namespace.
test_container() {
	have_private_mounts || skip "needs root, for a mount namespace" || return
	build_library && mkdir -p "$test_dir/inside" || return
	# shellcheck disable=SC2016
	test_command "$1" movetext_lib_hot unshare -m sh -c \
		'mount -t tmpfs none "$0/inside" && cp "$0/lib.so" "$0/inside" && exec "$@"' \
		"$test_dir" "${movetext[@]}" "lib=$test_dir/inside/lib.so"
}

# A file that takes the program's path before perf record ends lends it no names.
test_replaced_at_exit() {
	local movetext_options=(--no-buildid-cache)

	build_two_versions &&
		test_command "$1" "[unknown]" \
			sh -c "$test_dir/old && mv $test_dir/new $test_dir/old"
}

# It has its names until another file takes its path while it runs.
test_no_build_id() {
	local options=(-DPROGRAM "-Wl,--build-id=none")

	rm -f "$test_dir"/no-id{,-new}
	build_code no-id "${options[@]}" &&
		build_code no-id-new "${options[@]}" -Dmovetext_lib_hot=movetext_wrong &&
		test_command "$1" movetext_lib_hot "$test_dir/no-id" &&
		mv "$test_dir/no-id-new" "$test_dir/no-id" && expect_symbols "[unknown]" &&
		expect_output "Moved text: .* gone or was replaced" script -v -i "$perf_data"
}

need_debug_info() {
	command -v addr2line > /dev/null &&
		objdump -h "$(command -v "${workload[0]}")" | grep -q debug_info && return
	skip "needs binutils, and perf with debug information"
}

test_frame_pointers() {
	local movetext_options=(-g)

	rm -rf "$buildid_dir"
	"$1" "${movetext[@]}" &&
		expect_output movetext_hot report --stdio -g none -i "$perf_data" &&
		expect_output movetext_spin script -F ip,sym -i "$perf_data"
}

test_source() {
	need_debug_info &&
		expect_output "^ +[1-9][0-9]*\.[0-9]+ +: +[0-9a-f]+:" \
			annotate --stdio -i "$perf_data" -s movetext_hot &&
		expect_output "movetext\.c:[1-9]" report --stdio -s srcline -g none --no-children \
			-S movetext_hot -i "$perf_data"
}

# test_inject OPTION
test_inject() {
	perf inject "$1" -i "$perf_data" -o "$test_dir/injected" > "$test_dir/out" 2>&1 &&
		! grep -q "loses the names" "$test_dir/out" ||
		fail "perf inject: $(cat "$test_dir/out")" || return
	perf_data=$test_dir/injected expect_symbols movetext_hot
}

test_build_id() {
	local id data=$perf_data

	id=$(perf buildid-list -i "$(command -v "${workload[0]}")")
	# A perf record that knew nothing of moved text may have left out the build ID.
	if [ "$1" = unaided ]; then
		data=$test_dir/injected
		perf inject -b -i "$perf_data" -o "$data" || return
	else
		expect_output "^$id " buildid-cache --list || return
	fi
	expect_output "^$id " buildid-list --with-hits -i "$data"
}

test_dwarf() {
	local profile_event=(-e cpu-clock:u -F 2000 --call-graph "dwarf,2048")

	has_unwinder || skip "perf is built with no DWARF unwinder" || return
	"$1" "${movetext[@]}" what=pieces &&
		expect_output cmd_test script --no-inline -F ip,sym -S movetext_hot -i "$perf_data"
}

test_inlines() {
	has_unwinder || skip "perf is built with no DWARF unwinder" || return
	need_debug_info && expect_output movetext_inlined script --inline -F ip,sym -i "$perf_data"
}

# run_tool_cases WAY: the other tools work as they do for any code.
run_tool_cases() {
	local option

	# These share a recording.
	run_case "Frame pointers" test_frame_pointers "$1"
	run_case "Annotation and source lines" test_source
	for option in --build-ids --buildid-all --mmap2-buildids --mmap2-buildid-all --jit --aslr
	do
		! inject_has $option || run_case "perf inject $option" test_inject $option
	done
	run_case "The build ID" test_build_id "$1"

	# And so do these.
	run_case "DWARF call graphs" test_dwarf "$1"
	run_case "Inlines" test_inlines
}
