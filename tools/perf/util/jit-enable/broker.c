// SPDX-License-Identifier: GPL-2.0
/*
 * The process that starts a helper for each runtime that is to be asked.
 *
 *	perf --pids--> broker --fork--> helper, as the target's user --socket--> target
 *	  ^-------------messages----------'
 *
 * perf has threads and cannot change its user. And what it turned on in a target has to be
 * turned off even if it is killed, so these processes are not its children.
 */
#include "broker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "config.h"
#include "helper.h"
#include "jit/runtimes.h"
#include "perf-map/site.h"
#include "proc/mappings.h"
#include "proc/open.h"
#include "util.h"

#define MAX_HELPERS	256
#define JAVA_AGENT	"libperf-jvmti.so"

static const struct protocol {
	const char *file, *runtime;
	void (*ask)(struct helper *helper);
} protocols[] = {
	{ "libcoreclr.so", ".NET", helper__ask_dotnet },
	{ "libjvm.so", "The JVM", helper__ask_hotspot },
};

struct broker {
	int perf, java_agent;
	/* The helpers that live, and their targets. */
	struct {
		pid_t helper, target;
	} running[MAX_HELPERS];
	size_t nr_running;
	/* The runtimes that cannot be asked, and have had their advice. */
	const struct jit_runtime *advised[16];
	size_t nr_advised;
};

static int read_agent_config(const char *name, const char *value, void *path)
{
	if (!strcmp(name, "jit.java-agent") && value)
		strlcpy(path, value, PATH_MAX);
	return 0;
}

static int open_java_agent(void)
{
	static const char * const folders[] = { ".", "../lib64", "../lib" };
	char path[PATH_MAX] = "", exe[PATH_MAX];
	int fd = -1;

	perf_config(read_agent_config, path);
	if (path[0])
		return strcmp(path, "none") ? untrusted_file__open(path) : -1;

	perf_exe(exe, sizeof(exe) - 1);
	for (size_t i = 0; strchr(exe, '/') && fd < 0 && i < ARRAY_SIZE(folders); i++) {
		scnprintf(path, sizeof(path), "%.*s/%s/" JAVA_AGENT, (int)(strrchr(exe, '/') - exe),
			  exe, folders[i]);
		fd = untrusted_file__open(path);
	}
	return fd;
}

static bool note_runtime(const struct proc_mapping *mapping, void *arg)
{
	const struct jit_runtime **best = arg, *runtime = jit_runtime__of_file(mapping->name);

	if (runtime && (!*best || runtime < *best))
		*best = runtime;
	return false;
}

/* A runtime that was started with the right flags soon has a file to show for it. */
static void advise(struct helper *helper, const struct jit_runtime *runtime)
{
	struct perf_map_site site;
	struct stat st;

	perf_map_site__init(&site, helper->target.pid);
	if (helper__sleep(helper, 300) && !target__has_dump(&helper->target) &&
	    perf_map_site__open(&site, &st) < 0)
		helper__say(helper, "cannot be asked for its names while it runs.\n  %s.",
			    runtime->enable);
}

/* Returns whether @target has a helper already. */
static bool broker__reap(struct broker *broker, pid_t target)
{
	bool has_helper = false;

	for (size_t i = broker->nr_running; i--; ) {
		if (waitpid(broker->running[i].helper, NULL, WNOHANG))
			broker->running[i] = broker->running[--broker->nr_running];
		else
			has_helper |= broker->running[i].target == target;
	}
	return has_helper;
}

/* Returns whether this is the first time. */
static bool broker__note_advice(struct broker *broker, const struct jit_runtime *runtime)
{
	for (size_t i = 0; i < broker->nr_advised; i++) {
		if (broker->advised[i] == runtime)
			return false;
	}
	if (broker->nr_advised < ARRAY_SIZE(broker->advised))
		broker->advised[broker->nr_advised++] = runtime;
	return true;
}

static void broker__serve(struct broker *broker, pid_t pid)
{
	struct helper helper = {
		.target = { .pid = pid, .maps = proc__open(/*root_dir=*/"", pid, "maps") },
		.perf = broker->perf, .java_agent = broker->java_agent,
	};
	const struct protocol *protocol = NULL;
	const struct jit_runtime *runtime = NULL;
	pid_t child;
	int err;

	target__any_mapping(&helper.target, note_runtime, &runtime);
	if (helper.target.maps >= 0)
		close(helper.target.maps);
	for (size_t i = 0; runtime && i < ARRAY_SIZE(protocols); i++) {
		if (!strcmp(protocols[i].file, runtime->files[0]))
			protocol = &protocols[i];
	}
	if (!runtime || broker__reap(broker, pid) ||
	    (!protocol && !broker__note_advice(broker, runtime)))
		return;

	helper.runtime = protocol ? protocol->runtime : "A runtime";
	child = broker->nr_running < MAX_HELPERS ? fork() : -1;
	if (child < 0) {
		helper__say(&helper, "is not asked: there are too many processes.");
	} else if (child) {
		broker->running[broker->nr_running].helper = child;
		broker->running[broker->nr_running++].target = pid;
	} else {
		err = target__open(&helper.target, pid);
		if (err && err != -ESRCH)
			helper__say(&helper, "cannot be asked: %s.", strerror(-err));
		else if (!err && protocol)
			protocol->ask(&helper);
		else if (!err)
			advise(&helper, runtime);
		_exit(0);
	}
}

/* A helper must keep no pipe of perf's open, and take no file of perf's to another user. */
static void close_all_but(int keep)
{
	int null = open("/dev/null", O_RDWR);
	DIR *fds = opendir("/proc/self/fd");
	struct dirent *entry;

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fd != keep)
			dup2(null, fd);
	}
	while (fds && (entry = readdir(fds))) {
		int fd = atoi(entry->d_name);

		if (fd > STDERR_FILENO && fd != keep && fd != dirfd(fds))
			close(fd);
	}
	if (fds)
		closedir(fds);
}

static void __noreturn broker__run(int perf)
{
	struct broker broker = { .perf = perf };
	sigset_t all;
	pid_t pid;

	/* What ends perf may be meant for its whole group or service. We end when it has. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "perf-jit-enable");
	close_all_but(perf);

	broker.java_agent = open_java_agent();
	while (recv(perf, &pid, sizeof(pid), 0) == sizeof(pid))
		broker__serve(&broker, pid);
	_exit(0);
}

int jit_broker__start(void)
{
	int ends[2], status = 1;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;

	child = fork();
	if (!child) {
		child = fork();
		if (!child)
			broker__run(ends[1]);
		_exit(child < 0);
	}
	if (child > 0)
		waitpid(child, &status, 0);

	close(ends[1]);
	if (status)
		close(ends[0]);
	return status ? -EAGAIN : ends[0];
}
