#include "replay/remedies.h"

#include "base/text.h"
#include "binary/go_table.h"
#include "binary/jit_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

enum runtime runtime_of_file(const char *name)
{
	static const struct {
		const char *pattern;
		enum runtime runtime;
	} signs[] = {
		{ "libjvm.so*", RUNTIME_JAVA },	     { "node", RUNTIME_NODE },
		{ "node[ 0-9]*", RUNTIME_NODE },     { "nodejs*", RUNTIME_NODE },
		{ "libnode.so*", RUNTIME_NODE },     { "python", RUNTIME_PYTHON },
		{ "python[ 0-9]*", RUNTIME_PYTHON }, { "libpython[0-9]*", RUNTIME_PYTHON },
	};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (!fnmatch(signs[i].pattern, name, 0))
			return signs[i].runtime;
	return RUNTIME_OTHER;
}

enum runtime runtime_in(const struct space *space)
{
	enum runtime found = RUNTIME_OTHER;

	for (const struct mapping *each = space_next(space, 0); each;
	     each = space_next(space, each->end))
		if (each->executable && each->binary->kind == BINARY_FILE)
			found = MAX(found, runtime_of_file(each->binary->name));
	return found;
}

bool binary_holds_v8(const struct binary *binary)
{
	return binary->kind == BINARY_FILE && runtime_of_file(binary->name) == RUNTIME_NODE;
}

/* The name of the file into which its symbols were split off, or NULL. */
static const char *debug_link_of(const struct binary *binary)
{
	GElf_Word checksum;

	return binary->layout ? dwelf_elf_gnu_debuglink(binary->layout->elf, &checksum) : NULL;
}

/* These last when a file is copied elsewhere. Debian names a debug file after the build id. */
static bool has_packagers_marks(const struct binary *binary)
{
	const char *link = debug_link_of(binary);

	return (link && strspn(link, "0123456789abcdef") >= 30) ||
	       (binary->layout && (image_section(binary->layout, ".note.package", NULL) ||
				   image_section(binary->layout, ".gnu_debugdata", NULL)));
}

