// SPDX-License-Identifier: GPL-2.0
/* What all helpers do: wait, become the target's user, and talk to a socket that may be a trap. */
#include "helper.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <linux/capability.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "time-utils.h"

void helper__say(const struct helper *helper, const char *format, ...)
{
	char text[HELPER_MESSAGE_SIZE];
	size_t len = scnprintf(text, sizeof(text), "%s (pid %d) ", helper->runtime,
			       helper->target.pid);
	va_list args;

	va_start(args, format);
	len += vscnprintf(text + len, sizeof(text) - len, format, args);
	va_end(args);

	for (size_t i = 0; i < len; i++) {
		if ((text[i] < ' ' && text[i] != '\n') || text[i] > '~')
			text[i] = '?';
	}
	send(helper->perf, text, len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool helper__sleep(const struct helper *helper, int ms)
{
	struct pollfd ends[] = {
		{ .fd = helper->perf, .events = POLLRDHUP },
		{ .fd = helper->target.pidfd, .events = POLLIN },
	};

	return !poll(ends, ARRAY_SIZE(ends), ms);
}

bool helper__await_perf(const struct helper *helper, int ms)
{
	return !poll(&(struct pollfd){ .fd = helper->perf, .events = POLLRDHUP }, 1, ms);
}

bool helper__become_user(struct helper *helper)
{
	struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	uid_t uid = helper->target.uid;
	gid_t gid = helper->target.gid;

	/* A container's root has few of the capabilities that ours has. */
	if (((uid == geteuid() && gid == getegid()) ||
	     (!setgroups(0, NULL) && !setresgid(gid, gid, gid) && !setresuid(uid, uid, uid))) &&
	    !syscall(__NR_capset, &self, none))
		return true;

	helper__say(helper, "can be asked only by root or by its own user and group.");
	return false;
}

bool folder__has_socket(int folder, const char *name)
{
	struct stat st;

	return !fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) && S_ISSOCK(st.st_mode);
}

/* No link is followed: it would lead to a socket in our file system, not in the target's. */
static int connect_to_target(const struct target *target, int sock, int folder, const char *name)
{
	int handle = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), err = 0;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	struct stat st;

	if (handle < 0)
		return -errno;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", handle);
	if (fstat(handle, &st) || !S_ISSOCK(st.st_mode) || st.st_uid != target->uid)
		err = -ENOTSOCK;
	else if (connect(sock, (void *)&address, sizeof(address)) ||
		 getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		err = -errno;
	else if (peer.pid != target->pid)
		err = -EADDRINUSE;
	close(handle);
	return err;
}

static ssize_t read_reply(int sock, char *reply, size_t size)
{
	u64 deadline = rdclock() + (u64)EXCHANGE_MS * NSEC_PER_MSEC, now;
	struct pollfd input = { .fd = sock, .events = POLLIN };
	size_t len = 0;

	while (len < size) {
		ssize_t got;

		now = rdclock();
		if (now >= deadline || poll(&input, 1, (deadline - now) / NSEC_PER_MSEC + 1) <= 0)
			return -ETIMEDOUT;

		got = read(sock, reply + len, size - len);
		if (got <= 0)
			break;
		len += got;
	}
	return len;
}

ssize_t helper__exchange(const struct helper *helper, int folder, const char *name,
			 const void *request, size_t len, void *reply, size_t size)
{
	int sock = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	ssize_t ret;

	if (sock < 0)
		return -errno;

	/* A request is small, so a new socket takes all of it at once. */
	ret = connect_to_target(&helper->target, sock, folder, name);
	if (!ret && send(sock, request, len, MSG_NOSIGNAL) != (ssize_t)len)
		ret = -EPIPE;
	ret = ret ?: read_reply(sock, reply, size);
	close(sock);
	return ret;
}
