/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __JVMTI_SOURCE_TABLE_H__
#define __JVMTI_SOURCE_TABLE_H__

#include <jvmti.h>
#include <stdio.h>

/* As in "Ljava/lang/String;length()I". The caller frees it. NULL if the method is gone. */
char *method_name(jvmtiEnv *jvmti, jmethodID method);

/* Write the items of a JIT_CODE_SOURCE_TABLE, from the arguments of a CompiledMethodLoad. */
void write_source_table(FILE *out, jvmtiEnv *jvmti, const void *code, const void *compile_info);

#endif /* __JVMTI_SOURCE_TABLE_H__ */
