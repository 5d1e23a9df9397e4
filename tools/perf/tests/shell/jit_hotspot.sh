#!/bin/bash
# A JVM is named and unwound from its memory
# SPDX-License-Identifier: GPL-2.0

# The library sets most variables, and calls the cases.
# shellcheck disable=SC2154,SC2317

# shellcheck source=lib/profile.sh
. "$(dirname "$0")/lib/profile.sh"

# The cases know the line of each method. outer() is interpreted, middle() is inlined in
# compiled(), and leaf() is inlined in spin().
build() {
	cat > Busy.java << 'EOF'
public class Busy {
	static long sink;
	static long leaf(long x) { for (int i = 0; i < 9999; i++) x = x * x + i; return x; }
	static void spin() { sink = leaf(sink); }
	static void middle() { spin(); }
	static void compiled() { middle(); }
	static void outer(int n) { while (n-- > 0) compiled(); }
	public static void main(String[] args) throws Exception {
		outer(1000);
		System.out.println("ready " + pid());
		outer(Integer.parseInt(args[0]));
	}
	static String pid() throws Exception {
		return new java.io.File("/proc/self").getCanonicalFile().getName();
	}
}
EOF
	javac -J-XX:TieredStopAtLevel=1 -J-XX:-UsePerfData -source 8 -target 8 -nowarn Busy.java \
		2> javac.log || fail "$(cat javac.log)"
}

# With -Xbatch, the methods are compiled by the time that it is ready, however busy the machine is.
java=(java -Xbatch -XX:-TieredCompilation -XX:CompileThreshold=500 -XX:+UseSerialGC
	-XX:-UsePerfData -XX:+DisableAttachMechanism -XX:+UnlockDiagnosticVMOptions
	-XX:+DebugNonSafepoints -XX:CompileCommand=quiet '-XX:CompileCommand=exclude,Busy::outer'
	'-XX:CompileCommand=dontinline,Busy::spin' '-XX:CompileCommand=inline,Busy::leaf'
	'-XX:CompileCommand=inline,Busy::middle' -cp . Busy)
runner=()

start_java() {
	start_workload "${runner[@]}" "${java[@]}" 2000000000 2> java.log ||
		fail "$(cat java.log)" || return
	target=$workload_job
	[ "${runner[0]}" != unshare ] || target=$(xargs < "/proc/$target/task/$target/children")
}

# attach [RECORD OPTION...]: the JVM is gone before any report.
attach() {
	local status=0

	start_java || return
	record_attached "$target" 0.2 "$@" || status=$?
	# unshare does not pass a signal on.
	{ kill -KILL "$target" && stop_workload; } 2> /dev/null
	return "$status"
}

# expect_share PERCENT REGEX: of the lines of the input, of which there must be some.
expect_share() {
	cat > lines
	REGEX=$2 awk -v min="$1" '$0 ~ ENVIRON["REGEX"] { n++ }
		END { exit NR < 20 || 100 * n < min * NR }' lines ||
		fail "Under $1% match '$2': $(sort lines | uniq -c | sort -rn | head -n 5)"
}

# expect_named [SCRIPT OPTION...]
expect_named() {
	perf script -i "$perf_data" -F ip,sym,dso "$@" 2> /dev/null | grep -F /tmp/perf- |
		expect_share 50 'Busy[.]spin[(][)]'
}

# chains [,FIELD]: prints each on a line, from the sampled frame on.
chains() {
	perf script -i "$perf_data" -F "ip,sym$1" 2> /dev/null |
		awk -v RS= '{ gsub(/\n?\t *[0-9a-f]+ /, ";"); gsub(/\n */, "@"); print }'
}

test_attached() {
	attach && expect_named
}

test_launched() {
	record_launched -- "${java[@]}" 40000 && expect_named
}

test_pipe() {
	perf record "${profile_event[@]}" --no-bpf-event -o - -- \
		sh -c '"$@" > /dev/null' sh "${java[@]}" 40000 > "$perf_data" 2> "$record_log" &&
		expect_named
}

# Each file has the names that its samples need.
test_switch_output() {
	local perf_data=$test_dir/switched files file

	attach --switch-output=10K -m 4 || return
	files=("$perf_data".*)
	[ "${#files[@]}" -gt 1 ] || skip "the output was not switched" || return
	for file in "${files[@]}"; do
		perf script -i "$file" -F ip,sym 2> /dev/null
	done | expect_share 90 'Busy[.]spin'
}

