#!/bin/bash
# ELF files that have no path keep their names
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/pathless.sh
. "$(dirname "$0")/lib/pathless.sh"

test_memfd() {
	local option

	launch "$@" "${from_memfd[@]}" && finish && expect_named || return
	cmp prog "$cached/elf" || fail "The cache has another file" || return

	for option in --build-ids --buildid-all --mmap2-buildids --mmap2-buildid-all --aslr --jit
	do
		inject_has "$option" || continue
		"${as_user[@]}" perf inject "$option" -i perf.data -o "inject$option.data" &&
			expect_named "inject$option.data" || return
	done
}

test_call_graph() {
	has_unwinder || skip "perf is built with no DWARF unwinder" || return
	launch -F 300 --call-graph dwarf,32768 "${from_memfd[@]}" && finish &&
		perf script -i perf.data --no-inline -F ip,sym > samples || return
	awk -v RS= '/ pathless_loop\n/ && / main\n/' samples | grep -q . ||
		fail "No stack leads from pathless_loop to main()"
}

copier_is_asleep() {
	! grep -qs '(perf-copy-files) [RD]' "/proc/$recorder"/task/*/stat
}

# The period is too long for a sample in the main thread.
test_main_thread_exits() {
	start perf record -o perf.data -e cpu-clock:u -c 40000000 --no-bpf-event "${workload[@]}" \
		pathless -- memfd app prog test -w pathless thread 2> stderr
	recorder=$!
	# The descriptor is there before perf has checked the file against the process.
	wait_until holds '/memfd:app*' && wait_until copier_is_asleep && echo >&3 &&
		wait_until is_spinning 1 || return
	wait_for_user_time "$pid" 1.2
	finish && expect_named
}

# The file is large, so that its copy takes a while. Sets $waited_ms.
switch_during_copy() {
	local start

	head -c 100M /dev/urandom >> prog
	launch --switch-output --no-no-buildid-cache "${from_memfd[@]}" || return
	start=$(date +%s%3N)
	kill -USR2 "$recorder" && wait_until grep -q Dump stderr || return
	waited_ms=$(($(date +%s%3N) - start))
	expect_named perf.data.*
}

# A switch gives up on a copy that stalls for 250 ms, as one can on a busy machine, and says so.
test_switch_output() {
	local waited_ms log=$test_dir/switch.log

	for _ in 1 2 3; do
		waited_ms=0
		in_own_folder switch_during_copy 2> "$log" && return
		if [ "$waited_ms" -lt 250 ] || ! grep -q "before its copy was finished" "$log"; then
			break
		fi
	done
	fail "$(cat "$log")"
}

# There are several such threads if one has stalled.
copy_priorities() {
	awk '$2 == "(perf-copy-files)" { print $40 }' "/proc/$recorder"/task/*/stat | sort -u
}

copies_are_not_realtime() {
	[ "$(copy_priorities 2> /dev/null)" = 0 ]
}

test_realtime() {
	chrt -f 7 true 2> /dev/null || skip "may not set a realtime priority" || return
	launch -r 7 --buildid-all "${from_memfd[@]}" && wait_until test -e "$cached" || return
	# A thread has the lowest realtime priority for the moment of each read.
	wait_until copies_are_not_realtime ||
		fail "Files are copied at the realtime priority '$(copy_priorities)'"
}

