#include "rules/known_code.h"

#define MAX_PIECES 4
#define MAX_CODE_SIZE 80

enum role {
	ROLE_NONE, /* it only helps to recognise the others */
	ROLE_THREAD, /* the outermost frame of a thread */
	ROLE_FIBER, /* that of a fiber, which is returned to at its first byte */
	ROLE_CLONE, /* both threads run it, and the old one has no frame */
	ROLE_SWITCH, /* the stack is of one fiber, and some registers are still of another */
	ROLE_LOAD, /* Boost takes the registers off the new stack, whose frame has `size` bytes */
	ROLE_LEAVE, /* it has done so, and the return address is in r8 */
};

/* The code is in hexadecimal, with a dot for any digit. Spaces set the instructions apart. */
struct piece {
	enum role role;
	const char *code;
	u8 size;
};

struct sequence {
	u16 elf_machine;
	struct piece pieces[MAX_PIECES];
};

#define END_BRANCH "f30f1efa "
#define START_CONTEXT "4889dc 488b3c24 4885ff 7408 e8........ 4889c7 e8........ f4"
#define LOAD_CONTEXT "488b9a80000000 488b6a78 4c8b6248 4c8b6a50 4c8b7258 4c8b7a60 "
#define BOOST_FINISH "4831ff e8........ f4"
#define BOOST_LEAVE "4889f2 4889c7 41ffe0"

static const struct sequence sequences[] = {
	/* musl: _start and _dlstart, then __clone. */
	{ EM_X86_64, { { ROLE_THREAD, "4831ed 4889e7 488d35........ 4883e4f0 e8........" } } },
	{ EM_X86_64,
	  { { ROLE_NONE, "48890e 0f05" },
	    { ROLE_CLONE, "85c0 750f" },
	    { ROLE_THREAD, "31ed 5f 41ffd1 89c7 31c0 b03c 0f05 f4" },
	    { ROLE_CLONE, "c3" } } },
	{ EM_AARCH64,
	  { { ROLE_THREAD, "1d0080d2 1e0080d2 e0030091 .1.....0 21....91 1fec7c92 ......1." } } },
	{ EM_AARCH64,
	  { { ROLE_NONE, "881b80d2 010000d4" },
	    { ROLE_CLONE, "400000b4 c0035fd6" },
	    { ROLE_THREAD, "e103c1a8 20003fd6 a80b80d2 010000d4" } } },
	{ EM_AARCH64,
	  { { ROLE_NONE, "881b80d2 010000d4" },
	    { ROLE_CLONE, "400000b4 c0035fd6" },
	    { ROLE_THREAD, "1d0080d2 e103c1a8 20003fd6 a80b80d2 010000d4" } } },
	/* On arm64 its _start leaves no frame, so the function that calls main is the outermost. */
	{ EM_AARCH64,
	  { { ROLE_THREAD,
	      "fd7bbda9 fd030091 f55b02a9 5.cc218b f.0300aa ..220091 f35301a9 f.03012a "
	      "f.0302aa ......9. e2031.aa e1031.aa e0031.2a .0023fd6 ......9." } } },

	/* glibc: where the function that makecontext was given returns to. */
	{ EM_X86_64, { { ROLE_FIBER, END_BRANCH START_CONTEXT } } },
	{ EM_X86_64, { { ROLE_FIBER, START_CONTEXT } } },
	{ EM_386, { { ROLE_FIBER, "8d249c" }, { ROLE_NONE, "833c2400 74" } } },
	{ EM_AARCH64, { { ROLE_FIBER, "..2.03d5 e00313aa ....ffb5 ......1." } } },
	{ EM_AARCH64, { { ROLE_FIBER, "e00313aa ....ffb5 ......1." } } },

	/* glibc: the ends of setcontext and swapcontext, with and without shadow stacks. */
	{ EM_X86_64,
	  { { ROLE_NONE, "5a 483d01f0ffff 73.." },
	    { ROLE_SWITCH, "488b8ae0000000 d921 0fae92c0010000 488ba2a0000000" } } },
	{ EM_X86_64,
	  { { ROLE_NONE, "488ba2a0000000" },
	    { ROLE_SWITCH, LOAD_CONTEXT "64f704254800000002000000 .." } } },
	{ EM_X86_64, { { ROLE_NONE, "488ba2a0000000" }, { ROLE_SWITCH, LOAD_CONTEXT } } },
	{ EM_X86_64,
	  { { ROLE_SWITCH, "488b8aa8000000 51 488b7a68 488b7270 488b8a98000000 4c8b4228 4c8b4a30 "
			   "488b9288000000 31c0 c3" } } },

	/* Boost: the trampoline and the finish of make_fcontext. */
	{ EM_X86_64,
	  { { ROLE_NONE, "488948.. c3" },
	    { ROLE_FIBER, "55 ffe3" },
	    { ROLE_FIBER, BOOST_FINISH } } },
	{ EM_X86_64,
	  { { ROLE_NONE, "488948.. c3" },
	    { ROLE_FIBER, END_BRANCH "55 ffe3" },
	    { ROLE_FIBER, END_BRANCH BOOST_FINISH } } },
	{ EM_AARCH64,
	  { { ROLE_NONE, "61000010 014c00f9 c0035fd6" }, { ROLE_FIBER, "000080d2 ......9." } } },

	/* Boost: the second half of jump_fcontext. Later releases have a word more in the frame. */
	{ EM_X86_64,
	  { { ROLE_NONE, "4889fc" },
	    { ROLE_LOAD,
	      "4c8b442438 0fae1424 d96c2404 4c8b642408 4c8b6c2410 4c8b742418 4c8b7c2420 "
	      "488b5c2428 488b6c2430 488d642440",
	      0x40 },
	    { ROLE_LEAVE, BOOST_LEAVE } } },
	{ EM_X86_64,
	  { { ROLE_NONE, "4889fc" },
	    { ROLE_LOAD,
	      "4c8b442440 0fae1424 d96c2404 4c8b642410 4c8b6c2418 4c8b742420 4c8b7c2428 "
	      "488b5c2430 488b6c2438 488d642448",
	      0x48 },
	    { ROLE_LEAVE, BOOST_LEAVE } } },
};

