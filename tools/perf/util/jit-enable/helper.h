/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_ENABLE_HELPER_H
#define __PERF_JIT_ENABLE_HELPER_H

#include <linux/compiler.h>

#include "target.h"

#define HELPER_MESSAGE_SIZE	512
/* For one request and its reply, and for a runtime to start. */
#define EXCHANGE_MS		5000
#define START_MS		30000

/** struct helper - A process that deals with one target, until that or the recording ends. */
struct helper {
	struct target target;
	/** @runtime: What to call it. */
	const char *runtime;
	/** @perf: A socket for messages. perf shuts its end when it is done, or dies. */
	int perf;
	/** @java_agent: A descriptor of the library, or negative. */
	int java_agent;
};

/* What a helper does for each kind of runtime. */
void helper__ask_dotnet(struct helper *helper);
void helper__ask_hotspot(struct helper *helper);

/* Tell the user. Characters that cannot be printed are replaced. */
void helper__say(const struct helper *helper, const char *format, ...) __printf(2, 3);
/* Returns false, at once, when the target or the recording has ended. -1 waits for that. */
bool helper__sleep(const struct helper *helper, int ms);
/* The same for the recording alone. */
bool helper__await_perf(const struct helper *helper, int ms);

/*
 * Until this a helper only reads. From here on it can do no more than the target's user.
 * If it returns false, it has said why.
 */
bool helper__become_user(struct helper *helper);

/* Is @name in @folder a socket? */
bool folder__has_socket(int folder, const char *name);
/*
 * Send @request to the socket @name in @folder, if it is the target that listens there, and
 * read until it closes that or @reply is full. Returns the length, or a negative errno.
 */
ssize_t helper__exchange(const struct helper *helper, int folder, const char *name,
			 const void *request, size_t len, void *reply, size_t size);

#endif /* __PERF_JIT_ENABLE_HELPER_H */
