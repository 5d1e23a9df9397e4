#!/bin/bash
# JIT code is named through the GDB JIT interface
# SPDX-License-Identifier: GPL-2.0

# The library sets most variables, and calls the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"

# build_with NAME SUFFIX SECTION: compile NAME.c and a section's assembly to NAME.SUFFIX.
build_with() {
	echo "asm(\".pushsection $3; .popsection\");" | cat "$1.c" - |
		cc -c -O1 -fno-stack-protector -o "$1.$2" -xc -
}

# The JIT loads object files as LLVM does. It takes the name of the function that it runs.
build() {
	local name

	cat > jit.c << 'EOF'
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct entry {
	struct entry *next, *prev;
	char *image;
	uint64_t size;
};

struct descriptor {
	uint32_t version, action;
	struct entry *relevant, *first;
};

#ifdef IN_LIBRARY
extern volatile struct descriptor __jit_debug_descriptor;
#else
volatile struct descriptor __jit_debug_descriptor = { 1 };
#endif

static char image[4 << 20] __attribute__((aligned(8))), *code, *name;
static struct entry entry = { .image = image };

static void load(const char *file)
{
	ElfW(Ehdr) *ehdr = (void *)image;
	ElfW(Shdr) *shdr;
	FILE *in = fopen(file, "r");

	entry.size = fread(image, 1, sizeof(image), in);
	fclose(in);
	for (shdr = (void *)(image + ehdr->e_shoff); !(shdr->sh_flags & SHF_EXECINSTR); shdr++)
		;
	shdr->sh_addr = (uintptr_t)code;
	memcpy(code, image + shdr->sh_offset, shdr->sh_size);
	__builtin___clear_cache(code, code + shdr->sh_size);
	snprintf(name, 16, "%.*s", (int)strcspn(file, "."), file);
}

static void announce(int action, struct entry *first)
{
	__jit_debug_descriptor.first = first;
	__jit_debug_descriptor.relevant = &entry;
	__jit_debug_descriptor.action = action;
}

__attribute__((noinline)) void run(double seconds)
{
	clock_t end = clock() + seconds * CLOCKS_PER_SEC;

	prctl(PR_SET_NAME, name);
	while (clock() < end)
		((void (*)(void))code)();
	prctl(PR_SET_NAME, "jit");
}

static void add_entry(char *bytes, uint64_t size)
{
	entry.next = calloc(1, sizeof(entry));
	*entry.next = (struct entry){ .prev = &entry, .image = bytes, .size = size };
}

int main(int argc, char **argv)
{
	code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	if (code == MAP_FAILED)
		return 2;

	/* Processes that share the code have to share its name. */
	name = code + 4096 - 16;
	while (*++argv) {
		if (!strcmp(*argv, "register")) {
			announce(1, &entry);
		} else if (!strcmp(*argv, "unregister")) {
			announce(2, NULL);
		} else if (!strcmp(*argv, "circular")) {
			entry.next = &entry;
		} else if (!strcmp(*argv, "torn")) {
			entry.next = (void *)8;
		} else if (!strcmp(*argv, "long")) {
			entry.next = calloc(200000, sizeof(entry));
			for (int i = 0; i < 199999; i++)
				entry.next[i].next = &entry.next[i + 1];
		} else if (!strcmp(*argv, "many")) {
			struct entry *last = &entry;

			for (int i = 0; i < 20000; i++, last = last->next) {
				last->next = malloc(sizeof(entry));
				*last->next = (struct entry){ NULL, last, image + 1, 64 };
			}
		} else if (!strcmp(*argv, "huge")) {
			add_entry(image, 1ULL << 40);
		} else if (!strcmp(*argv, "foreign")) {
			add_entry(code, 1ULL << 40);
		} else if (!strcmp(*argv, "zeroed")) {
			entry.next = calloc(1, sizeof(entry));
		} else if (!strcmp(*argv, "private")) {
			prctl(PR_SET_DUMPABLE, 0);
		} else if (!strcmp(*argv, "shared")) {
			if (mmap(code, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
				return 2;
		} else if (!strcmp(*argv, "fork")) {
			if (fork())
				return wait(NULL) < 0;
		} else if (!strcmp(*argv, "fork-and-continue")) {
			if (fork())
				return wait(NULL) < 0 || kill(getppid(), SIGCONT) || usleep(200000);
		} else if (!strcmp(*argv, "in-child") || !strcmp(*argv, "beside")) {
			if (fork() && (**argv == 'b' || waitpid(-1, NULL, WUNTRACED) > 0))
				while (strcmp(*++argv, "exit"))
					;
		} else if (!strcmp(*argv, "dlopen")) {
			if (!dlopen(*++argv, RTLD_NOW))
				return 2;
		} else if (!strcmp(*argv, "exit")) {
			break;
		} else if (!strcmp(*argv, "stop")) {
			kill(getppid(), SIGSTOP);
		} else if (!strcmp(*argv, "continue")) {
			kill(getppid(), SIGCONT);
		} else if (!strcmp(*argv, "continue-after-exit")) {
			pid_t perf = getppid(), self = getpid();

			if (fork())
				continue;
			while (getppid() == self)
				usleep(1000);
			return kill(perf, SIGCONT);
		} else if (!strcmp(*argv, "sleep")) {
			usleep(200000);
		} else if (!strcmp(*argv, "ready")) {
			printf("ready %d\n", getpid());
			fflush(stdout);
		} else if (!strcmp(*argv, "exec")) {
			execv("/proc/self/exe", argv);
		} else if (atof(*argv)) {
			run(atof(*argv));
		} else {
			load(*argv);
		}
	}
	return 0;
}
EOF
	for name in first other; do
		printf 'void %s(void)\n{\n%s\n}\n' $name \
			'for (volatile int i = 0; i < 100000; i++);' > $name.c
		cc -c -g -O1 -fomit-frame-pointer -fasynchronous-unwind-tables \
			-fno-stack-protector -o $name $name.c || return
		# Data and relocations put the names far from both ends of the file.
		build_with $name large '.data; .rept 2000; .dc.a .text; .endr' || return
	done
	build_with first lines '.debug_line; .fill 3 << 20' || return
	echo 'struct { int version, action; void *p[2]; } __jit_debug_descriptor = { 1 };' > lib.c
	cc -o jit -g jit.c -ldl && cc -shared -fPIC -s -o libjit.so lib.c &&
		cc -DIN_LIBRARY -fPIC -s -o jit-library jit.c "$PWD/libjit.so" -ldl
}

# expect_names PERCENT [WRONG]: so many of the samples in JIT code are right, and no wrong one is
# sure, or at most WRONG percent.
expect_names() {
	perf script -i "$perf_data" -G -F comm,ip,sym,dso,doubt 2> script.log |
		awk -v want="$1" -v most="${2:-0}" '
	$5 !~ /perf-[0-9]+\.map/ { next }
	{ nr++; right += $1 == $4; wrong += $1 != $4 && $4 != "[unknown]" && $2 == "-" }
	END {
		if (nr >= 100 && right * 100 >= nr * want && wrong * 100 <= nr * most)
			exit
		printf "Of %d samples, %d are right and %d wrong with no doubt\n", nr, right, wrong
		exit 1
	}'
}

# launched PERCENT COMMAND...
launched() {
	record_launched -- "${@:2}" && expect_names "$1"
}

test_attached() {
	start_workload ./jit first register ready 60 && record_attached "$workload_pid" 0.1 &&
		stop_workload && expect_names 100
}

# The parent goes on when its child stops, and runs the child's code under its own old name.
test_attached_to_shared() {
	local status=0 parked_jobs

	start_workload ./jit shared first register in-child unregister other register ready 60 \
		exit 60 || return
	parked_jobs=("$workload_pid")
	record_attached "$workload_pid,$workload_job" 0.1 || status=$?
	kill -KILL "$workload_pid"
	stop_workload
	[ "$status" -eq 0 ] && expect_names 20
}

test_overwrite() {
	start_workload ./jit first register ready 60 &&
		record_attached "$workload_pid" 0.2 --overwrite && stop_workload && expect_names 100
}

test_pipe() {
	perf record "${profile_event[@]}" --no-bpf-event -o - ./jit first register 0.2 \
		2> "$record_log" | cat > "$perf_data"
	expect_names 100
}

# perf is slow to walk a long list again, and a reader that cannot seek does not wait for that.
# On a slow machine the first walk outlasts the short run, which then has no names, right or wrong.
test_put_off() {
	local seconds

	for seconds in 0.2 8; do
		perf record "${profile_event[@]}" --no-bpf-event -m 1 -o - ./jit first many \
			register "$seconds" other 0.6 2> "$record_log" | tee piped |
			perf_data=- expect_names 0 || return
		perf_data=- expect_names 10 < <(cat piped) && return
	done
	return 1
}

test_container() {
	unshare -rpmf true 2> /dev/null || skip "this user may not make namespaces" || return
	mkdir -p inside
	launched 100 unshare -rpmf sh -c \
		'mount -t tmpfs none inside && cp jit inside && inside/jit first register 0.2'
}

test_lines() {
	record_launched -- ./jit first register 0.2 || return
	perf report -i "$perf_data" --stdio -q -s sym,srcline | head -n 1 > report.out
	grep -Eq 'first +first\.c:3' report.out || fail "$(cat report.out)"
}

test_unwind() {
	local callers

	record_launched --call-graph dwarf,1024 -- ./jit first register 0.2 || return
	callers=$(perf script -i "$perf_data" -F ip,sym --no-inline |
		awk 'is_hot { print $2 } { is_hot = $2 == "first" }' | sort -u)
	[ "$callers" = run ] || fail "Its callers are: $callers"
}

test_alternating() {
	local steps=()

	for _ in {1..500}; do
		steps+=(first register 0.002 unregister other register 0.002 unregister)
	done
	record_launched -- ./jit "${steps[@]}" && expect_names 0 0.5
}

# list_doubts NAME: write the doubt of each sample with that name to the file "doubts".
list_doubts() {
	perf script -i "$perf_data" -F ip,sym,doubt 2> /dev/null |
		awk -v name="$1" '$3 == name { print $1 }' > doubts
}

expect_mostly_sure() {
	[ $(($(grep -cx -- - doubts) * 2)) -gt "$(wc -l < doubts)" ] ||
		fail "The doubts are: $(uniq -c doubts | xargs)"
}

# test_sure STEP...: all samples have the right name, and perf is sure of most in "first".
test_sure() {
	launched 100 ./jit "$@" && list_doubts first && expect_mostly_sure
}

# Each library has to be searched for a list, which must not cast doubt on the one that is known.
test_libraries() {
	local i steps=()

	cc -shared -fPIC -o library other.c || return
	for i in {1..40}; do
		cp library "library-$i"
		steps+=(dlopen "./library-$i" 0.02)
	done
	perf record "${profile_event[@]}" --no-bpf-event -m 1 -o - ./jit first register \
		"${steps[@]}" 2> "$record_log" | perf_data=- list_doubts first
	expect_mostly_sure
}

# test_held_up ARGUMENT...: perf never sees "first", but is sure of "other" once it has seen that.
test_held_up() {
	local doubts

	record_launched "$@" && expect_names 50 && list_doubts other || return
	doubts=$(uniq doubts | xargs)
	[[ $doubts == *" -"* ]] || fail "The doubts are: $doubts"
}

has_note() {
	perf report -i "$perf_data" --stdio 2>&1 | grep -q 'names that may be wrong'
}

# test_missed STEP...: perf misses code that has 0.5% to 5% of the samples. That is enough for a
# note only if they count in full.
test_missed() {
	launched 90 ./jit "$@" || return
	has_note || fail "The report has no note"
}

# The first and the last samples are unseen. They count a tenth, and a note takes 0.5% in all.
test_unseen() {
	local per_mille

	test_sure first register 0.6 sleep 0.004 || return
	[ "$(head -n 1 doubts)" != - ] || fail "The first sample is sure" || return
	grep -qx unseen doubts || fail "No sample is unseen" || return
	[[ $(uniq doubts | xargs) != *"- stale"* ]] || fail "Stale after a sleep" || return
	per_mille=$(awk '$1 != "-" { sum += $1 == "unseen" ? 1 : 10 }
			 END { print int(sum * 100 / NR) }' doubts)
	[ "$per_mille" -lt 4 ] || skip "perf was held up, which is a reason for a note" || return
	! has_note || fail "The report has a note"
}

test_address_limit() {
	! nm -D "$(command -v perf)" 2> /dev/null | grep -q __sanitizer_ ||
		skip "a sanitizer needs more address space" || return
	(ulimit -v $((3 << 20)) && launched 100 ./jit-library first register 0.2)
}

test_denied() {
	local drop=()

	[ "$EUID" -ne 0 ] || drop=(setpriv --bounding-set -sys_ptrace)
	"${drop[@]}" true 2> /dev/null || skip "root cannot give up ptrace" || return
	"${drop[@]}" perf record "${profile_event[@]}" --no-bpf-event -o "$perf_data" \
		./jit first private register 0.4 2> "$record_log" || return
	[ "$(grep -c 'GDB JIT.*may not read' "$record_log")" -eq 1 ] || fail "$(cat "$record_log")"
}

test_foreign() {
	launched 100 ./jit first foreign register 0.2 && ! grep 'GDB JIT' script.log
}

# test_bad_list STEP MESSAGE [SECONDS]
test_bad_list() {
	launched 100 ./jit first "$1" register "${3:-0.3}" || return
	[ "$(cat "$record_log" script.log | grep -c "GDB JIT.*$2")" -eq 1 ] ||
		fail "Not one message: $(cat "$record_log" script.log)"
}

# The JIT must outlive a walk of its list, which takes seconds in an emulator.
test_long_list() {
	test_bad_list long "over 100000 entries" 2 && return
	grep -q 'with no name' script.log && test_bad_list long "over 100000 entries" 15
}

# test_nothing COMMAND...: perf record says nothing, and the report knows of no list.
test_nothing() {
	record_launched -- "$@" || return
	perf report -i "$perf_data" --stdio > report.out 2>&1
	! grep -E 'GDB JIT list|\] first' "$record_log" report.out
}

test_off() {
	printf '[jit]\n\tgdb = false\n' | cat "$PERF_CONFIG" - > off.config
	PERF_CONFIG=$PWD/off.config test_nothing ./jit first register 0.1
}

test_top() {
	start_workload ./jit first register ready 60 && top_shows "$workload_pid" '\] first'
}

# needs FEATURE CASE
needs() {
	perf check feature -q "$1" || skip "perf is built without $1" || return
	"${@:2}"
}

# attaching CASE: Yama can limit ptrace to a process's own descendants.
attaching() {
	[[ $EUID -eq 0 || $(cat /proc/sys/kernel/yama/ptrace_scope 2> /dev/null) != [123] ]] ||
		skip "this user may not read the memory of another process" || return
	"$@"
}

perf check feature -q libelf || skip_all "perf is built without libelf"
command -v cc > /dev/null || skip_all "there is no C compiler"
need_machine_code
profile_setup
cd "$test_dir" && build || exit 1
run_case "Launched" launched 100 ./jit first register 0.2
run_case "With the list in a stripped library" launched 100 ./jit-library first register 0.2
run_case "Attached" attaching test_attached
run_case "Attached, with --overwrite" attaching test_overwrite
run_case "Through a pipe" test_pipe
run_case "Through a pipe, replaced in a long list" test_put_off
run_case "Through a pipe, while libraries are loaded" test_libraries
run_case "In a container" test_container
run_case "After an exec" launched 100 ./jit first register 0.2 exec other register 0.2
run_case "Registered late" launched 100 ./jit first 0.1 register 0.2
run_case "Unregistered, and its address reused" launched 85 ./jit first register 0.3 \
	unregister other register 0.3 unregister first register 0.3 unregister
run_case "Reused by code that is not registered" launched 45 ./jit first register 0.3 \
	unregister other 0.2
run_case "Replaced by a large image that differs in a name" launched 85 ./jit first.large \
	register 0.3 unregister other.large register 0.3
run_case "Replaced every 2 ms" test_alternating
unseen=(stop register 0.1 unregister other register)
run_case "Replaced before the first poll" test_held_up -- ./jit first "${unseen[@]}" 0.1 \
	continue 0.5
run_case "Replaced between two polls that are far apart" test_held_up -- ./jit first 0.2 \
	"${unseen[@]}" 0.1 continue 0.5
run_case "Replaced unseen, with no sample since" test_held_up -- ./jit first "${unseen[@]}" \
	sleep continue sleep 0.5
run_case "Replaced unseen, and samples have no time" test_held_up --per-thread -- ./jit first \
	"${unseen[@]}" 0.1 continue 0.5
run_case "A note on code that was missed" test_missed first stop register 0.05 unregister other \
	register 0.01 continue 2
last=(first register 2 stop unregister other register 0.06)
run_case "Replaced after the last poll, before an exit" test_missed "${last[@]}" continue-after-exit
run_case "Replaced after the last poll, before an exec" test_missed "${last[@]}" exec continue sleep
run_case "Replaced by a child that is never polled" test_missed first register 2 stop \
	fork-and-continue unregister other register 0.06
run_case "The same in shared memory" test_missed shared first register 2 stop \
	fork-and-continue unregister other register 0.06
run_case "No note on the first and last samples" test_unseen
run_case "Inherited" test_sure first register 0.1 fork 0.6
run_case "Unregistered by a child" launched 45 ./jit first register 0.3 fork unregister other 0.2
run_case "In shared memory" test_sure shared first register 0.6
run_case "In shared memory, unregistered by a child" launched 45 ./jit shared first register 0.3 \
	fork unregister other 0.2
run_case "In shared memory, replaced for the parent" launched 45 ./jit shared first register 0.2 \
	in-child unregister other register 0.2 exit 0.2
run_case "The same, attached" attaching test_attached_to_shared
run_case "In shared memory that is newer than the parent's exec" test_sure shared other register \
	beside sleep 0.1 exit exec shared first register 0.8
run_case "With little address space" test_address_limit
run_case "With no permission" test_denied
run_case "Source lines" needs dwarf test_lines
run_case "Unwind tables" needs libdw-dwarf-unwind test_unwind
run_case "A circular list" test_bad_list circular "is circular"
run_case "A torn list" test_bad_list torn "cannot be read"
run_case "A long list" test_long_list
run_case "A huge image" test_bad_list huge "larger than 256 MiB"
run_case "A zeroed entry" test_bad_list zeroed "does not link back"
run_case "Too many source lines" needs dwarf test_bad_list first.lines "many source lines"
run_case "An image that is not ELF" test_foreign
run_case "An empty list" test_nothing ./jit first 0.1
run_case "Turned off" test_off
run_case "perf top" attaching test_top
finish_cases