static int digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static bool digit_fits(char digit, u8 value)
{
	return digit == '.' || digit_value(digit) == value;
}

/* Moves `at` past the piece, if the code has it there. */
static bool take_piece(struct cursor code, const char *text, size_t *at)
{
	while (*text) {
		if (*text == ' ') {
			text++;
			continue;
		}
		if (*at >= code.left || !digit_fits(text[0], code.at[*at] >> 4) ||
		    !digit_fits(text[1], code.at[*at] & 15))
			return false;
		text += 2;
		++*at;
	}
	return true;
}

/* With the sequence at `at`: its piece that has the byte at `wanted`, and where that starts. */
static const struct piece *piece_at(const struct sequence *sequence, struct cursor code, size_t at,
				    size_t wanted, size_t *start)
{
	const struct piece *found = NULL;

	for (size_t i = 0; i < MAX_PIECES && sequence->pieces[i].code; i++) {
		size_t before = at;

		if (!take_piece(code, sequence->pieces[i].code, &at))
			return NULL;
		if (before <= wanted && wanted < at && sequence->pieces[i].role) {
			found = &sequence->pieces[i];
			*start = before;
		}
	}
	return found;
}

static const struct piece *find_piece(const struct arch *arch, struct cursor code, size_t wanted,
				      size_t *start)
{
	size_t stride = arch->link_register ? sizeof(u32) : 1;

	for (size_t i = 0; i < ARRAY_SIZE(sequences); i++) {
		if (sequences[i].elf_machine != arch->elf_machine)
			continue;
		const char *text = sequences[i].pieces->code;
		int first = text[0] == '.' || text[1] == '.' ?
				    -1 :
				    digit_value(text[0]) << 4 | digit_value(text[1]);

		for (size_t at = 0; at <= wanted && at < code.left; at += stride) {
			const struct piece *piece =
				first < 0 || first == code.at[at] ?
					piece_at(&sequences[i], code, at, wanted, start) :
					NULL;

			if (piece)
				return piece;
		}
	}
	return NULL;
}

/* The code around an address, within its section. `at` is the address's place in it. */
static struct cursor code_around(const struct image *image, u64 address, size_t *at)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size)
			continue;
		*at = MIN(address - header.sh_addr, MAX_CODE_SIZE + address % sizeof(u32));
		return image_bytes_at(image, address - *at, *at + MAX_CODE_SIZE);
	}
	return (struct cursor){ 0 };
}

/* The caller's registers are the last words of a frame, in this order from the top. */
static void draft_frame(const struct arch *arch, u8 size, const u8 *saved, size_t count,
			struct draft *draft)
{
	draft->rule.kind = RULE_STEP;
	draft->rule.return_register = arch->link_register ?: arch->program_counter;
	draft->rule.cfa = (struct unwind_formula){ .base = arch->stack_pointer, .offset = size };
	for (size_t i = 0; i < count; i++)
		draft->room[draft->rule.count++] =
			(struct unwind_formula){ .base = BASE_CFA,
						 .offset = -(s64)(i + 1) * arch->word_size,
						 .target = saved[i] };
}

static void draft_piece(const struct arch *arch, const struct piece *piece, struct draft *draft)
{
	static const u8 boost_saved[] = { 16, 6, 3, 15, 14, 13, 12 };
	bool pushes = !arch->link_register;

	if (piece->role == ROLE_THREAD || piece->role == ROLE_FIBER) {
		draft->rule.kind = RULE_OUTERMOST;
		draft->rule.migrates = piece->role == ROLE_FIBER;
	} else if (piece->role == ROLE_CLONE) {
		draft_frame(arch, pushes * arch->word_size, &arch->program_counter, pushes, draft);
		draft->rule.clones = true;
	} else if (piece->role == ROLE_LOAD) {
		draft_frame(arch, piece->size, boost_saved, ARRAY_SIZE(boost_saved), draft);
	} else if (piece->role == ROLE_LEAVE) {
		draft_frame(arch, 0, NULL, 0, draft);
		draft->room[draft->rule.count++] = (struct unwind_formula){
			.base = 8, .target = arch->program_counter, .is_value = true
		};
	}
}

bool known_code_draft(const struct image *image, const struct arch *arch, u64 address,
		      bool is_return_address, struct draft *draft)
{
	size_t at = 0, start = 0;
	struct cursor code = code_around(image, address, &at);
	const struct piece *piece =
		is_return_address ? find_piece(arch, code, at + 1, &start) : NULL;

	if (piece && piece->role == ROLE_FIBER && start == at + 1)
		draft->rule.uncalled = true;
	else
		piece = find_piece(arch, code, at, &start);
	if (piece)
		draft_piece(arch, piece, draft);
	return piece;
}
