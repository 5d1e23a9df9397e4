/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_REPORT_REPORTER_H
#define __PERF_JIT_REPORT_REPORTER_H

#include "jit/evidence.h"

struct jit_names;
struct perf_record_mmap2;
struct strbuf;

/** struct jit_listing - What one source has for one process, in the recording or outside it. */
struct jit_listing {
	struct jit_listing *next;
	struct jit_process *process;
	const struct jit_reporter *reporter;
	/** @source, @key: As in struct listing_info. */
	int source;
	u64 key;
	/** @is_guess: The process may have no such listing, so its absence is no news. */
	bool is_guess;
	/** @saved: NULL if the recording does not have it. It lasts as long as the machine. */
	struct saved_listing *saved;
	/** @priv, @has_failed: The source's own. @delete_priv: Optional, and called unlocked. */
	void *priv;
	bool has_failed;
	void (*delete_priv)(void *priv);
};

/**
 * struct jit_reporter - A source of JIT names, as perf report and perf top see it.
 *
 * What a recording holds is read with no help from its source. These functions reach the
 * listing as it is now: for perf top, and for what a recording lacks.
 * They run under the lock of struct jit_names, which has a pointer for the source's state.
 */
struct jit_reporter {
	/** @claims: Optional. Does @event show that its process has a listing? Called unlocked. */
	bool (*claims)(const struct perf_record_mmap2 *event);
	/** @probe: Optional. The same for a process as it is now. It has to be cheap. */
	bool (*probe)(pid_t pid);
	/**
	 * @discover: Call jit_process__add_listing() if this source has something for @process.
	 * It gets the events that it claims, and a NULL @event before the first lookup.
	 */
	void (*discover)(struct jit_process *process, const struct perf_record_mmap2 *event,
			 u64 time);
	/** @exists: Can @listing be read? If not, this may set @refusal to the reason. */
	bool (*exists)(struct jit_listing *listing, const char **refusal);
	/** @find: The symbol lasts as long as the machine. In perf top, only until any find(). */
	struct jit_hit (*find)(struct jit_listing *listing, const struct jit_query *query);
	/** @warn: Show the remark that the recording has on a listing. */
	void (*warn)(pid_t pid, const char *remark);
	/** @remedies: What notes advise. See remedy.h. */
	const struct jit_remedy *remedies;
	/** @has_frame_rules: A step of the unwinder needs the details of its lines. */
	bool has_frame_rules;
	/** @has_no_history: A listing shows only the code that is there now. */
	bool has_no_history;

	/* The rest is optional. */

	/** @has_changed: May @listing have gained lines since the recording ended? */
	bool (*has_changed)(struct jit_listing *listing);
	/** @exit: Free the source's state, and the priv of its saved listings. */
	void (*exit)(struct jit_names *names);
	/** @is_complete: @listing has the code that its process inherited too, if that is left. */
	bool (*is_complete)(struct jit_listing *listing);
	/** @grace: By how many ns the runtime may list the function @name after it first ran. */
	u64 (*grace)(const char *name);
	/** @demangle: A new, readable form of @name, or NULL. */
	char *(*demangle)(const char *name);
	/** @open: A handle for the next two, or NULL. It lasts as long as the machine. */
	void *(*open)(struct jit_listing *listing);
	/** @read_details, @read_code: As in struct jit_recorder. @order counts within the file. */
	void (*read_details)(void *handle, u64 order, struct strbuf *out);
	u8 *(*read_code)(void *handle, u64 order, const struct jit_line *line,
			 u8 elf[SAVED_ELF_SIZE]);
};

#define JIT_SOURCE(name, ...) extern const struct jit_reporter name##__reporter;
#include "jit/source-list.h"
#undef JIT_SOURCE

static inline const struct jit_reporter *jit_reporter(int source)
{
	static const struct jit_reporter * const reporters[] = {
#define JIT_SOURCE(name, ...) &name##__reporter,
#include "jit/source-list.h"
#undef JIT_SOURCE
	};

	return reporters[source];
}

#endif /* __PERF_JIT_REPORT_REPORTER_H */
