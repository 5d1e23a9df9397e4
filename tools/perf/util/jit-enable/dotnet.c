// SPDX-License-Identifier: GPL-2.0
/* Have .NET write a perf map and a jitdump, through its diagnostics socket. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "helper.h"
#include "perf-map/open-files.h"
#include "time-utils.h"

#define MAGIC "DOTNET_IPC_V1"
/* A runtime that a native program hosts never has an entry assembly, and is up by then. */
#define HOSTED_START_MS	2000
#define CHECK_MS	100
/* Each time, it lists all its code again. */
#define MAX_RESTARTS	20

enum {
	SET_PROCESS	= 0x04,
	SET_REPLY	= 0xff,
};

enum command {
	PROCESS_INFO_2	= 4,
	ENABLE_PERF_MAP	= 5,
	DISABLE_PERF_MAP = 6,
};

enum files {
	FILES__NONE,
	FILES__BOTH,
	FILES__DUMP,
};

struct message {
	char magic[sizeof(MAGIC)];
	__le16 size;
	u8 set, id;
	__le16 reserved;
	u8 payload[UINT16_MAX];
};

#define HEADER_SIZE offsetof(struct message, payload)

struct dotnet {
	struct helper *helper;
	/* The folders of its socket, and of the files that it writes. */
	int tmp, output;
	char socket[64];
	struct message reply;
	size_t payload_size;
};

/* Returns 0 or a negative errno. */
static int dotnet__ask(struct dotnet *dotnet, enum command command, enum files files)
{
	struct message request = { MAGIC, .set = SET_PROCESS, .id = command, .payload = { files } };
	size_t size = HEADER_SIZE + (files ? sizeof(u32) : 0);
	struct message *reply = &dotnet->reply;
	ssize_t len;

	request.size = htole16(size);
	len = helper__exchange(dotnet->helper, dotnet->tmp, dotnet->socket, &request, size, reply,
			       sizeof(*reply));
	if (len < 0)
		return len;
	if (len < (ssize_t)HEADER_SIZE || memcmp(reply->magic, MAGIC, sizeof(MAGIC)) ||
	    reply->set != SET_REPLY)
		return -EPROTO;

	dotnet->payload_size = len - HEADER_SIZE;
	return reply->id ? -EOPNOTSUPP : 0;
}

/* Copy the beginning of the reply's string @number, which is in UTF-16. */
static void dotnet__info(const struct dotnet *dotnet, int number, char *text, size_t size)
{
	const u8 *payload = dotnet->reply.payload;
	/* A pid and a GUID come first. */
	u64 pos = sizeof(u64) + 16, count = 0;
	__le32 raw;

	memset(text, 0, size);
	for (int i = 0; i <= number; i++) {
		pos += 2 * count + sizeof(raw);
		if (pos > dotnet->payload_size)
			return;
		memcpy(&raw, payload + pos - sizeof(raw), sizeof(raw));
		count = le32toh(raw);
	}
	for (size_t i = 0; i < count && i < size - 1 && pos + 2 * i < dotnet->payload_size; i++)
		text[i] = payload[pos + 2 * i];
}

/* Some versions crash if they are told to list their code before they have loaded any. */
static int dotnet__await_start(struct dotnet *dotnet, char *version, size_t size)
{
	u64 start = rdclock();
	char assembly[2];
	int err;

	do {
		bool is_overdue = rdclock() - start > HOSTED_START_MS * NSEC_PER_MSEC;

		err = dotnet__ask(dotnet, PROCESS_INFO_2, FILES__NONE);
		if (err && (is_overdue || (err != -ENOENT && err != -ECONNREFUSED)))
			return err;
		if (err)
			continue;

		dotnet__info(dotnet, 3, assembly, sizeof(assembly));
		dotnet__info(dotnet, 4, version, size);
		if (assembly[0] || (is_overdue && target__has_file(&dotnet->helper->target,
								   "libclrjit.so")))
			return 0;
	} while (rdclock() - start < START_MS * NSEC_PER_MSEC && helper__sleep(dotnet->helper, 10));
	return helper__sleep(dotnet->helper, 0) ? -ETIMEDOUT : -ESRCH;
}

