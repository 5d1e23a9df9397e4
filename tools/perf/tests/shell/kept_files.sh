#!/bin/bash
# perf record keeps each sampled file that its path no longer leads to
# SPDX-License-Identifier: GPL-2.0

# The libraries set most variables, and call the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/hugetlb.sh
. "$(dirname "$0")/lib/hugetlb.sh"
# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"
# shellcheck source=lib/pathless.sh
. "$(dirname "$0")/lib/pathless.sh"

# with_no_id COMMAND...
with_no_id() {
	remove_build_id prog && "$@"
}

need_mounts() {
	mkdir mnt
	{ have_private_mounts && unshare -m mount -t tmpfs none mnt 2> /dev/null; } ||
		skip "needs root and a mount namespace"
}

nr_copies() {
	perf buildid-cache -l | grep -c " \[kept\].*/$1\$"
}

expect_copies() {
	[ "$(nr_copies "$1")" = "$2" ] || fail "$(nr_copies "$1") copies of $1, not $2"
}

# await_copies NAME COUNT: a workload that is built with a sanitizer takes a second to copy.
await_copies() {
	wait_until expect_copies "$@" 2> /dev/null || expect_copies "$@"
}

# expect_only PID SYMBOL: all that process's names for the loop are this one.
expect_only() {
	local names

	names=$("${as_user[@]}" perf script -i perf.data -F pid,ip,sym 2> /dev/null |
		awk -v pid="$1" '$1 == pid && $3 ~ /^(pathless|upgraded)_loop$/ { print $3 }' |
		sort -u)
	[ "$names" = "$2" ] || fail "Process $1 has the names '$names', not '$2'"
}

# in_container FILE: runs it as mnt/app, which exists nowhere else.
in_container() {
	echo "unshare -m sh -c 'mount -t tmpfs none mnt && cp $1 mnt/app && mnt/app ${spin[*]} &&
		umount mnt'"
}

test_container() {
	need_mounts || return
	launch "$@" -- sh -c "$(in_container prog) && : > unmounted" && await_copies app 1 &&
		finish && expect_named || return
	[ -e unmounted ] || fail "The unmount failed: $(cat stderr)"
}

test_container_attached() {
	need_mounts && start_spinning sh -c "$(in_container prog)" && attach &&
		await_copies app 1 && finish && expect_named
}

