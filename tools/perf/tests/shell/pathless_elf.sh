#!/bin/bash
# ELF files that have no path keep their names
# SPDX-License-Identifier: GPL-2.0

# The library sets most variables, and calls the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"

# What runs a command as the user of the case.
as_user=()
spin=(test -w pathless spin)
from_memfd=(./prog test -w pathless -- memfd app prog "${spin[@]}")
record=(perf record -o perf.data -e cpu-clock:u -F 1000 --no-bpf-event)

# Workloads end with their input.
finish() {
	exec 3>&-
	wait
}

end_jobs() {
	jobs -pr | xargs -r kill 2> /dev/null
	finish
}

# in_own_folder COMMAND...: with an empty cache, and a copy of the workload as ./prog.
in_own_folder() {
	local status=0

	rm -rf "$test_dir/case" "$buildid_dir"
	mkdir "$test_dir/case" "$buildid_dir" && cd "$test_dir/case" &&
		cp "${workload[0]}" prog && mkfifo input && : > ready || return
	[ ${#as_user[@]} = 0 ] || chown -R 65534:65534 . "$buildid_dir"
	exec 3<> input
	"$@" || status=$?
	end_jobs
	cd "$test_dir" && return "$status"
}

# pathless_case TITLE COMMAND...
pathless_case() {
	run_case "$1${as_user:+, as nobody}" in_own_folder "${@:2}"
}

start() {
	"${as_user[@]}" "$@" < input 3>&- >> ready &
}

# is_spinning COUNT: sets $pid to the newest of that many workloads.
is_spinning() {
	pid=$(sed -n "$1s/^ready //p" ready)
	[ -n "$pid" ]
}

start_spinning() {
	start "$@"
	wait_until is_spinning 1
}

launch() {
	start "${record[@]}" "$@" 2> stderr
	recorder=$!
	wait_until is_spinning 1 || fail "$(cat stderr)" || return
	wait_for_user_time "$pid" 0.1
}

# The command that perf record runs tells that recording has begun, and lasts as long.
attach() {
	start "${record[@]}" "$@" -p "$pid" -- sh -c ': > attached; exec cat' 2> stderr
	recorder=$!
	wait_until test -e attached || fail "$(cat stderr)" || return
	wait_for_user_time "$pid" 0.1
}

holds() {
	find "/proc/$recorder/fd" -lname "$1" 2> /dev/null | grep -q .
}

# expect_named [FILE]
# shellcheck disable=SC2120
expect_named() {
	local file=${1:-perf.data} count

	count=$("${as_user[@]}" perf script -i "$file" -F ip,sym | grep -c ' pathless_loop$')
	[ "$count" -ge 20 ] || fail "pathless_loop has $count samples in $file"
}

expect_not_cached() {
	[ ! -e "$cached" ] || fail "The file is in the cache"
}

# The same code, with another name for the loop and another build id.
make_upgrade() {
	local note

	LC_ALL=C sed s/pathless_loop/upgraded_loop/g "${workload[0]}" > "$1"
	note=$(LC_ALL=C grep -obUaP '\x03\x00\x00\x00GNU\x00' "$1" | cut -d : -f 1 | head -n 1)
	printf 'next' | dd of="$1" bs=1 seek=$((note + 8)) conv=notrunc status=none
	chmod 755 "$1"
}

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
	launch -F 300 --call-graph dwarf,32768 --user-callchains "${from_memfd[@]}" && finish &&
		perf script -i perf.data --no-inline -F ip,sym > samples || return
	awk -v RS= '/ pathless_loop\n/ && / main\n/' samples | grep -q . ||
		fail "No stack leads from pathless_loop to main()"
}

# The period is too long for a sample in the main thread.
test_main_thread_exits() {
	start perf record -o perf.data -e cpu-clock:u -c 40000000 --no-bpf-event "${workload[@]}" \
		pathless -- memfd app prog test -w pathless thread 2> stderr
	recorder=$!
	wait_until holds '/memfd:app*' && echo >&3 && wait_until is_spinning 1 || return
	wait_for_user_time "$pid" 1.2
	finish && expect_named
}

# The file is large, so that its copy takes a while.
test_switch_output() {
	head -c 100M /dev/urandom >> prog
	launch --switch-output --no-no-buildid-cache "${from_memfd[@]}" && kill -USR2 "$recorder" &&
		wait_until grep -q Dump stderr && expect_named perf.data.*
}

test_realtime() {
	local priority

	chrt -f 7 true 2> /dev/null || skip "may not set a realtime priority" || return
	launch -r 7 --buildid-all "${from_memfd[@]}" && wait_until test -e "$cached" || return
	priority=$(awk '$2 == "(perf-copy-files)" { print $40 }' "/proc/$recorder"/task/*/stat)
	[ "$priority" = 0 ] || fail "Files are copied at the realtime priority '$priority'"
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
	kill "$recorder"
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
	mv next prog && wait_until holds '*/prog (deleted)' && : > upgraded &&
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
		mv "$1" "$2" && mkdir -p dir && mv next dir/prog &&
		wait_until holds "$PWD/$2*" && finish && expect_named
}

test_budget() {
	truncate -s 3G prog
	start_spinning ./prog "${spin[@]}" && rm prog && attach && finish && expect_not_cached ||
		return
	grep -q "GiB in all" stderr || fail "No word of the limit"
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

need_machine_code
profile_setup
trap 'end_jobs; profile_cleanup' EXIT
share_with_nobody || exit 1

id=$(perf buildid-list -i "${workload[0]}" 2> /dev/null)
[ -n "$id" ] || skip_all "perf has no build id"
cached=$buildid_dir/.build-id/${id:0:2}/${id:2}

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
pathless_case "A file of --switch-output can be read at once" test_switch_output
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
