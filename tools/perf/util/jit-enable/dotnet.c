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
#include <sys/statvfs.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "helper.h"
#include "perf-map/open-files.h"
#include "time-utils.h"

#define MAGIC "DOTNET_IPC_V1"
/* A runtime that a native program hosts never has an entry assembly, and is up by then. */
#define HOSTED_START_MS	2000
#define CHECK_MS	100
#define MAX_DUMP_SIZE	(256 * 1024 * 1024)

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
	} while (rdclock() - start < (u64)START_MS * NSEC_PER_MSEC &&
		 helper__sleep(dotnet->helper, 10));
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

static bool has_size_limit(const char *limits, void *arg __maybe_unused)
{
	const char *line = strstr(limits, "Max file size");

	return line && !strstarts(skip_spaces(line + strlen("Max file size")), "unlimited");
}

static char *get_setting(const struct target *target, const char *name)
{
	char variable[48];
	char *value;

	snprintf(variable, sizeof(variable), "DOTNET_%s", name);
	value = target__getenv(target, variable);
	snprintf(variable, sizeof(variable), "COMPlus_%s", name);
	return value ?: target__getenv(target, variable);
}

/* Turning its files off would take them from whoever else has turned them on. */
static bool must_leave_alone(const struct helper *helper)
{
	const struct target *target = &helper->target;
	char *setting = get_setting(target, "PerfMapEnabled");
	long files = setting ? strtol(setting, NULL, 16) : FILES__NONE;

	free(setting);
	if (files == FILES__BOTH || files == FILES__DUMP)
		return true;

	if (files || (!target__has_dump(target) &&
		      open_map__find(target->pid, target->info.nspid, false).fd >= 0))
		helper__say(helper, "writes a perf map already, which lacks its ReadyToRun code.");
	else if (target__any_word(target, "limits", has_size_limit, /*arg=*/NULL))
		helper__say(helper, "is not asked: its limit on the size of files would kill it.");
	else
		return false;
	return true;
}

/* Frees @path. */
static int open_folder(const struct target *target, char *path)
{
	int folder = target__folder(target, path ?: "/tmp");

	free(path);
	return folder;
}

static void dotnet__remove_files(const struct dotnet *dotnet)
{
	static const char * const names[][2] = {
		{ "perf", "map" }, { "perfinfo", "map" }, { "jit", "dump" },
	};
	bool perf_has_ended = !helper__await_perf(dotnet->helper, 0);
	char name[32];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(name, sizeof(name), "%s-%d.%s", names[i][0],
			 dotnet->helper->target.info.nspid, names[i][1]);
		/* .NET 8 never closes its dump, which would keep the space. */
		if (perf_has_ended)
			close(openat(dotnet->output, name,
				     O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK));
		unlinkat(dotnet->output, name, 0);
	}
}

static bool dotnet__has_room(const struct dotnet *dotnet)
{
	struct statvfs room;
	struct stat dump;
	char name[32];

	snprintf(name, sizeof(name), "jit-%d.dump", dotnet->helper->target.info.nspid);
	if (fstatat(dotnet->output, name, &dump, AT_SYMLINK_NOFOLLOW) ||
	    fstatvfs(dotnet->output, &room) || !room.f_blocks)
		return true;
	return (u64)dump.st_size < min_t(u64, (u64)room.f_bavail * room.f_frsize, MAX_DUMP_SIZE);
}

static void dotnet__keep_enabled(struct dotnet *dotnet)
{
	struct helper *helper = dotnet->helper;
	int err = dotnet__ask(dotnet, ENABLE_PERF_MAP, FILES__BOTH);
	u64 nr_checks = 0, patience = 1;

	if (err && helper__sleep(helper, 0))
		helper__say(helper, "did not list its code: %s.", strerror(-err));

	while (helper__sleep(helper, CHECK_MS)) {
		if (!dotnet__has_room(dotnet)) {
			helper__say(helper, "lists no more code: its jitdump is too large.");
			break;
		}

		/*
		 * .NET 10 drops its jitdump at some kinds of stub, and only that lists ReadyToRun
		 * code. It lists all again each time that it is asked, so ask less and less often.
		 */
		if (!err && !(++nr_checks % patience) && !target__has_dump(&helper->target)) {
			err = dotnet__ask(dotnet, ENABLE_PERF_MAP, FILES__DUMP);
			patience *= 2;
		}
	}

	/* A request that had no reply in time may still be carried out, and so will this one. */
	err = dotnet__ask(dotnet, DISABLE_PERF_MAP, FILES__NONE);
	if (err && target__refresh(&helper->target))
		helper__say(helper, "may go on listing its code: %s.", strerror(-err));
}

/* While another perf has a jitdump written, both get the names. This one then takes over. */
static bool await_turn(const struct helper *helper)
{
	bool has_waited = false;

	while (target__has_dump(&helper->target) && helper__sleep(helper, 3 * CHECK_MS))
		has_waited = true;
	/* The other removes the files just after it has turned them off. */
	return helper__sleep(helper, has_waited ? CHECK_MS : 0);
}

void helper__ask_dotnet(struct helper *helper)
{
	const struct target *target = &helper->target;
	struct dotnet *dotnet = zalloc(sizeof(*dotnet));

	if (!dotnet)
		return;

	dotnet->helper = helper;
	dotnet->tmp = open_folder(target, target__getenv(target, "TMPDIR"));
	dotnet->output = open_folder(target, get_setting(target, "PerfMapJitDumpPath"));
	snprintf(dotnet->socket, sizeof(dotnet->socket), "dotnet-diagnostic-%d-%" PRIu64 "-socket",
		 target->info.nspid, target->info.start_time);

	if (!must_leave_alone(helper) && helper__become_user(helper) && await_turn(helper) &&
	    dotnet__may_ask(dotnet)) {
		dotnet__keep_enabled(dotnet);
		/* If the recording goes on, perf may not have opened the files yet. */
		helper__await_perf(helper, 1000);
		dotnet__remove_files(dotnet);
	}
	free(dotnet);
}