# Each has a file of its own at one path, perhaps with one device and inode number.
test_containers_in_turn() {
	local first

	need_mounts && make_upgrade next || return
	[ $# = 0 ] || remove_build_id next
	mkfifo first
	exec 4<> first
	launch -- sh -c "$(in_container prog) < first; $(in_container next)" 4>&- || return
	first=$pid
	await_copies app 1
	exec 4>&-
	wait_until is_spinning 2 && wait_for_user_time "$pid" 0.1 && await_copies app 2 && finish &&
		expect_only "$first" pathless_loop && expect_only "$pid" upgraded_loop
}

# Each container lives longer, as in an emulator perf falls behind a stream of short ones.
test_one_image() {
	local run="export SPIN_MS=\$((100 + n * n)); n=\$((n + 1))
		unshare -m sh -c 'mount --bind image mnt && mnt/prog ${spin[*]}'"

	need_mounts && mkdir image && mv prog image || return
	start "${record[@]}" -- sh -c "n=0; until [ -e enough ]; do $run; done" 2> stderr
	wait_until is_spinning 8 && await_copies prog 1
	touch enough
	finish && expect_named && expect_copies prog 1
}

# test_afterwards COMMAND: it runs as soon as the program has exited.
test_afterwards() {
	make_upgrade next
	remove_build_id next
	launch -- sh -c "./prog ${spin[*]}; $1" && finish && expect_only "$pid" "${2-pathless_loop}"
}

test_both_versions() {
	local old

	make_upgrade next
	remove_build_id next
	launch -- sh -c "SPIN_MS=500 ./prog ${spin[*]}; $1; ./prog ${spin[*]}" || return
	old=$pid
	wait_until is_spinning 2 && wait_for_user_time "$pid" 0.1 && finish &&
		expect_only "$old" "$2" && expect_only "$pid" upgraded_loop
}

# The test unmounts, as the user of the case may not.
test_unmount() {
	local status=0

	strip --strip-debug prog 2> /dev/null
	[ "$(stat -c %s prog)" -le $((256 << 20)) ] || skip "perf is too large to copy" || return
	need_mounts && mount -t tmpfs none mnt && cp prog mnt || return
	launch -- sh -c "SPIN_MS=1000 mnt/prog ${spin[*]}; : > ended; exec cat" &&
		wait_until test -e ended || status=1
	umount mnt || { umount -l mnt; status=1; }
	[ "$status" = 0 ] && finish && expect_named
}

test_pipe() {
	start sh -c "${record[*]} -q -o - ${from_memfd[*]} > pipe.data" 2> ready
	wait_until is_spinning 1 && wait_for_user_time "$pid" 0.2 && finish &&
		expect_named - < pipe.data
}

test_pipe_attached() {
	start_spinning ./prog "${spin[@]}" && rm prog &&
		"${record[@]}" -q -o - -p "$pid" -- sleep 0.5 > pipe.data &&
		expect_named - < pipe.data
}

# The rows of two files with one name stay apart, though their functions have one address.
test_rows() {
	test_both_versions "mv next prog" pathless_loop &&
		perf report -i perf.data --stdio > rows 2> /dev/null || return
	{ grep -q pathless_loop rows && grep -q upgraded_loop rows; } || fail "$(cat rows)"
}

test_debug_link() {
	{ objcopy --only-keep-debug prog symbols.debug && strip prog &&
		objcopy --add-gnu-debuglink=symbols.debug prog; } 2> /dev/null ||
		skip "no objcopy" || return
	launch "$@" -- sh -c "./prog ${spin[*]}; cp prog same; mv same prog" && finish &&
		expect_named
}

# The server has the debug file only once the copy is made, as a copy must not wait for it.
test_debuginfod() {
	local -x DEBUGINFOD_CACHE_PATH=$PWD/downloads
	local served

	perf check feature -q debuginfod || skip "perf is built without debuginfod" || return
	{ cp prog symbols && strip prog; } 2> /dev/null || skip "no strip" || return
	served=server/buildid/$(perf buildid-list -i prog)
	mkdir -p "$served" && launch --debuginfod="file://$PWD/server" "${from_memfd[@]}" &&
		rm prog && await_copies 'memfd:app.*' 1 && mv symbols "$served/debuginfo" &&
		finish && expect_named
}

test_switch_output() {
	local files

	launch --switch-output --no-no-buildid-cache "${from_memfd[@]}" && kill -USR2 "$recorder" &&
		wait_until grep -q 'Dump perf.data' stderr && wait_for_user_time "$pid" 0.2 &&
		finish || return
	files=(perf.data.*)
	expect_named "${files[0]}" && expect_named "${files[-1]}"
}

test_inject() {
	test_afterwards "mv next prog" && perf inject -i perf.data -o - > pipe.data &&
		expect_named - < pipe.data || return
	perf inject --mmap2-buildid-all -i perf.data -o injected.data && expect_named injected.data
}

# With many rounds, the reader is done with the first samples before it meets the entry.
test_pipe_replaced() {
	local run="./prog ${spin[*]} >&2; mv next prog"

	make_upgrade next
	start sh -c "${record[*]} -q --no-buffering -o - -- sh -c '$run' > pipe.data" 2> ready
	wait_until is_spinning 1 && wait_for_user_time "$pid" 0.2 && finish || return
	perf script -i - -F ip,sym < pipe.data > names 2> stderr
	! grep -m 1 upgraded_loop names || fail "That is the new file's name" || return
	[ "$(grep -c unknown names)" -gt 50 ] || fail "Few samples are raw: $(cat stderr)"
}

test_archive() {
	launch "${from_memfd[@]}" && finish &&
		PERF_BUILDID_DIR=$buildid_dir perf archive perf.data > /dev/null 2> stderr ||
		fail "$(cat stderr)" || return
	rm -r "$buildid_dir" && mkdir "$buildid_dir" &&
		tar xf perf.data.tar.bz2 -C "$buildid_dir" && expect_named &&
		perf inject -i perf.data -o injected.data && expect_named injected.data
}

test_zip() {
	local first

	make_upgrade next
	[ $# = 0 ] || remove_build_id next
	make_zip app.apk prog next
	launch -- sh -c "SPIN_MS=500 ${workload[*]} pathless map close app.apk ${offsets[0]}
		${workload[*]} pathless map close app.apk ${offsets[1]}" || return
	first=$pid
	wait_until is_spinning 2 && wait_for_user_time "$pid" 0.1 && finish && rm app.apk &&
		expect_only "$first" pathless_loop && expect_only "$pid" upgraded_loop || return
	perf script -fi perf.data -F ip,dso | grep -q '/app.apk!/next)$' ||
		fail "No dso is the member"
}

test_zip_lines() {
	local cc=(cc -g -O1 -fomit-frame-pointer)

	command -v cc > /dev/null || skip "no C compiler" || return
	has_unwinder || skip "perf is built with no DWARF unwinder" || return
	cat > lib.c <<-'END'
	static __attribute__((noinline)) void inner(void) { for (volatile int i = 1e8; i--;); }
	int outer(void) { inner(); return 0; }
	END
	cat > main.c <<-'END'
	#include <elf.h>
	#include <fcntl.h>
	#include <stdlib.h>
	#include <sys/mman.h>
	int main(int argc, char **argv)
	{
		char *lib = mmap(0, 65536, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				 open(argv[1], O_RDONLY), atol(argv[2]));

		return ((int (*)(void))(lib + ((Elf64_Ehdr *)lib)->e_entry))() + !argc;
	}
	END
	"${cc[@]}" -shared -fPIC -nostdlib -Wl,-e,outer -o lib.so lib.c &&
		"${cc[@]}" -o loader main.c && make_zip app.jar lib.so &&
		"${record[@]}" -q -F 200 --call-graph dwarf \
			./loader app.jar "${offsets[0]}" && rm lib.so app.jar || return
	perf script -i perf.data --no-inline -F ip,sym,srcline | tr -d '\n' |
		grep -q 'inner *lib.c:1.* outer *lib.c:2.* main' ||
		fail "No stack leads through the member's lines to main()"
}

test_unreadable() {
	[ "$(id -u)" = 0 ] || skip "needs root" || return
	chmod 711 . prog
	launch -- sh -c "${as_nobody[*]} ./prog ${spin[*]}; rm prog" && finish &&
		expect_copies prog 0 || return
	grep -q "may not read" stderr || fail "No word of it: $(cat stderr)"
}

test_owner_only() {
	launch "${from_memfd[@]}" && finish && expect_named || return
	[ -z "$(find "$buildid_dir" -name elf -path '*kept*' -perm /077)" ] ||
		fail "Others may read the copy" || return
	[ "$(id -u)" = 0 ] || return 0
	# This shows the targets of links too.
	"${as_nobody[@]}" ls -lR "$buildid_dir" > listing 2> /dev/null
	grep -q kept listing || fail "The cache was not listed" || return
	! grep memfd:app listing
}

# A probe needs a path, so a copy's SDT events are of no use.
test_no_probes() {
	launch "${from_memfd[@]}" && finish && expect_copies 'memfd:app.*' 1 || return
	[ -z "$(find "$buildid_dir" -type f -name probes -path '*kept\]*')" ] ||
		fail "It has a probe cache"
}

expect_probe() {
	local probes

	probes=$(perf probe -x sdt -D %sdt_kept:start)
	[ "${probes%:0x*}" = "p:sdt_kept/start $(realpath sdt)" ] || fail "The probes are: $probes"
}

# test_probes_later COMMAND...: after a file was kept, COMMAND is given it by a path.
test_probes_later() {
	command -v cc > /dev/null || skip "no C compiler" || return
	cat > main.c <<-'END'
	#include <poll.h>
	#include <stdio.h>
	#include <unistd.h>
	asm(".section .stapsdt.base, \"a\"; base: .byte 0\n"
	    ".section .note.stapsdt, \"\", %note; .balign 4; .long 8, 2f - 1f, 3\n"
	    ".asciz \"stapsdt\"; 1: .dc.a main, base, 0; .asciz \"kept\", \"start\", \"\"\n"
	    "2: .balign 4; .text");
	int main(int argc, char **argv)
	{
		unlink(argv[0]);
		dprintf(1, "ready %d\n", getpid());
		while (!poll(&(struct pollfd){ .fd = 0 }, 1, 0))
			for (volatile int i = 0; i < 100000; i++);
	}
	END
	cc -Wl,--build-id -o sdt main.c && cp sdt gone || return
	perf --buildid-dir "$PWD/other" probe -x sdt -D %sdt_kept:start &> /dev/null ||
		skip "this perf cannot probe SDT events here" || return
	launch ./gone && finish && expect_copies 'gone.*' 1 && "$@" > /dev/null || return
	perf list sdt | grep -q sdt_kept:start || fail "perf list lacks the event" || return
	# The events of one path must not spread to another, or go with the copy.
	cp sdt twin && perf probe -x twin -D %sdt_kept:start &> /dev/null
	expect_probe && perf buildid-cache --purge-kept && expect_copies 'gone.*' 0 && expect_probe
}

# run_and_remove NAME: a program with an id of its own.
run_and_remove() {
	: > ready
	cp prog "$1" && echo "$1" >> "$1" && remove_build_id "$1" &&
		launch -- sh -c "SPIN_MS=300 ./$1 ${spin[*]}; rm $1" && wait "$recorder"
}

test_limit() {
	local PERF_CONFIG=$PWD/config

	export PERF_CONFIG
	printf '[buildid]\n\tdir = %s\n\tmax-kept = %d\n' "$buildid_dir" \
		$(($(stat -c %s prog) * 3 / 2)) > config
	run_and_remove first && expect_named && mv perf.data first.data || return
	grep -q "Kept 1 file" stderr || fail "No word of the copy: $(cat stderr)" || return
	run_and_remove second && expect_copies second 0 && expect_named first.data || return
	grep -q "purge-kept.*buildid.max-kept" stderr || fail "No remedy: $(cat stderr)" || return
	perf buildid-cache --purge-kept && expect_copies first 0 &&
		run_and_remove third && expect_named
}

test_removal() {
	local id

	run_and_remove first && run_and_remove second && run_and_remove third || return
	id=$(perf buildid-cache -l | awk '/\/first$/ { print $1 }')
	# That would be the file which has the path now.
	perf buildid-cache -r "$PWD/first" && expect_copies first 1 || return
	perf buildid-cache -r "$id" && expect_copies first 0 && expect_copies second 1 &&
		perf buildid-cache -p "$PWD/second" && expect_copies second 0 && expect_named &&
		perf buildid-cache -P && expect_copies third 0 || return
	[ -z "$(find "$buildid_dir" -name elf)" ] || fail "A copy is left"
}

test_ordinary() {
	launch ./prog "${spin[@]}" && finish && expect_named && expect_copies prog 0
}

test_not_sampled() {
	start_spinning ./prog "${spin[@]}" && rm prog && kill -STOP "$pid" || return
	"${record[@]}" -q -p "$pid" -- sleep 0.2
	kill -CONT "$pid" && expect_copies 'prog (deleted)' 0
}

test_descriptors() {
	local i run="for i in \$(seq 60); do timeout 0.03 ./sh\$i -c 'while :; do :; done'; done"

	for i in $(seq 60); do
		cp "$BASH" "sh$i" && remove_build_id "sh$i"
	done
	local record=(prlimit "--nofile=$((2 * $(nproc) + 48))" "${record[@]}")

	launch -- sh -c "$run; ./prog ${spin[*]}; rm prog" && finish && expect_named || return
	! grep -i "too many open" stderr
}

enter_private_mounts "$0" "$@"
pathless_setup

for id in "" with_no_id; do
	how=${id:+, with no build id}
	pathless_case "A container that exits$how" $id test_container
	pathless_case "The same, attached$how" $id test_container_attached
	pathless_case "Two containers with other files at one path$how" $id \
		test_containers_in_turn $id
	pathless_case "The containers of one image store it once$how" $id test_one_image
	pathless_case "Removed at exit$how" $id test_afterwards "rm prog"
	pathless_case "Replaced at exit$how" $id test_afterwards "mv next prog"
	pathless_case "Replaced, and run again$how" $id \
		test_both_versions "mv next prog" pathless_loop
	pathless_case "A file system that is unmounted$how" $id test_unmount
	pathless_case "A pipe$how" $id test_pipe
	pathless_case "The same, attached$how" $id test_pipe_attached
	pathless_case "perf archive and perf inject$how" $id test_archive
	pathless_case "Members of an archive$how" $id test_zip $id
done
pathless_case "A container that exits, with --no-buildid-mmap" test_container --no-buildid-mmap
pathless_case "A file that is overwritten gets no wrong names" with_no_id \
	test_afterwards "cat next > prog" ""
pathless_case "The same, and run again" with_no_id test_both_versions "cat next > prog" ""
pathless_case "Two files at one path have a row each" with_no_id test_rows
pathless_case "A path with the same content again keeps its debug link" with_no_id test_debug_link
pathless_case "The same, with -N" with_no_id test_debug_link -N
pathless_case "A debug file is downloaded after the recording" test_debuginfod
pathless_case "Each file of --switch-output" with_no_id test_switch_output
pathless_case "perf inject, to a pipe and with build ids" with_no_id test_inject
pathless_case "A pipe has no names from the next file at a path" with_no_id test_pipe_replaced
pathless_case "Source lines and unwinding in a member" test_zip_lines
pathless_case "Root keeps no file that the process's user may not read" test_unreadable
pathless_case "Only its owner can read a copy, or its name" with_no_id test_owner_only
pathless_case "Copies have a limit across runs" test_limit
pathless_case "A copy is not scanned for SDT events" test_no_probes
pathless_case "A copy hides no SDT events from perf buildid-cache" \
	test_probes_later perf buildid-cache -a sdt
pathless_case "Nor from perf probe" test_probes_later perf probe -x sdt -D %sdt_kept:start
pathless_case "perf buildid-cache removes each copy" test_removal
pathless_case "A program that stays is not copied" with_no_id test_ordinary
pathless_case "Nor is one that has no samples" test_not_sampled
pathless_case "More files than descriptors" with_no_id test_descriptors

if [ "$(id -u)" = 0 ] && may_profile "${as_nobody[@]}"; then
	as_user=("${as_nobody[@]}")
	pathless_case "Removed at exit" with_no_id test_afterwards "rm prog"
	pathless_case "A file system that is unmounted" with_no_id test_unmount
	pathless_case "Members of an archive" test_zip
fi
finish_cases