test_hostile_name() {
	launch ./prog test -w pathless -- memfd /../../escaped prog "${spin[@]}" && finish &&
		expect_named || return
	[ -z "$(find "$test_dir" -name 'escaped*' -not -path "$buildid_dir/*")" ] ||
		fail "A file was made outside the cache"
}

test_other_files() {
	make_upgrade next
	# Its name sorts first, and it is deleted too late to be saved.
	cp prog gone
	"${record[@]}" -q --buildid-all -- sh -c "./gone ${spin[*]}; rm gone; ./next ${spin[*]}" \
		< /dev/null > /dev/null || return
	perf buildid-cache -l | grep -q '/next$' || fail "The other file is not in the cache"
}

test_no_cache() {
	launch "$1" "${from_memfd[@]}" && finish && expect_not_cached
}

test_deleted_attached() {
	start_spinning ./prog "${spin[@]}" && rm prog && attach "$@" || return
	# Some options look at the process only now, so it has to outlive perf.
	kill -INT "$recorder"
	wait "$recorder"
	finish && expect_named
}

# test_library open|close
test_library() {
	# Another build id, so that the program does not stand in for the library.
	mv prog lib
	make_upgrade prog
	start_spinning ./prog test -w pathless map "$1" lib && rm lib && attach && finish || return

	if [[ $1 = close && $("${as_user[@]}" id -u) != 0 ]]; then
		grep -q CAP_CHECKPOINT_RESTORE stderr ||
			fail "No word of the file that was not saved" || return
		"${as_user[@]}" perf buildid-cache -a "${workload[0]}"
	fi
	expect_named
}

test_upgrade() {
	local old

	make_upgrade next
	mkfifo upgraded
	launch "$@" -- sh -c "exec 4<&0; ./prog ${spin[*]} <&4 &
		read _ < upgraded; ./prog ${spin[*]}; wait" || return
	old=$pid
	mv next prog && : > upgraded &&
		wait_until is_spinning 2 || return
	wait_for_user_time "$pid" 0.1
	finish

	"${as_user[@]}" perf script -i perf.data -F pid,ip,sym > samples
	grep -q "^ *$old .* pathless_loop$" samples || fail "The old version has no names" || return
	grep -q "^ *$pid .* upgraded_loop$" samples || fail "The new version has no names" || return
	! grep -q -e "^ *$old .* upgraded_loop$" -e "^ *$pid .* pathless_loop$" samples ||
		fail "One version has the other's names"
}

# test_renamed FROM TO [RECORD OPTION...]
test_renamed() {
	"${as_user[@]}" mkdir dir
	mv prog dir
	make_upgrade next
	start_spinning dir/prog "${spin[@]}" && attach "${@:3}" &&
		mv "$1" "$2" && mkdir -p dir && mv next dir/prog && finish && expect_named
}

test_budget() {
	truncate -s 3G prog
	start_spinning ./prog "${spin[@]}" && rm prog && attach && finish && expect_not_cached ||
		return
	grep -q "buildid.max-kept" stderr || fail "No word of the limit"
}

test_many_memfds() {
	local searches

	start_spinning ./prog test -w pathless jit 200 && attach -v && finish || return
	searches=$(grep -c "^Searched in vain" stderr)
	[ "$searches" = 16 ] || fail "$searches searches"
}

unprivileged_cases() {
	pathless_case "A JIT's memfds are not all searched for" test_many_memfds
	pathless_case "A deleted library, still open" test_library open
}

pathless_setup

# Where build ids are in mmap events by default, the table is the other way to record them.
for table in "" --no-buildid-mmap; do
	pathless_case "A program in a memfd${table:+, $table}" test_memfd $table
	pathless_case "An upgrade while it runs${table:+, $table}" test_upgrade $table
	pathless_case "An upgrade renames it${table:+, $table}" test_renamed dir/prog dir/old $table
done
pathless_case "An upgrade renames its folder" test_renamed dir old --no-buildid-mmap
pathless_case "DWARF call graphs in a memfd" test_call_graph
pathless_case "A memfd whose main thread exits first" test_main_thread_exits
pathless_case "A memfd's name does not lead out of the cache" test_hostile_name
pathless_case "A file that is gone keeps no other out of the cache" test_other_files
run_case "A file of --switch-output can be read at once" test_switch_output
pathless_case "-r does not make the copying realtime" test_realtime
pathless_case "-N saves nothing" test_no_cache -N
pathless_case "-B saves nothing" test_no_cache -B
pathless_case "A deleted program" test_deleted_attached
pathless_case "The same, with --overwrite" test_deleted_attached --overwrite
pathless_case "The same, with --tail-synthesize" test_deleted_attached --tail-synthesize
pathless_case "A file that is too large is not saved" test_budget
pathless_case "A deleted library" test_library close

if [ "$(id -u)" != 0 ]; then
	unprivileged_cases
elif may_profile "${as_nobody[@]}"; then
	as_user=("${as_nobody[@]}")
	pathless_case "A program in a memfd" test_memfd
	pathless_case "A deleted program" test_deleted_attached
	pathless_case "An upgrade renames it" test_renamed dir/prog dir/old --no-buildid-mmap
	pathless_case "A deleted library" test_library close
	unprivileged_cases
else
	run_case "As nobody" skip "needs setpriv, and kernel.perf_event_paranoid <= 2"
fi
finish_cases
