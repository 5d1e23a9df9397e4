// SPDX-License-Identifier: GPL-2.0
/*
 * A JVMTI agent that logs when each compiled method comes and goes, into the file that
 * its option names. A line is "TIME ADDRESS SIZE CLASS.METHOD", with size 0 for an unload.
 */
#include <jvmti.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static FILE *log_file;

static void log_line(const void *address, int size, const char *class, const char *method)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	/* A class's signature is "Ljava/lang/String;". */
	fprintf(log_file, "%lld%09ld %p %d %.*s.%s\n", (long long)now.tv_sec, now.tv_nsec, address,
		size, (int)strlen(class) - 2, class + 1, method);
}

static void on_load(jvmtiEnv *env, jmethodID method, jint size, const void *address,
		    jint map_size, const jvmtiAddrLocationMap *map, const void *info)
{
	char *name = NULL, *signature = NULL;
	jclass class;

	if (!(*env)->GetMethodName(env, method, &name, NULL, NULL) &&
	    !(*env)->GetMethodDeclaringClass(env, method, &class) &&
	    !(*env)->GetClassSignature(env, class, &signature, NULL))
		log_line(address, size, signature, name);
	(*env)->Deallocate(env, (void *)name);
	(*env)->Deallocate(env, (void *)signature);
}

static void on_unload(jvmtiEnv *env, jmethodID method, const void *address)
{
	log_line(address, 0, "L;", "");
}

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *path, void *reserved)
{
	jvmtiCapabilities needs = { .can_generate_compiled_method_load_events = 1 };
	jvmtiEventCallbacks calls = {
		.CompiledMethodLoad = on_load, .CompiledMethodUnload = on_unload,
	};
	jvmtiEnv *env;

	log_file = fopen(path, "w");
	/* The JVM may be killed. */
	return !log_file || setvbuf(log_file, NULL, _IOLBF, 0) ||
	       (*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1_0) ||
	       (*env)->AddCapabilities(env, &needs) ||
	       (*env)->SetEventCallbacks(env, &calls, sizeof(calls)) ||
	       (*env)->SetEventNotificationMode(env, JVMTI_ENABLE,
						JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL) ||
	       (*env)->SetEventNotificationMode(env, JVMTI_ENABLE,
						JVMTI_EVENT_COMPILED_METHOD_UNLOAD, NULL);
}
