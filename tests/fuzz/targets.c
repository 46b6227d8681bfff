/*
 * One libFuzzer target for each parser. FUZZ_TARGET chooses; tools/fuzz runs them. Without
 * libFuzzer this is a program that gives the files on its command line to that target.
 */
#include "targets.h"

#include "base/file.h"
#include "base/text.h"
#include "cmd/process.h"

#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "recording", fuzz_recording }, { "events", fuzz_events },
	{ "unwinding", fuzz_unwinding }, { "jitdump", fuzz_jit_dump },
	{ "jitmap", fuzz_jit_map },	 { "kallsyms", fuzz_kallsyms },
	{ "config", fuzz_config },	 { "formula", fuzz_formula },
	{ "dwp", fuzz_dwarf_package },	 { "go", fuzz_go_table },
	{ "records", fuzz_records },	 { "pprof", fuzz_records },
	{ "dwarf", fuzz_dwarf },	 { "lines", fuzz_lines },
	{ "inflating", fuzz_inflating }, { "names", fuzz_names },
	{ "batch", fuzz_batch },	 { "probe", fuzz_probe },
	{ "python", fuzz_python },	 { "v8", fuzz_v8 },
	{ "facts", fuzz_v8_facts },	 { "jvm", fuzz_jvm },
	{ "answer", fuzz_answer },
};

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	AUTO_FREE char *text = memcpy(allocate(size + 1, 1), bytes, size);
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);

	for (size_t i = 0; i < ARRAY_SIZE(targets) && file_write_all(fd, bytes, i ? 0 : size);
	     i++) {
		if (text_equal(targets[i].name, getenv("FUZZ_TARGET") ?: "")) {
			targets[i].run(&(struct fuzz_input){ text, path, size });
			return 0;
		}
	}
	errx(1, "Set FUZZ_TARGET to the name of a target in tests/fuzz/targets.c.");
}

#ifndef WITH_LIBFUZZER
int main(int argc, char **argv)
{
	process_prepare();
	for (int i = 1; i < argc; i++) {
		size_t size;
		AUTO_FREE char *bytes = file_read(argv[i], &size);

		if (!bytes)
			return 1;
		LLVMFuzzerTestOneInput((const u8 *)bytes, size);
	}
	return 0;
}
#endif
