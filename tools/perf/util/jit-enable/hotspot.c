// SPDX-License-Identifier: GPL-2.0
/* Have a HotSpot JVM load perf's agent, or else write perf maps, through its attach socket. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "helper.h"
#include "hotspot-state.h"
#include "time-utils.h"

#define AGENT		"libperf-jvmti.so"
#define POLL_MS		10
#define SNAPSHOT_MS	1000
/* The launcher's JVM may be slow to start. Anything else that has no handler by then has none. */
#define EMBEDDED_START_MS 1000

#define INSTEAD "Start it with -agentpath:" AGENT

struct hotspot {
	struct helper *helper;
	int tmp;
	char socket[32];
	char reply[256];
};

static const char *why_not(enum hotspot_state state)
{
	return state == HOTSPOT__DISABLED ? "has attaching disabled" :
	       state == HOTSPOT__UNKNOWN ? "may have attaching disabled, or a handler of its own" :
	       "is still starting, or has no handler for SIGQUIT";
}

/* The socket alone may be left from an earlier process. */
static bool hotspot__listens(const struct hotspot *jvm)
{
	return folder__has_socket(jvm->tmp, jvm->socket) &&
	       target__has_thread(&jvm->helper->target, "Attach Listener");
}

/* Returns whether it listens, or may be told to. */
static bool hotspot__await_start(struct hotspot *jvm)
{
	struct target *target = &jvm->helper->target;
	int patience = target__has_file(target, "libjli.so") ? START_MS : EMBEDDED_START_MS;
	u64 deadline = rdclock() + (u64)patience * NSEC_PER_MSEC;
	enum hotspot_state state;

	do {
		if (!target__refresh(target))
			return false;

		state = target__hotspot_state(target);
		/* With -Xrs it listens from the start. */
		if (state == HOTSPOT__READY || hotspot__listens(jvm))
			return true;
	} while (state == HOTSPOT__NO_HANDLER && rdclock() < deadline &&
		 helper__sleep(jvm->helper, POLL_MS));

	if (target__refresh(target))
		helper__say(jvm->helper, "%s, so it was sent no signal.\n  " INSTEAD ".",
			    why_not(state));
	return false;
}

/* It takes SIGQUIT as a request to listen if a certain file is there. */
static bool hotspot__make_listen(struct hotspot *jvm)
{
	const struct target *target = &jvm->helper->target;
	char name[32];
	int fd;

	if (hotspot__listens(jvm))
		return true;

	snprintf(name, sizeof(name), ".attach_pid%d", target->info.nspid);
	unlinkat(jvm->tmp, name, 0);
	fd = openat(jvm->tmp, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0) {
		helper__say(jvm->helper, "cannot be asked, as its /tmp takes no file: %m.");
		return false;
	}
	close(fd);

	/* The file has to stay until the signal is taken, even if the recording ends. */
	if (target__signal(target, SIGQUIT)) {
		for (int ms = 0; ms < EXCHANGE_MS && !hotspot__listens(jvm); ms += POLL_MS) {
			if (!target__refresh(&jvm->helper->target))
				break;
			usleep(POLL_MS * USEC_PER_MSEC);
		}
	}
	unlinkat(jvm->tmp, name, 0);

	if (hotspot__listens(jvm))
		return true;

	if (target__refresh(&jvm->helper->target))
		helper__say(jvm->helper, "did not answer the signal to attach.\n  " INSTEAD ".");
	else
		helper__say(jvm->helper, "exited just as it was sent SIGQUIT, to attach.");
	return false;
}

/* Returns what it says after the status, on one line. NULL if that or the exchange failed. */
static const char *hotspot__ask(struct hotspot *jvm, const char *command, const char *a,
				const char *b, const char *c)
{
	char request[256], *text;
	size_t size = scnprintf(request, sizeof(request), "1%c%s%c%s%c%s%c%s", 0, command, 0, a, 0,
				b, 0, c) + 1;
	ssize_t len = helper__exchange(jvm->helper, jvm->tmp, jvm->socket, request, size,
				       jvm->reply, sizeof(jvm->reply) - 1);
	bool is_done = len >= 2 && !memcmp(jvm->reply, "0\n", 2);

	if (len < 0)
		strlcpy(jvm->reply, strerror(-len), sizeof(jvm->reply));
	else
		jvm->reply[len] = '\0';

	strreplace(jvm->reply, '\n', ' ');
	text = strim(jvm->reply);
	return is_done ? skip_spaces(text + 1) : NULL;
}

