/* Java, and whatever else runs on HotSpot. All that changes is on the stack, so it needs no probe.
 */
#include "disasm/instruction.h"
#include "runtimes/hotspot_frames.h"

#define MOST_SITES 500000

#define DENIED(cause)                                                                           \
	"have no Java frames, since sear may not read the JVM's memory. " cause " Or else run " \
	"java with -XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` while it lives."

static const char *const remarks[] = {
	[JVM_FILTERED] = DENIED("A seccomp filter or a security module refuses that. In a "
				"container, add --cap-add SYS_PTRACE."),
	[JVM_KEPT_BY_YAMA] = DENIED("kernel.yama.ptrace_scope forbids that for this process. Set "
				    "it to 0 with sysctl."),
	[JVM_DENIED_TO_USER] = DENIED("The JVM is another user's, or undumpable. Run as root."),
	[JVM_DENIED_TO_ROOT] = DENIED("Even root needs CAP_SYS_PTRACE for this JVM. In a "
				      "container, add --cap-add SYS_PTRACE."),
	[JVM_ENDED] = "lack Java frames, since the JVM had ended before its code could be read. "
		      "Record a longer run.",
	[JVM_DAMAGED] =
		"lack Java frames, since the JVM's structures were not as sear expects. Run "
		"java with -XX:+PreserveFramePointer, and record with "
		"--no-language-frames.",
	[JVM_FREED] = "lack Java frames, since the JVM may have freed their code or classes before "
		      "sear could read them. A lower -F lets sear read sooner, and a larger "
		      "-XX:ReservedCodeCacheSize makes the JVM free less.",
	[JVM_NO_DECODER] =
		"lack Java frames, since Zydis cannot be loaded, which tells where those "
		"frames end. Install libzydis.",
	[JVM_BETWEEN_FRAMES] = "are cut where the JVM was replacing frames, as it does for an "
			       "exception or to deoptimize. No option changes that.",
	[JVM_FRAMES_IN_HEAP] = "are cut in a virtual thread, whose older frames were in the Java "
			       "heap. No option changes that.",
};

static const char without_symbols[] =
	"lack Java frames, since libjvm.so has no symbol table, which sear needs to tell that new "
	"code has not been replaced. Use a JDK that is not stripped of it.";

static const char without_times[] =
	"lack Java frames, since sear cannot compare their times with its own clock, which it "
	"needs to tell that code has not been replaced. Run sear outside any time namespace.";

static const char between_points[] =
	"were in compiled Java code, where a small inlined method may count as its caller and the "
	"line may be unknown. To have both, run java with -XX:+UnlockDiagnosticVMOptions "
	"-XX:+DebugNonSafepoints.";

static const char in_unknown_loop[] =
	"were in a loop that may belong to an inlined Java method, which the JVM does not record "
	"under the serial and parallel collectors. To name it, run java with "
	"-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.";

/* What a frame's callee has kept of the interpreter's registers. */
struct kept_registers {
	u64 stack_pointer, known, rbx, r13;
};

struct hotspot {
	struct jvm jvm;
	bool clock_is_shifted;
	size_t known; /* blobs and methods, before the sample */
	/* Of the sample at hand. */
	bool has_begun, can_read;
	VECTOR(struct kept_registers) kept;
};

static void *attach(struct runtime_process *process)
{
	struct hotspot *hotspot = NEW(struct hotspot);

	hotspot->jvm = (struct jvm){ process, process->layout };
	hotspot->clock_is_shifted = host_clocks_are_shifted(&process->binary->settings->host);
	jvm_look(&hotspot->jvm);
	return hotspot;
}

static void detach(void *state)
{
	struct hotspot *hotspot = state;

	jvm_free(&hotspot->jvm);
	vector_free(&hotspot->kept);
	free(hotspot);
}

static bool begin(struct hotspot *hotspot, const struct sample *sample)
{
	if (!hotspot->has_begun) {
		hotspot->has_begun = true;
		hotspot->kept.count = 0;
		hotspot->jvm.trouble = JVM_FINE;
		hotspot->can_read =
			jvm_turn_to(&hotspot->jvm, hotspot->clock_is_shifted ? 0 : sample->time);
	}
	return hotspot->can_read;
}

static enum guidance step(void *state, const struct runtime_sample *sample,
			  struct guided_step *guided)
{
	struct hotspot *hotspot = state;
	const struct frame_state *frame = guided->state;

	if (frame->arch != &arch_x86_64 || !binary_is_generated(guided->mapping->binary) ||
	    !begin(hotspot, sample->sample) || !jvm_start(&hotspot->jvm) ||
	    !jvm_has_code_at(&hotspot->jvm, frame->values[JVM_RIP]))
		return GUIDANCE_NONE;
	if (frame->known & BIT(JVM_R13))
		vector_add(&hotspot->kept,
			   (struct kept_registers){ frame->values[JVM_RSP], frame->known,
						    frame->values[JVM_RBX],
						    frame->values[JVM_R13] });
	return jvm_step(&hotspot->jvm, guided);
}

static struct frame_state state_of(const struct hotspot *hotspot, const struct unwound *stack,
				   size_t index)
{
	const struct frame_place *place = &stack->places.items[index];
	struct frame_state state = { .arch = &arch_x86_64, .interrupted = place->interrupted };

	state.values[JVM_RIP] = stack->addresses.items[index] + !place->interrupted;
	state.values[JVM_RSP] = place->stack_pointer;
	state.values[JVM_RBP] = place->frame_pointer;
	state.known = BIT(JVM_RIP) | BIT(JVM_RSP) | (place->frame_pointer ? BIT(JVM_RBP) : 0);
	vector_foreach(kept, &hotspot->kept) {
		if (kept->stack_pointer != place->stack_pointer)
			continue;
		state.values[JVM_RBX] = kept->rbx;
		state.values[JVM_R13] = kept->r13;
		state.known |= kept->known & (BIT(JVM_RBX) | BIT(JVM_R13));
		break;
	}
	return state;
}

