// SPDX-License-Identifier: GPL-2.0
/*
 * May a process get the SIGQUIT that makes a JVM listen? Any other would die of it, or do
 * whatever its own handler does. A JVM that cannot be attached to would print its threads.
 */
#include "hotspot-state.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proc/mapped-file.h"
#include "proc/mappings.h"
#include "target.h"

/* The counters that matter are among the first. */
#define COUNTERS_SIZE (64 * 1024)

/* The file in which a JVM shows its state to jps and jstat. */
struct counters {
	pid_t pid;
	char bytes[COUNTERS_SIZE];
	ssize_t len;
};

static bool read_counters(const struct proc_mapping *mapping, void *arg)
{
	struct counters *counters = arg;
	int fd = !strstr(mapping->name, "/hsperfdata_") ? -1 :
		 mapped_file__open(&(struct mapped_file){
			.pid = counters->pid, .start = mapping->start, .end = mapping->end,
			.name = mapping->name, .ino = mapping->ino,
		 });

	if (fd < 0)
		return false;

	counters->len = pread(fd, counters->bytes, sizeof(counters->bytes), 0);
	close(fd);
	return counters->len > 0;
}

/* The first 8 bytes of a counter's value, which are 0 if there is none. */
static void counters__get(const struct counters *counters, const char *name, char value[8])
{
	struct counter_header {
		u32 size, name_offset, vector_length;
		u8 type, flags, units, variability;
		u32 data_offset;
	} header;
	const char *found = memmem(counters->bytes, counters->len, name, strlen(name) + 1);
	ssize_t start = found ? found - counters->bytes - (ssize_t)sizeof(header) : -1;

	memset(value, 0, 8);
	if (start < 0)
		return;

	memcpy(&header, counters->bytes + start, sizeof(header));
	if (header.name_offset == sizeof(header) &&
	    (u64)start + header.data_offset + 8 <= (u64)counters->len)
		memcpy(value, counters->bytes + start + header.data_offset, 8);
}

static enum hotspot_state counters__state(const struct counters *counters)
{
	char value[8];

	counters__get(counters, "sun.rt.createVmEndTime", value);
	if (!memchr_inv(value, 0, sizeof(value)))
		return HOTSPOT__NO_HANDLER;

	counters__get(counters, "sun.rt.jvmCapabilities", value);
	return value[0] == '1' ? HOTSPOT__READY : HOTSPOT__DISABLED;
}

/* @word is an argument, or a variable that may hold several. */
static bool weigh_options(const char *word, void *arg)
{
	enum hotspot_state *state = arg;

	if (strstr(word, "+DisableAttachMechanism"))
		*state = HOTSPOT__DISABLED;
	else if (word[0] == '@' || (strstarts(word, "JDK_JAVA_OPTIONS=") && strchr(word, '@')) ||
		 strstr(word, "-XX:Flags=") || strstr(word, "-XX:VMOptionsFile="))
		*state = HOTSPOT__UNKNOWN;
	return *state != HOTSPOT__READY;
}

enum hotspot_state target__hotspot_state(struct target *target)
{
	static struct counters counters;
	enum hotspot_state state = HOTSPOT__READY;

	/* A JVM starts this thread, and then puts its own handler in place. */
	if (!target__has_thread(target, "Signal Dispatch") || !target__refresh(target) ||
	    !(target->caught & (1ULL << (SIGQUIT - 1))))
		return HOTSPOT__NO_HANDLER;

	/*
	 * A program that embeds a JVM often takes its signals back, and OpenJ9 dumps its state.
	 * Nothing in /proc tells of a JNI library that has put in a handler of its own.
	 */
	if (!target__has_file(target, "libjli.so") || target__has_file(target, "libj9vm"))
		return HOTSPOT__UNKNOWN;

	counters.pid = target->pid;
	if (target__any_mapping(target, read_counters, &counters))
		return counters__state(&counters);

	if (!target__any_word(target, "cmdline", weigh_options, &state))
		target__any_word(target, "environ", weigh_options, &state);
	return state;
}