static bool dotnet__may_ask(struct dotnet *dotnet)
{
	const char *instead = "Start it with DOTNET_PerfMapEnabled=1";
	unsigned int major = 0, minor = 0, patch = 0;
	char version[32];
	int err = dotnet__await_start(dotnet, version, sizeof(version));

	if (err == -ENOENT)
		helper__say(dotnet->helper, "has no diagnostics socket.\n  %s.", instead);
	else if (err && err != -ESRCH)
		helper__say(dotnet->helper, "did not answer: %s.\n  %s.", strerror(-err), instead);
	if (err)
		return false;

	if (sscanf(version, "%u.%u.%u", &major, &minor, &patch) != 3 || major < 8)
		helper__say(dotnet->helper, "is older than version 8.\n  %s.", instead);
	/* The lock of its perf map could deadlock with a garbage collection. */
	else if (major == 10 && !minor && patch < 10)
		helper__say(dotnet->helper,
			    "is version %u.%u.%u, which can hang if asked.\n  Update it.",
			    major, minor, patch);
	else
		return true;
	return false;
}

/* One that has a file open for its names writes them for somebody else, who still needs them. */
static bool is_enabled(const struct target *target)
{
	return target__has_dump(target) ||
	       open_map__find(target->pid, target->info.nspid, /*may_inherit=*/false).fd >= 0;
}

static int open_folder(const struct target *target, const char *variable, const char *alias)
{
	char *path = target__getenv(target, variable);
	int folder;

	if (!path && alias)
		path = target__getenv(target, alias);
	folder = target__folder(target, path ?: "/tmp");
	free(path);
	return folder;
}

static void dotnet__remove_files(const struct dotnet *dotnet)
{
	static const char * const names[][2] = {
		{ "perf", "map" }, { "perfinfo", "map" }, { "jit", "dump" },
	};
	bool is_alive = target__refresh(&dotnet->helper->target);
	char name[32];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(name, sizeof(name), "%s-%d.%s", names[i][0],
			 dotnet->helper->target.info.nspid, names[i][1]);
		/* .NET 8 never closes its dump, which would keep the space. */
		if (is_alive)
			close(openat(dotnet->output, name,
				     O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK));
		unlinkat(dotnet->output, name, 0);
	}
}

static void dotnet__keep_enabled(struct dotnet *dotnet)
{
	struct helper *helper = dotnet->helper;
	int err = dotnet__ask(dotnet, ENABLE_PERF_MAP, FILES__BOTH), nr_restarts = 0;

	if (err && helper__sleep(helper, 0))
		helper__say(helper, "did not list its code: %s.", strerror(-err));

	/* .NET 10 drops its jitdump at some kinds of stub. Only that lists ReadyToRun code. */
	while (!err && nr_restarts < MAX_RESTARTS &&
	       helper__sleep(helper, CHECK_MS << nr_restarts)) {
		if (!target__has_dump(&helper->target)) {
			err = dotnet__ask(dotnet, ENABLE_PERF_MAP, FILES__DUMP);
			nr_restarts++;
		}
	}
	helper__sleep(helper, -1);

	/* A request that had no reply in time may still be carried out, and so will this one. */
	err = dotnet__ask(dotnet, DISABLE_PERF_MAP, FILES__NONE);
	if (err && target__refresh(&helper->target))
		helper__say(helper, "may go on listing its code: %s.", strerror(-err));
}

void helper__ask_dotnet(struct helper *helper)
{
	const struct target *target = &helper->target;
	struct dotnet *dotnet = zalloc(sizeof(*dotnet));

	if (!dotnet)
		return;

	dotnet->helper = helper;
	dotnet->tmp = open_folder(target, "TMPDIR", /*alias=*/NULL);
	dotnet->output = open_folder(target, "DOTNET_PerfMapJitDumpPath",
				     "COMPlus_PerfMapJitDumpPath");
	snprintf(dotnet->socket, sizeof(dotnet->socket), "dotnet-diagnostic-%d-%" PRIu64 "-socket",
		 target->info.nspid, target->info.start_time);

	if (helper__become_user(helper) && !is_enabled(target) && dotnet__may_ask(dotnet) &&
	    !is_enabled(target)) {
		dotnet__keep_enabled(dotnet);
		/* If the target has exited, perf may not have opened its files yet. */
		helper__await_perf(helper, 1000);
		dotnet__remove_files(dotnet);
	}
	free(dotnet);
}
