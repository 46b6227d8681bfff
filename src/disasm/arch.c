#include "disasm/arch.h"

#include "base/text.h"

const struct arch *arch_find(const char *name, bool narrow)
{
	if (strstr(name, "86"))
		return narrow ? &arch_i386 : &arch_x86_64;
	return !narrow && (text_equal(name, "aarch64") || text_equal(name, "arm64")) ? &arch_arm64 :
										       NULL;
}

const struct arch *arch_of_machine(u16 elf_machine)
{
	static const struct arch *const all[] = { &arch_x86_64, &arch_i386, &arch_arm64 };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i]->elf_machine == elf_machine)
			return all[i];
	return NULL;
}