# strace holds up perf's first read of the JVM's memory, as a busy machine can.
test_slow_switch() {
	local status=0

	strace -f true 2> /dev/null || skip "strace is missing, or may not trace" || return
	perf() {
		[ "$1" = record ] || { command perf "$@"; return; }
		# LeakSanitizer cannot run under ptrace.
		LSAN_OPTIONS=detect_leaks=0 strace -f -o strace.log -P "/proc/$target/mem" \
			-e trace=pread64 -e inject=pread64:delay_exit=500000:when=1 perf "$@"
	}
	rm -f "$test_dir"/switched.*
	test_switch_output || status=$?
	unset -f perf
	[ "$status" -eq 0 ] || return "$status"
	grep -q DELAYED strace.log || fail "No read was held up"
}

test_two_jvms() {
	local first status=0

	start_java && park_workload || return
	first=$target
	start_java && park_workload && record_attached "$first,$target" 0.1 || status=$?
	stop_parked_workloads
	[ "$status" -eq 0 ] && expect_named --pid "$first" && expect_named --pid "$target"
}

test_container() {
	local runner=(unshare -pmf --kill-child --mount-proc)

	"${runner[@]}" true 2> /dev/null || skip "this user may not make namespaces" || return
	test_attached
}

test_other_user() {
	local runner=(setpriv --reuid=65534 --regid=65534 --clear-groups)

	chmod a+rx . Busy.class
	"${runner[@]}" java -XX:-UsePerfData -version 2> /dev/null ||
		skip "java cannot be run as another user" || return
	test_attached
}

test_off() {
	local -x PERF_CONFIG=$test_dir/off

	printf '[buildid]\ndir = %s\n[jit]\nhotspot = false\n' "$buildid_dir" > "$PERF_CONFIG"
	attach || return
	perf script -i "$perf_data" -F ip,sym 2> /dev/null | expect_share 90 unknown
}

test_stacks() {
	local frame='[(][^;]*;Busy[.]'

	perf check feature -q libdw-dwarf-unwind || skip "perf cannot unwind with libdw" || return
	attach --call-graph dwarf,4096 -c 1000000 || return
	chains | expect_share 90 \
		"Busy[.]spin${frame}middle${frame}compiled${frame}outer${frame}main.*JavaMain" ||
		return
	perf report -i "$perf_data" --stdio -q -g none -s sym 2> /dev/null > report.out &&
		grep -q 'Busy\.outer' report.out || fail "outer() has no row" || return
	chains ,srcline | expect_share 90 \
		'middle[^;]*java:5[^;]*;[^;]*java:6[^;]*;[^;]*outer[^;]*java:7;[^;]*java:11;'
}

# expect_hottest REGEX [REPORT OPTION...]
expect_hottest() {
	local row

	row=$(perf report -i "$perf_data" --stdio -q --no-children -g none -s sym "${@:2}" \
		2> /dev/null | head -n 1)
	[[ $row =~ $1 ]] || fail "The first row is not '$1': $row"
}

test_self_inline() {
	attach && expect_hottest 'Busy\.spin' &&
		expect_hottest 'Busy\.leaf.*\(inlined\)' --self-inline
}

test_self_inline_native() {
	perf check feature -q dwarf || skip "perf cannot read DWARF" || return
	cat > loop.c << 'EOF'
static inline __attribute__((always_inline)) void inner(void)
{
	for (volatile int i = 0; i < 100000000; i++)
		;
}

int main(void)
{
	inner();
	return 0;
}
EOF
	cc -g -O1 -o inlined loop.c 2> /dev/null || skip "there is no C compiler" || return
	# Each process has a map of its own, and the two still have to share a row.
	record_launched -- sh -c './inlined & ./inlined; wait' && expect_hottest ' main' &&
		expect_hottest '^ *([89][0-9]|100)\..* inner \(inlined\)' --self-inline
}

test_top() {
	start_java && top_shows "$target" 'Busy\.spin'
}

test_top_stacks() {
	perf check feature -q libdw-dwarf-unwind || skip "perf cannot unwind with libdw" || return
	start_java && top_shows "$target" 'Busy\.outer' --call-graph dwarf,4096 -c 4000000 -E 100
}

need_machine_code
command -v javac > /dev/null || skip_all "there is no JDK"
java -XX:-UsePerfData -version 2>&1 | grep -q '64-Bit Server VM' ||
	skip_all "java is not a 64-bit HotSpot JVM"
perf check feature -q libelf || skip_all "perf was built without libelf"
profile_setup
cd "$test_dir" && build || exit 1

run_case "Attached" test_attached
run_case "Launched" test_launched
run_case "Through a pipe" test_pipe
run_case "With --switch-output" test_switch_output
run_case "With --switch-output, when perf is slow" test_slow_switch
run_case "Two JVMs" test_two_jvms
run_case "In a container" test_container
run_case "As another user" test_other_user
run_case "Turned off" test_off
run_case "Stacks, with inlined and interpreted methods and their lines" test_stacks
run_case "--self-inline" test_self_inline
run_case "--self-inline, for C" test_self_inline_native
run_case "perf top" test_top
run_case "perf top, with stacks" test_top_stacks
finish_cases