static u64 own_frame(const struct jvm *jvm, const char *name)
{
	return language_function_add(jvm->process->functions, name, "[HotSpot]", 0);
}

static bool add_compiled(struct jvm *jvm, struct jvm_site *site, size_t index, struct weave *weave)
{
	if (!site->calls.count)
		site->calls = jvm_calls_at(jvm, site->blob, site->address, site->is_return_address);
	if (site->calls.unknown_loop)
		weave_add(weave, index, own_frame(jvm, site->calls.unknown_loop));
	for (size_t i = 0; i < site->calls.count; i++)
		weave_add(weave, index,
			  jvm_method_frame(jvm, site->calls.items[i].method,
					   site->calls.items[i].line));
	return site->calls.count;
}

/* A stub is shown only while it runs itself. */
static void add_stub(struct jvm *jvm, struct jvm_site *site, size_t index, struct weave *weave)
{
	if (site->is_return_address)
		return;
	site->stub_name = site->stub_name ?: jvm_stub_name(jvm, site->blob, site->address);
	weave_add(weave, index, own_frame(jvm, site->stub_name));
}

/* False if the frame's methods are not known. */
static bool add_frames(struct jvm *jvm, struct jvm_site *site, const struct frame_state *state,
		       const struct stack_memory *memory, size_t index, struct weave *weave)
{
	const struct jvm_blob *blob = site->blob;

	/* After a method's own code come the jumps by which it calls interpreted methods. */
	if (blob->kind == BLOB_IS_COMPILED && site->address >= blob->stubs && site->exit.kind)
		return true;
	if (jvm_blob_is_method(blob))
		return add_compiled(jvm, site, index, weave);
	if (site->exit.kind == EXIT_INTERPRETED || site->exit.kind == EXIT_ENTERING) {
		struct jvm_call call = jvm_interpreted_call(jvm, site, state, memory);

		if (call.method)
			weave_add(weave, index, jvm_method_frame(jvm, call.method, call.line));
		return call.method;
	}
	/* Without a frame, the interpreter is on its way into or out of a call. */
	if (blob->kind != BLOB_IS_INTERPRETER || !site->exit.kind)
		add_stub(jvm, site, index, weave);
	return true;
}

/* Gives a remark if the innermost Java frame may lack inlined ones. */
static const char *weave_frames(struct hotspot *hotspot, const struct unwound *stack,
				struct weave *weave)
{
	struct stack_memory memory = unwound_memory(stack);
	struct jvm *jvm = &hotspot->jvm;
	const char *doubt = NULL;

	for (size_t i = 0; i < stack->addresses.count; i++) {
		if (!jvm_has_code_at(jvm, stack->addresses.items[i]))
			continue;

		struct frame_state state = state_of(hotspot, stack, i);
		struct jvm_site *site = jvm_site_of(jvm, &state, &memory);

		if (!site || !add_frames(jvm, site, &state, &memory, i, weave)) {
			weave_add(weave, i, own_frame(jvm, "[unknown Java code]"));
			weave_hide(weave, i);
			weave_cut(weave, i);
			break;
		}
		/* A stack needs something to show. */
		if (weave->frames.count || stack->addresses.count > 1)
			weave_hide(weave, i);
		if (site->calls.may_lack_some && !doubt)
			doubt = site->calls.unknown_loop ? in_unknown_loop : between_points;
	}
	return doubt;
}

static bool has_generated_code(const struct runtime_sample *sample, const struct unwound *stack)
{
	vector_foreach(address, &stack->addresses) {
		const struct mapping *mapping = space_find(sample->space, *address);

		if (mapping && binary_is_generated(mapping->binary))
			return true;
	}
	return false;
}

static const char *explain(const struct jvm *jvm)
{
	if (jvm->trouble == JVM_FREED && !jvm->time)
		return without_times;
	if (jvm->trouble == JVM_FREED && !jvm->file->symbols[LIST_OF_STUBS])
		return without_symbols;
	return remarks[jvm->trouble];
}

static void weave(void *state, const struct runtime_sample *sample, const struct unwound *stack,
		  struct weave *weave)
{
	struct hotspot *hotspot = state;
	struct jvm *jvm = &hotspot->jvm;
	const char *doubt =
		begin(hotspot, sample->sample) ? weave_frames(hotspot, stack, weave) : NULL;
	bool is_amiss =
		weave->is_cut || stack->end == UNWOUND_BY_RUNTIME ||
		((!hotspot->can_read || !jvm->has_started) && has_generated_code(sample, stack));

	if (is_amiss)
		weave_remark(weave, explain(jvm));
	weave_remark(weave, doubt);
	/* New code has no proof but the counts, and the sooner it is read, the less they have
	 * risen. */
	jvm->process->is_in_a_hurry = jvm->blobs.count + jvm->methods.count != hotspot->known ||
				      jvm->trouble == JVM_FREED ||
				      (hotspot->can_read && !jvm->has_started);
	hotspot->known = jvm->blobs.count + jvm->methods.count;
	hotspot->has_begun = false;
	if (jvm->arena.total > JVM_MOST_REMEMBERED || jvm->sites.count > MOST_SITES)
		jvm_forget_readings(jvm);
}

const struct runtime_module hotspot_module = {
	.library = "libjvm.so*",
	.attaches_early = true,
	.examine = jvm_examine,
	.attach = attach,
	.detach = detach,
	.step = step,
	.weave = weave,
};
