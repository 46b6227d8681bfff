/*
 * The native methods of Native.java. damage() forks for each way to spoil what the JVM knows about
 * the frames above it. A child has none of the JVM's threads, so only a profiler reads the damage.
 */
#define _GNU_SOURCE
#include "spin.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* The two entries of JNI's table of functions that are used here. */
struct jni {
	void *before[113];
	char **(*static_method)(struct jni **, void *class, const char *name, const char *type);
	void *between[27];
	void (*call_static)(struct jni **, void *class, char **method, ...);
};

KEEP static void hot(unsigned long turns)
{
	for (volatile unsigned long i = 0; i < turns; i++)
		;
}

void Java_Native_inward(void)
{
	hot(10000);
	NOT_TAIL();
}

void Java_Native_outward(struct jni **env, void *class, int turn)
{
	(*env)->call_static(env, class, (*env)->static_method(env, class, "back", "(I)V"), turn);
	NOT_TAIL();
}

struct field {
	const char *type, *name, *declared_as;
	int32_t is_static;
	uint64_t offset;
	char *address;
};

static struct field *find(const char *type, const char *name)
{
	struct field *each = *(struct field **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");

	for (; each->type; each++)
		if (strstr(type, each->type) && !strcmp(each->name, name))
			return each;
	return NULL;
}

#define BLOB "CodeBlob CompiledMethod nmethod"

static char *member(char *structure, const char *type, const char *name)
{
	return find(type, name) ? structure + find(type, name)->offset : NULL;
}

static char *follow(char *structure, const char *type, const char *name)
{
	return find(type, name) ? *(char **)member(structure, type, name) : NULL;
}

static void spoil(const char *label, char *place, size_t size)
{
	static const unsigned char fillings[] = { 0, 0xfe };
	int done[2];

	for (size_t i = 0; place && i < sizeof(fillings) && !pipe(done); i++) {
		if (!fork()) {
			struct timespec used = { 0 };

			memset(place, fillings[i], size);
			/* This process may have been read before the damage. A new one has not. */
			if (fork())
				_exit(0);
			prctl(PR_SET_NAME, label);
			for (; used.tv_nsec < 4000000;
			     clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
				hot(100000);
			close(done[1]);
			pause();
		}
		close(done[1]);
		while (read(done[0], &(char){ 0 }, 1) < 0)
			;
	}
}

static void spoil_code(char *code)
{
	char *tables = follow(code, BLOB, "_immutable_data") ?: code;
	char *scopes = follow(code, BLOB, "_scopes_data_begin") ?:
			       tables + *(int *)member(code, BLOB, "_scopes_data_offset");
	char *heaps = *(char **)find("CodeCache", "_heaps")->address;
	char *heap = *(char **)follow(heaps, "GrowableArray<int>", "_data");
	char *start = follow(member(heap, "CodeHeap", "_memory"), "VirtualSpace", "_low");
	char *map = follow(member(heap, "CodeHeap", "_segmap"), "VirtualSpace", "_low");

	spoil("!segments", map,
	      ((code - start) >> *(int *)member(heap, "CodeHeap", "_log2_segment_size")) + 8);
	spoil("!heaps", member(heaps, "GrowableArray<int>", "_data"), 8);
	spoil("!kind", member(code, BLOB, "_name"), 8);
	spoil("!size", member(code, BLOB, "_size"), 4);
	spoil("!frame", member(code, BLOB, "_frame_size"), 4);
	spoil("!method", member(code, BLOB, "_method"), 8);
	spoil("!points", member(code, BLOB, "_scopes_pcs_offset"), 4);
	spoil("!scopes", scopes, 32);
}

static void spoil_method(char *method)
{
	char *body = follow(method, "Method", "_constMethod");
	char *pool = follow(body, "ConstMethod", "_constants");
	char *class = follow(pool, "ConstantPool", "_pool_holder");

	spoil("!body", member(method, "Method", "_constMethod"), 8);
	spoil("!lines", member(body, "ConstMethod", "_constMethod_size"), 4);
	spoil("!name", member(body, "ConstMethod", "_name_index"), 2);
	spoil("!pool", member(body, "ConstMethod", "_constants"), 8);
	spoil("!cache", member(pool, "ConstantPool", "_cache"), 8);
	spoil("!class", member(class, "Klass", "_name"), 8);
	spoil("!text", member(follow(class, "Klass", "_name"), "Symbol", "_length"), 2);
}

void Java_Native_damage(struct jni **env, void *class)
{
	char *method = *(*env)->static_method(env, class, "doom", "(Z)V");

	spoil("!nothing", (char *)&(int){ 0 }, 1);
	spoil_code(follow(method, "Method", "_code"));
	spoil_method(method);
	spoil("!layout", (char *)&find("Method", "_constMethod")->name, 8);
	NOT_TAIL();
}
