#include "render/branch_text.h"

/* As perf has it: from the start of the kernel's mapping, and for JIT code not relative at all. */
static u64 offset_of(const struct site *site, u64 address)
{
	return !site ? address :
		       site->address -
			       (site->binary->kind == BINARY_KERNEL ? site->binary->start : 0);
}

static void print_end(struct output *out, const struct scene *scene, u64 address,
		      enum branch_form form, bool with_binary)
{
	const struct site *site =
		form || with_binary ?
			scene_resolve(scene, scene_cpumode_of(scene, address), address) :
			NULL;

	if (form != BRANCHES_BY_SYMBOL)
		output_printf(out, "0x%llx", form ? offset_of(site, address) : address);
	else if (site && site->symbol)
		output_printf(out, "%s+0x%llx", site->symbol->name, site->offset);
	else
		output_text(out, "[unknown]");
	if (with_binary)
		output_printf(out, "(%s)", site ? site->binary->label : "[unknown]");
	output_char(out, '/');
}

static const char *type_name(u64 flags)
{
	static const char *const names[] = { "",	 "COND", "UNCOND",  "IND",    "CALL",
					     "IND_CALL", "RET",	 "SYSCALL", "SYSRET", "COND_CALL",
					     "COND_RET", "ERET", "IRQ",	    "SERROR", "NO_TX" };
	static const char *const newer[16] = { "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
					       "ARCH_2",     "ARCH_3",	   "ARCH_4",	 "ARCH_5" };

	return BRANCH_TYPE(flags) < ARRAY_SIZE(names) ? names[BRANCH_TYPE(flags)] :
	       newer[flags >> 26 & 0xf]		      ?:
							"";
}

void branches_print(struct output *out, const struct sample *sample, const struct scene *scene,
		    enum branch_form form, bool with_binaries)
{
	for (u64 i = 0; i < sample->extra.branch_count; i++) {
		const struct branch *branch = &sample->extra.branches[i];
		u64 flags = branch->flags;

		output_text(out, form == BRANCHES_BY_SYMBOL ? "" : " ");
		print_end(out, scene, branch->from, form, with_binaries);
		print_end(out, scene, branch->to, form, with_binaries);
		output_printf(out, "%c/%c/%c/%u/%s ",
			      flags & BRANCH_PREDICTED	  ? 'P' :
			      flags & BRANCH_MISPREDICTED ? 'M' :
							    '-',
			      flags & BRANCH_IN_TRANSACTION ? 'X' : '-',
			      flags & BRANCH_ABORT ? 'A' : '-', BRANCH_CYCLES(flags),
			      type_name(flags));
	}
}