/* Returns a descriptor that holds the folder's lock, or a negative errno. */
static int hotspot__try_lock(const struct hotspot *jvm, const char *name)
{
	struct stat st;
	int folder, err;

	/* One that is left from before will do, if it is ours alone. */
	if (mkdirat(jvm->tmp, name, 0700) && errno != EEXIST)
		return -errno;

	folder = openat(jvm->tmp, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		return errno == ENOENT ? -EAGAIN : -errno;

	if (fstat(folder, &st) || st.st_uid != geteuid() || (st.st_mode & 077))
		err = -EEXIST;
	else if (flock(folder, LOCK_EX | LOCK_NB) || faccessat(jvm->tmp, name, F_OK, 0) ||
		 fstat(folder, &st) || !st.st_nlink)
		err = -EAGAIN;
	else
		return folder;
	close(folder);
	return err;
}

/* While another perf has the lock, both get the names. This one takes over when that ends. */
static int hotspot__lock_folder(const struct hotspot *jvm, const char *name)
{
	int folder;

	do {
		folder = hotspot__try_lock(jvm, name);
	} while (folder == -EAGAIN && helper__sleep(jvm->helper, 10 * POLL_MS));

	if (folder < 0 && folder != -EAGAIN)
		helper__say(jvm->helper, "cannot be asked, as /tmp/%s cannot be made: %s.", name,
			    strerror(-folder));
	return folder;
}

/* An agent that has got the lock stops, and unmaps its dump. */
static void await_agent_end(const struct target *target, const char *dump)
{
	for (int ms = 0; ms < SNAPSHOT_MS && target__has_file(target, dump); ms += POLL_MS)
		usleep(POLL_MS * USEC_PER_MSEC);
}

/* The JVM may be in a container, or have a user who cannot read perf's files. */
static bool copy_agent(int agent, int folder)
{
	off_t offset = 0;
	ssize_t sent = -1;
	int copy;

	unlinkat(folder, AGENT, 0);
	copy = openat(folder, AGENT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
	while (copy >= 0 && (sent = sendfile(copy, agent, &offset, 1 << 20)) > 0)
		;
	return copy >= 0 && !close(copy) && !sent;
}

/* Returns NULL, or why not. The path is always the same, so that the JVM keeps one copy. */
static const char *hotspot__load_agent(struct hotspot *jvm, int folder, const char *name)
{
	char dir[48], library[80];
	const char *reply;

	if (jvm->helper->java_agent < 0)
		return "perf has no " AGENT;
	if (!copy_agent(jvm->helper->java_agent, folder))
		return "its /tmp has no room for it";

	scnprintf(dir, sizeof(dir), "/tmp/%s", name);
	scnprintf(library, sizeof(library), "%s/" AGENT, dir);
	reply = hotspot__ask(jvm, "load", library, "true", dir);
	return reply && (!strcmp(reply, "0") || !strcmp(reply, "return code: 0")) ? NULL :
	       reply ?: jvm->reply;
}

static void hotspot__take_snapshots(struct hotspot *jvm)
{
	const char *reply;
	bool was_there, has_worked = false;
	char map[32];

	snprintf(map, sizeof(map), "perf-%d.map", jvm->helper->target.info.nspid);
	was_there = !faccessat(jvm->tmp, map, F_OK, 0);
	do {
		reply = hotspot__ask(jvm, "jcmd", "Compiler.perfmap", "", "");
		has_worked |= !!reply;
	} while (has_worked && helper__sleep(jvm->helper, SNAPSHOT_MS));

	if (!has_worked && helper__sleep(jvm->helper, 0))
		helper__say(jvm->helper, "wrote no perf map, as JDK 17 or later does: %s",
			    jvm->reply);

	/* The last snapshot may be the only one, so leave it until perf has seen it. */
	helper__await_perf(jvm->helper, has_worked ? SNAPSHOT_MS : 0);
	if (!was_there)
		unlinkat(jvm->tmp, map, 0);
}

static void hotspot__enable(struct hotspot *jvm, int folder, const char *name)
{
	const char *failure = hotspot__load_agent(jvm, folder, name);
	struct helper *helper = jvm->helper;

	if (!failure) {
		helper__sleep(helper, -1);
		helper__await_perf(helper, SNAPSHOT_MS);
	} else if (helper__sleep(helper, 0)) {
		helper__say(helper,
			    "is asked for a perf map each second, as it has no agent:\n  %s",
			    failure);
		hotspot__take_snapshots(jvm);
	}
}

void helper__ask_hotspot(struct helper *helper)
{
	struct hotspot jvm = { helper, .tmp = target__folder(&helper->target, "/tmp") };
	pid_t nspid = helper->target.info.nspid;
	char name[32], dump[32];
	int folder;

	snprintf(jvm.socket, sizeof(jvm.socket), ".java_pid%d", nspid);
	snprintf(name, sizeof(name), ".perf-jit-%d", nspid);
	snprintf(dump, sizeof(dump), "jit-%d.dump", nspid);

	/* A jitdump that is not in our folder is from an agent that it was started with. */
	if (!hotspot__await_start(&jvm) ||
	    (faccessat(jvm.tmp, name, F_OK, 0) && target__has_dump(&helper->target)) ||
	    !helper__become_user(helper))
		return;

	folder = hotspot__lock_folder(&jvm, name);
	if (folder < 0)
		return;

	await_agent_end(&helper->target, dump);
	if (helper__sleep(helper, 0) && hotspot__make_listen(&jvm))
		hotspot__enable(&jvm, folder, name);

	unlinkat(folder, AGENT, 0);
	unlinkat(folder, dump, 0);
	unlinkat(jvm.tmp, name, AT_REMOVEDIR);
	close(folder);
	await_agent_end(&helper->target, dump);
}