enum origin origin_of_path(const char *path)
{
	static const struct {
		const char *pattern;
		enum origin origin;
	} places[] = {
		{ "*/site-packages/*", ORIGIN_VENDOR },
		{ "/usr/local/*/dist-packages/*", ORIGIN_VENDOR },
		{ "*/node_modules/*", ORIGIN_VENDOR },
		{ "*conda*/lib/*", ORIGIN_VENDOR },
		{ "*conda*/bin/*", ORIGIN_VENDOR },
		{ "*/.rustup/*", ORIGIN_VENDOR },
		{ "/opt/*", ORIGIN_VENDOR },
		{ "/snap/*", ORIGIN_VENDOR },
		{ "/usr/local/*", ORIGIN_OWN },
		{ "/usr/src/*", ORIGIN_OWN },
		{ "/usr/*", ORIGIN_DISTRIBUTION },
		{ "/lib/*", ORIGIN_DISTRIBUTION },
		{ "/lib[x36][0-9]*/*", ORIGIN_DISTRIBUTION },
		{ "/bin/*", ORIGIN_DISTRIBUTION },
		{ "/sbin/*", ORIGIN_DISTRIBUTION },
		{ "/nix/store/*", ORIGIN_DISTRIBUTION },
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (!fnmatch(places[i].pattern, path, 0))
			return places[i].origin;
	return ORIGIN_OWN;
}

enum origin binary_origin(const struct binary *binary)
{
	return has_packagers_marks(binary) ? ORIGIN_DISTRIBUTION : origin_of_path(binary->path);
}

static char *remedy_for_unread(const struct binary *binary)
{
	int number = binary->unread_number;
	const char *remedy = "Mend that, or add a copy with `sear buildid-cache -a`";

	if (binary_is_generated(binary) && jit_file_refusal(number))
		return format_text("That file is not used, since it %s", jit_file_refusal(number));
	if (number == EISDIR || number == ENODEV)
		return format_text("%s is not a regular file. Put the recorded one back, or give "
				   "its root with --symfs",
				   binary->unread_path);
	if (number == EMFILE)
		return copy_text("sear ran out of file descriptors. Raise the hard limit on open "
				 "files (`ulimit -Hn`)");
	if (number == ENFILE)
		remedy = "Try again when fewer are open, or raise the sysctl fs.file-max";
	else if (number == ENOMEM)
		remedy = "Try again with more free memory";
	else if (number == EACCES || number == EPERM)
		remedy = "Make it readable, or run sear as its owner";
	return format_text("%s cannot be opened: %s. %s", binary->unread_path, strerror(number),
			   remedy);
}

char *remedy_for_go_table(const struct binary *binary)
{
	AUTO_FREE char *release = binary->layout ? go_release_without_table(binary->layout) : NULL;

	return release ? format_text("It was built by %s, and its table of functions is damaged or "
				     "has a format that sear does not know. Build it again with "
				     "Go 1.16 to 1.26, and do not obfuscate it",
				     release) :
			 NULL;
}

static char *remedy_for_stripped(const struct binary *binary)
{
	enum origin origin = binary_origin(binary);
	const char *link = debug_link_of(binary);
	bool has_id = binary->layout && binary->layout->id.size;

	if (origin == ORIGIN_DISTRIBUTION)
		return format_text("It is stripped. Install its debug package%s",
				   !has_id ? "" :
				   binary->settings->debuginfod ?
					     "; debuginfod did not supply the symbols" :
					     ", or report with --debuginfod");
	if (link)
		return format_text("It is stripped, and no debug file of this build was found. Put "
				   "its %s beside it",
				   link);
	return copy_text(origin == ORIGIN_VENDOR ?
				 "It is stripped. Get a build with symbols from whoever made it" :
				 "It is stripped. Build it without -s, and do not strip it");
}

static const char *remedy_for_generated(const struct binary *binary, enum runtime runtime)
{
	if (!binary->trouble)
		return runtime == RUNTIME_JAVA ?
			       "Java's map has only the code that existed when it was written. Run "
			       "`jcmd PID Compiler.perfmap` right after the part that you record" :
			       "It is generated code that the runtime's map leaves out";
	switch (runtime) {
	case RUNTIME_JAVA:
		return "It is Java's generated code, and has no map. Record with -g, or run java "
		       "with "
		       "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run `jcmd PID "
		       "Compiler.perfmap` while the process lives";
	case RUNTIME_NODE:
		return "It is Node's generated code, and has no map. Record with -g to name "
		       "JavaScript. Without -g, and for WebAssembly, run node with "
		       "--perf-basic-prof";
	case RUNTIME_PYTHON:
		return "It is generated code, and has no map. Python writes one for its own code "
		       "under -X perf; a library that compiles code has to add its own lines";
	default:
		return "It is generated code, and has no map. Have the program write that file, "
		       "with a line \"START SIZE NAME\" in hexadecimal for each function";
	}
}

const char *remedy_for_unwoven(enum runtime runtime)
{
	switch (runtime) {
	case RUNTIME_JAVA:
		return "It is Java's generated code, for which -g could not read the frames, and "
		       "it "
		       "has no map. Run java with -XX:+UnlockDiagnosticVMOptions "
		       "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` while the "
		       "process "
		       "lives";
	case RUNTIME_NODE:
		return "It is Node's generated code, and has no map: WebAssembly, or JavaScript "
		       "whose frames -g could not read. Run node with --perf-basic-prof";
	default:
		return NULL;
	}
}

static const char *remedy_for_kernel(const struct binary *binary)
{
	if (binary->settings->kallsyms)
		return "The file that --kallsyms names has no symbols for it. Give a copy of "
		       "/proc/kallsyms from the recorded machine, with its addresses not hidden";
	if (binary->kind == BINARY_KERNEL && binary->settings->vmlinux)
		return "The file that --vmlinux names is missing, stripped or of another kernel. "
		       "Give that of the recorded kernel, or leave the option out";
	return geteuid() ? "No symbols of that kernel were found. Give --kallsyms or --vmlinux, or "
			   "run as root where it was recorded" :
			   "No symbols of that kernel were found. Give --kallsyms or --vmlinux, or "
			   "report where it was recorded, with kernel.kptr_restrict below 2";
}

static const char *remedy_for_missing(const struct binary *binary)
{
	if (binary->kind == BINARY_VDSO)
		return "It is part of the recorded kernel, and the cache has no copy. Bring one "
		       "with `sear archive`, or report where it was recorded";
	if (text_equal(binary->path, PROBE_PAGE_PATH))
		return "It is no file: the kernel runs there what a uprobe has replaced. That time "
		       "is the cost of probes, so put them on code that runs less often";
	if (text_starts(binary->path, "/memfd:"))
		return "That file was only ever in memory, and the cache has no copy. Have the "
		       "program load it from disk";
	if (binary->settings->symfs)
		return "The file was not found under the root that --symfs gives. Put it there";
	return "The file was not found. Put it back, or give its root with --symfs";
}

char *remedy_for_names(const struct binary *binary, enum runtime runtime)
{
	if (binary->trouble && binary->unread_path &&
	    (!binary_in_kernel(binary) || binary->settings->vmlinux))
		return remedy_for_unread(binary);
	if (binary_in_kernel(binary) && binary->trouble)
		return copy_text(remedy_for_kernel(binary));
	if (binary_is_generated(binary))
		return copy_text(remedy_for_generated(binary, runtime));
	switch (binary->trouble) {
	case TROUBLE_MISSING:
		return copy_text(remedy_for_missing(binary));
	case TROUBLE_CHANGED:
		if (!binary->id.size)
			return copy_text("That is another file than the one that ran, which had no "
					 "build id and so is not in the cache. Give its root with "
					 "--symfs, or link with -Wl,--build-id and record again");
		return copy_text("The file has changed since it was recorded (its build id "
				 "differs), and the cache has no copy. Add the recorded build "
				 "with `sear buildid-cache -a`, or record again");
	case TROUBLE_DAMAGED:
		return copy_text("The file is damaged or is not ELF. Install or build it again");
	case TROUBLE_STRIPPED:
		return remedy_for_go_table(binary) ?: remedy_for_stripped(binary);
	default:
		return copy_text("Its symbols do not cover those addresses");
	}
}

const char *remedy_for_lines(const struct binary *binary)
{
	if (binary_is_generated(binary))
		return "The runtime has written none for this code into a jitdump file";
	if (binary_in_kernel(binary))
		return "Install the kernel's debug package, or give a vmlinux built with -g";
	switch (binary_origin(binary)) {
	case ORIGIN_DISTRIBUTION:
		return "Install its debug package, or give --debuginfod";
	case ORIGIN_VENDOR:
		return "Get a build with debug information from whoever made it";
	default:
		return "Build it with -g";
	}
}
