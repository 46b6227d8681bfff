#include "render/syscall_arguments.h"

#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* The kernel's own, for a call that a signal has interrupted. */
#define FIRST_RESTART 512
#define LAST_RESTART 516

/* It applies if the value has these bits under the mask; a mask of 0 stands for the bits. */
struct word {
	const char *name;
	u32 bits, mask;
};

#define BITS(prefix, name)          \
	{                           \
#name, prefix##name \
	}
#define PART(prefix, name, mask)          \
	{                                 \
#name, prefix##name, mask \
	}
#define ONE(prefix, name) PART(prefix, name, UINT32_MAX)

static const struct word open_flags[] = {
	PART(O_, RDONLY, O_ACCMODE),
	PART(O_, WRONLY, O_ACCMODE),
	PART(O_, RDWR, O_ACCMODE),
	BITS(O_, CREAT),
	BITS(O_, EXCL),
	BITS(O_, NOCTTY),
	BITS(O_, TRUNC),
	BITS(O_, APPEND),
	BITS(O_, NONBLOCK),
	BITS(O_, SYNC),
	BITS(O_, DSYNC),
	BITS(O_, DIRECT),
	BITS(O_, TMPFILE),
	BITS(O_, DIRECTORY),
	BITS(O_, NOFOLLOW),
	BITS(O_, NOATIME),
	BITS(O_, CLOEXEC),
	BITS(O_, PATH),
	{ 0 },
};
static const struct word protections[] = {
	ONE(PROT_, NONE), BITS(PROT_, READ), BITS(PROT_, WRITE), BITS(PROT_, EXEC), { 0 }
};
static const struct word map_flags[] = {
	BITS(MAP_, SHARED),    BITS(MAP_, PRIVATE),
	BITS(MAP_, FIXED),     BITS(MAP_, ANONYMOUS),
	BITS(MAP_, DENYWRITE), BITS(MAP_, NORESERVE),
	BITS(MAP_, POPULATE),  BITS(MAP_, STACK),
	BITS(MAP_, HUGETLB),   { 0 },
};
static const struct word access_modes[] = {
	{ "F", F_OK, UINT32_MAX }, { "R", R_OK }, { "W", W_OK }, { "X", X_OK }, { 0 }
};
static const struct word origins[] = { ONE(SEEK_, SET),	 ONE(SEEK_, CUR),  ONE(SEEK_, END),
				       ONE(SEEK_, DATA), ONE(SEEK_, HOLE), { 0 } };
static const struct word families[] = { ONE(AF_, LOCAL),   ONE(AF_, INET),   ONE(AF_, INET6),
					ONE(AF_, NETLINK), ONE(AF_, PACKET), { 0 } };
static const struct word socket_types[] = {
	PART(SOCK_, STREAM, 0xf),
	PART(SOCK_, DGRAM, 0xf),
	PART(SOCK_, RAW, 0xf),
	PART(SOCK_, SEQPACKET, 0xf),
	BITS(SOCK_, CLOEXEC),
	BITS(SOCK_, NONBLOCK),
	{ 0 },
};
static const struct word futex_operations[] = {
	{ "WAIT", 0, 0x7f },
	{ "WAKE", 1, 0x7f },
	{ "WAIT_BITSET", 9, 0x7f },
	{ "WAKE_BITSET", 10, 0x7f },
	{ "PRIVATE_FLAG", 0x80 },
	{ "CLOCK_REALTIME", 0x100 },
	{ 0 },
};
static const struct word clocks[] = {
	ONE(CLOCK_, REALTIME), ONE(CLOCK_, MONOTONIC), ONE(CLOCK_, BOOTTIME), { 0 }
};

static const struct {
	const char *calls, *argument; /* the start of the calls' names */
	const struct word *words;
} vocabularies[] = {
	{ "open", "flags", open_flags },       { "", "prot", protections },
	{ "mmap", "flags", map_flags },	       { "access", "mode", access_modes },
	{ "faccessat", "mode", access_modes }, { "", "whence", origins },
	{ "socket", "family", families },      { "socket", "type", socket_types },
	{ "futex", "op", futex_operations },   { "", "which_clock", clocks },
};

static void print_words(struct output *out, const struct word *word, u32 value)
{
	const char *separator = "";
	u32 left = value;

	for (; word->name; word++) {
		if (word->mask ? (value & word->mask) != word->bits :
				 (left & word->bits) != word->bits)
			continue;
		output_printf(out, "%s%s", separator, word->name);
		separator = "|";
		left &= ~word->bits;
	}
	if (left || !*separator)
		output_printf(out, "%s%#x", separator, left);
}

/* False if it is a zero that says nothing. */
static bool print_value(struct output *out, const char *call,
			const struct syscall_argument *argument, u64 value)
{
	const char *name = argument->name;
	bool is_descriptor = syscall_argument_is_descriptor(argument);

	for (size_t i = 0; i < ARRAY_SIZE(vocabularies); i++) {
		if (text_starts(call, vocabularies[i].calls) &&
		    text_equal(name, vocabularies[i].argument)) {
			print_words(out, vocabularies[i].words, (u32)value);
			return true;
		}
	}
	if (argument->is_narrow || is_descriptor)
		value = argument->is_unsigned && !is_descriptor ? (u32)value : (u64)(s32)value;
	if (is_descriptor && (s32)value == AT_FDCWD)
		output_text(out, "CWD");
	else if (text_equal(name, "sig") && sigabbrev_np((int)value))
		output_text(out, sigabbrev_np((int)value));
	else if (text_equal(name, "mode"))
		output_printf(out, "%#llo", value);
	else if (argument->is_pointer || strstr(name, "flag") || text_equal(name, "addr") ||
		 text_equal(name, "start") || text_equal(name, "brk") || text_starts(name, "arg"))
		output_printf(out, "%#llx", value);
	else
		output_printf(out, argument->is_unsigned && !is_descriptor ? "%llu" : "%lld",
			      value);
	return value || is_descriptor;
}

void syscall_print_arguments(struct output *out, const char *call,
			     const struct syscall_signature *signature,
			     const struct system_call *made)
{
	AUTO_OUTPUT struct output value = { 0 };
	const u64 *values = made->arguments;
	const char *path = made->path;
	const char *separator = "";

	for (u32 i = 0; !signature->known && i < MAX_SYSCALL_ARGUMENTS; i++)
		output_printf(out, "%s%#llx", i ? ", " : "", values[i]);
	for (u32 i = 0; i < signature->count; i++) {
		const struct syscall_argument *argument = &signature->arguments[i];

		value.length = 0;
		if (path && text_equal(argument->name, "filename"))
			output_printf(&value, "\"%s\"", path);
		else if (!print_value(&value, call, argument, values[i]))
			continue;
		if (made->files[i])
			output_printf(&value, "<%s>", made->files[i]);
		output_printf(out, "%s%s: %s", separator, argument->name, output_string(&value));
		separator = ", ";
	}
}

void syscall_print_result(struct output *out, const char *call, s64 result)
{
	if (result <= -FIRST_RESTART && result >= -LAST_RESTART)
		output_text(out, "? (interrupted by a signal)");
	else if (syscall_failed(result) && strerrorname_np((int)-result))
		output_printf(out, "-1 %s (%s)", strerrorname_np((int)-result),
			      strerrordesc_np((int)-result));
	else if (text_starts(call, "mmap") || text_equal(call, "mremap") ||
		 text_equal(call, "brk") || text_equal(call, "shmat"))
		output_printf(out, "%#llx", result);
	else
		output_printf(out, "%lld", result);
}
