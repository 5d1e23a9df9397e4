// SPDX-License-Identifier: GPL-2.0
/*
 * The steps of jitscript that answer perf record --jit-enable, as a real runtime would.
 * Each prints what it is asked. It then lists slot 0 under the name "asked".
 *
 *   hotspot:DIR[:HOW]   be a JVM, with its libraries in DIR. HOW is old (it writes no perf
 *                       map), deaf (it would die of SIGQUIT), alien (it has a handler, but is
 *                       no JVM) or mute
 *   dotnet:DIR:VERSION  be .NET; the version "junk" answers with that
 *   library:PATH        map this file as a library; it is made if it is missing
 *   pause:PATH          act on no signal or request until this file exists
 *   bloat:MIB           list so much more when asked
 *   @PATH               nothing: it stands for Java's argument file
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "jitscript.h"
#include "proc/info.h"

static char how[32], pause_end[PATH_MAX];
static int bloat_mib;
static bool has_dump;
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static sem_t has_signal;

static void say(const char *what)
{
	dprintf(STDOUT_FILENO, "%s\n", what);
}

static void await_pause_end(void)
{
	while (pause_end[0] && access(pause_end, F_OK))
		usleep(1000);
}

static void map_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);

	jitscript__check(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED,
			 path);
	close(fd);
}

static void map_library(const char *dir, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	map_file(path);
}

static void start_thread(void *(*fn)(void *arg), const char *name, void *arg)
{
	pthread_t thread;

	jitscript__check(!pthread_create(&thread, NULL, fn, arg), "thread");
	pthread_setname_np(thread, name);
	pthread_detach(thread);
}

static void remove_socket(void)
{
	unlink(address.sun_path);
}

static int start_listening(const struct sockaddr_un *at)
{
	int sock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	unlink(at->sun_path);
	atexit(remove_socket);
	jitscript__check(!bind(sock, (void *)at, sizeof(*at)) && !listen(sock, 5), "bind");
	return sock;
}

static void serve(int sock, void (*answer)(int client, const char *request))
{
	for (;;) {
		int client = accept(sock, NULL, NULL);
		char request[1024] = {};
		socklen_t size = sizeof(struct ucred);
		struct ucred peer;

		if (!getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
		    peer.uid != geteuid())
			say("another user");
		if (read(client, request, sizeof(request) - 8) > 0)
			answer(client, request);
		close(client);
	}
}

static void write_dump(const char *dir)
{
	if (!has_dump)
		jitscript__step("dump", dir, "", "");
	jitscript__step("load", "0", "asked", "");
	for (int i = 0; i < bloat_mib * 1024; i++) {
		char name[1024];

		snprintf(name, sizeof(name), "%0900d", i);
		jitscript__step("load", "1", name, "");
	}
	has_dump = true;
}

static void close_dump(void)
{
	if (has_dump)
		jitscript__step("undump", "", "", "");
	has_dump = false;
}

static const char *next_word(const char *word)
{
	return word + strlen(word) + 1;
}

static void answer_as_hotspot(int client, const char *request)
{
	const char *command = next_word(request);
	char *code = jitscript__slot("0"), path[32];
	FILE *map;

	say(command);
	if (!strcmp(how, "mute"))
		pause();

	if (!strcmp(how, "old") || strcmp(next_word(command), "Compiler.perfmap")) {
		dprintf(client, "-1\nUnknown diagnostic command\n");
		return;
	}

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "we");
	jitscript__check(map, path);
	fprintf(map, "%lx %x asked\n", (unsigned long)code, SLOT_SIZE);
	fclose(map);
	send(client, "0\n", 2, MSG_NOSIGNAL);
}

static void *listen_as_hotspot(void *arg __maybe_unused)
{
	struct sockaddr_un early = address;
	int sock;

	/* HotSpot gives its socket the well-known name only once that takes connections. */
	strcat(early.sun_path, ".tmp");
	sock = start_listening(&early);
	jitscript__check(!rename(early.sun_path, address.sun_path), "rename");
	serve(sock, answer_as_hotspot);
	return NULL;
}

static void on_signal(int sig __maybe_unused)
{
	static const char line[] = "signal\n";
	int saved_errno = errno;

	if (write(STDOUT_FILENO, line, sizeof(line) - 1) > 0)
		sem_post(&has_signal);
	errno = saved_errno;
}

static void *dispatch(void *arg __maybe_unused)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/.attach_pid%d", getpid());
	for (;;) {
		while (sem_wait(&has_signal))
			;
		await_pause_end();
		if (!access(path, F_OK))
			break;
		say("thread dump");
	}
	start_thread(listen_as_hotspot, "Attach Listener", NULL);
	return NULL;
}

static void be_hotspot(const char *dir)
{
	snprintf(address.sun_path, sizeof(address.sun_path), "/tmp/.java_pid%d", getpid());
	sem_init(&has_signal, 0, 0);
	if (strcmp(how, "alien"))
		start_thread(dispatch, "Signal Dispatch", NULL);
	signal(SIGQUIT, strcmp(how, "deaf") ? on_signal : SIG_DFL);
	map_library(dir, "libjli.so");
	map_library(dir, "libjvm.so");
}

static void answer_as_dotnet(int client, const char *request)
{
	/* The header, then a pid and a GUID. */
	u8 reply[512] = "DOTNET_IPC_V1\0\0\0\xff";
	const char * const strings[] = { "command", "Linux", "arch", "assembly", how };
	size_t len = 20 + 24;

	if (!strcmp(how, "junk")) {
		say("junk");
		memset(reply, 0xfe, sizeof(reply));
	} else if (request[17] == 4) {
		for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
			reply[len] = strlen(strings[i]) + 1;
			len += 4;
			for (size_t j = 0; j <= strlen(strings[i]); j++, len += 2)
				reply[len] = strings[i][j];
		}
	} else if (request[17] == 5) {
		say("enable");
		await_pause_end();
		write_dump("/tmp");
	} else {
		say("disable");
		close_dump();
	}
	send(client, reply, len, MSG_NOSIGNAL);
}

static void *listen_as_dotnet(void *sock)
{
	serve((long)sock, answer_as_dotnet);
	return NULL;
}

static void be_dotnet(const char *dir)
{
	struct proc_info info;

	jitscript__check(proc_info__read(&info, getpid()), "/proc");
	scnprintf(address.sun_path, sizeof(address.sun_path),
		  "%s/dotnet-diagnostic-%d-%" PRIu64 "-socket", getenv("TMPDIR") ?: "/tmp",
		  getpid(), info.start_time);
	start_thread(listen_as_dotnet, ".NET EventPipe", (void *)(long)start_listening(&address));
	map_library(dir, "libcoreclr.so");
	map_library(dir, "libclrjit.so");
}

static bool runtime_step(const char *verb, const char *a, const char *b,
			 const char *c __maybe_unused)
{
	if (*b && (!strcmp(verb, "hotspot") || !strcmp(verb, "dotnet")))
		snprintf(how, sizeof(how), "%s", b);

	if (!strcmp(verb, "hotspot"))
		be_hotspot(a);
	else if (!strcmp(verb, "dotnet"))
		be_dotnet(a);
	else if (!strcmp(verb, "library"))
		map_file(a);
	else if (!strcmp(verb, "pause"))
		snprintf(pause_end, sizeof(pause_end), "%s", a);
	else if (!strcmp(verb, "bloat"))
		bloat_mib = atoi(a);
	else
		return verb[0] == '@';
	return true;
}

JITSCRIPT_STEPS(runtime_step)
