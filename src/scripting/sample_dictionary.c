#include "scripting/sample_dictionary.h"

#include "perfdata/data_source.h"
#include "render/hwtrace_text.h"
#include "render/record_text.h"

#include <elf.h>

/* Each part says "not available". */

struct object *sample_call_chain(struct dictionary_maker *maker, const struct sample *sample,
				 const struct scene *scene)
{
	static const int bindings[] = { [BINDING_WEAK] = STB_WEAK,
					[BINDING_LOCAL] = STB_LOCAL,
					[BINDING_GLOBAL] = STB_GLOBAL };
	const struct python *python = maker->python;
	struct object *chain = BUILD(python, "[]");

	stream_stack(maker->stream, sample, scene, false, &maker->frames);
	vector_foreach(frame, &maker->frames) {
		struct object *entry = BUILD(python, "{s:K}", "ip", frame->address);
		const struct symbol *symbol = frame->site ? frame->site->symbol : NULL;

		if (frame->function) {
			python_set(python, entry, "sym",
				   BUILD(python, "{s:K,s:K,s:i,s:N}", "start",
					 symbol ? symbol->start : 0, "end",
					 symbol ? symbol->end : 0, "binding",
					 symbol ? bindings[symbol->binding] : STB_LOCAL, "name",
					 python_text(python, frame->function)));
			python_set(python, entry, "sym_off",
				   BUILD(python, "K", symbol ? frame->site->offset : 0));
		}
		if (frame->site)
			python_set(python, entry, "dso",
				   python_text(python, frame->site->binary->label));
		python_append(python, chain, entry);
	}
	return chain;
}

static void add_place(const struct python *python, struct object *into, const char *const keys[6],
		      const struct scene *scene, u8 cpumode, u64 address)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	const struct site *site = scene_resolve(scene, cpumode, address);

	if (!site)
		return;
	const struct binary *binary = site->binary;
	python_set(python, into, keys[0], python_text(python, binary->label));
	python_set(python, into, keys[1], python_text(python, build_id_text(&binary->id).text));
	python_set(python, into, keys[2],
		   BUILD(python, "K", mapping ? mapping->start : binary->start));
	python_set(python, into, keys[3],
		   BUILD(python, "K", mapping ? mapping->end : binary->start + binary->size));
	if (!site->symbol)
		return;
	python_set(python, into, keys[4], python_text(python, site->symbol->name));
	python_set(python, into, keys[5], BUILD(python, "K", site->offset));
}

static void add_counts(const struct python *python, struct object *into,
		       const struct sample *sample)
{
	u64 format = sample->event->attr.read_format;
	struct object *values = BUILD(python, "[]");

	if (sample_has(sample, PERF_SAMPLE_READ)) {
		struct count_reader reader = count_reader_over(sample->extra.counts, format);

		if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			python_set(python, into, "time_enabled",
				   BUILD(python, "K", reader.count.enabled));
		if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			python_set(python, into, "time_running",
				   BUILD(python, "K", reader.count.running));
		while (count_reader_next(&reader))
			python_append(python, values,
				      BUILD(python, "(KKK)", reader.count.id, reader.count.value,
					    reader.count.lost));
	} else {
		python_append(python, values, BUILD(python, "(iii)", 0, 0, 0));
	}
	python_set(python, into, "values", values);
}

static struct object *inner_dictionary(const struct python *python, const struct sample *sample,
				       const struct scene *scene)
{
	static const char *const keys[] = { "addr_dso",		  "addr_dso_bid",
					    "addr_dso_map_start", "addr_dso_map_end",
					    "addr_symbol",	  "addr_symoff" };
	const struct sample_extras *extra = &sample->extra;
	u64 source = sample_has(sample, PERF_SAMPLE_DATA_SRC) ? extra->data_source : NO_DATA_SOURCE;
	AUTO_OUTPUT struct output decoded = { 0 }, letters = { 0 }, shown = { 0 };

	data_source_print(&decoded, source);
	struct object *inner = BUILD(
		python, "{s:K,s:K,s:i,s:i,s:I,s:K,s:K,s:K,s:K,s:K,s:K,s:K,s:K,s:s,s:i}", "id",
		sample->id, "stream_id", sample->stream_id, "pid", sample->pid, "tid", sample->tid,
		"cpu", (u32)sample->cpu, "ip", sample->ip, "time", sample->time, "period",
		sample->period, "phys_addr",
		sample_has(sample, PERF_SAMPLE_PHYS_ADDR) ? extra->physical_address : 0, "addr",
		sample->address, "weight",
		sample_has(sample, PERF_SAMPLE_WEIGHT_TYPE) ? extra->weight : 0, "transaction",
		sample_has(sample, PERF_SAMPLE_TRANSACTION) ? extra->transaction : 0, "datasrc",
		source, "datasrc_decode", output_string(&decoded), "cpumode", sample->cpumode);
	add_counts(python, inner, sample);
	if (sample_has(sample, PERF_SAMPLE_ADDR) && attr_names_address(&sample->event->attr)) {
		python_set(python, inner, "addr_correlates_sym", python->PyBool_FromLong(1));
		add_place(python, inner, keys, scene, cpumode_of_address(sample->address),
			  sample->address);
	}
	if (sample_moves(sample)) {
		moves_print_letters(&letters, sample_moves(sample));
		moves_print(&shown, sample_moves(sample));
		python_set(python, inner, "flags", python_text(python, output_string(&letters)));
		python_set(python, inner, "flags_disp", python_text(python, output_string(&shown)));
	}
	return inner;
}

static struct object *end_name(const struct python *python, const struct scene *scene, u64 address,
			       bool by_symbol)
{
	const struct site *site = scene_resolve(scene, scene_cpumode_of(scene, address), address);
	AUTO_FREE char *name = by_symbol && site && site->symbol ?
				       format_text("%s+0x%llx", site->symbol->name, site->offset) :
				       NULL;

	return python_text(python, name ?: site && !by_symbol ? site->binary->label : "[unknown]");
}

static void add_branches(const struct python *python, struct object *into,
			 const struct sample *sample, const struct scene *scene)
{
	struct object *plain = BUILD(python, "[]"), *named = BUILD(python, "[]");
	u64 count = sample_has(sample, PERF_SAMPLE_BRANCH_STACK) ? sample->extra.branch_count : 0;

	for (u64 i = 0; i < count; i++) {
		struct branch it = sample->extra.branches[i];

		python_append(python, plain,
			      BUILD(python, "{s:K,s:K,s:N,s:N,s:N,s:N,s:I,s:N,s:N}", "from",
				    it.from, "to", it.to, "mispred",
				    python->PyBool_FromLong(!!(it.flags & BRANCH_MISPREDICTED)),
				    "predicted",
				    python->PyBool_FromLong(!!(it.flags & BRANCH_PREDICTED)),
				    "in_tx",
				    python->PyBool_FromLong(!!(it.flags & BRANCH_IN_TRANSACTION)),
				    "abort", python->PyBool_FromLong(!!(it.flags & BRANCH_ABORT)),
				    "cycles", BRANCH_CYCLES(it.flags), "from_dsoname",
				    end_name(python, scene, it.from, false), "to_dsoname",
				    end_name(python, scene, it.to, false)));
		python_append(python, named,
			      BUILD(python, "{s:N,s:N,s:s,s:s,s:s}", "from",
				    end_name(python, scene, it.from, true), "to",
				    end_name(python, scene, it.to, true), "pred",
				    it.flags & BRANCH_PREDICTED	   ? "P" :
				    it.flags & BRANCH_MISPREDICTED ? "M" :
								     "-",
				    "in_tx", it.flags & BRANCH_IN_TRANSACTION ? "X" : "-", "abort",
				    it.flags & BRANCH_ABORT ? "A" : "-"));
	}
	python_set(python, into, "brstack", plain);
	python_set(python, into, "brstacksym", named);
}

static struct object *registers_text(const struct dictionary_maker *maker,
				     const struct sample_registers *registers, bool present)
{
	AUTO_OUTPUT struct output text = { 0 };

	if (present)
		registers_print(&text, maker->stream->recording->header, registers);
	return python_text(maker->python, output_string(&text));
}

struct object *sample_dictionary(struct dictionary_maker *maker, const struct sample *sample,
				 const struct scene *scene, struct object *chain)
{
	static const char *const keys[] = { "dso",	   "dso_bid", "dso_map_start",
					    "dso_map_end", "symbol",  "symoff" };
	const struct python *python = maker->python;
	struct cursor raw =
		sample_has(sample, PERF_SAMPLE_RAW) ? sample->extra.raw : (struct cursor){ 0 };
	struct object *outer =
		BUILD(python, "{s:N,s:N,s:N,s:N,s:N,s:O,s:N,s:N}", "ev_name",
		      python_text(python, sample->event->name), "attr",
		      python->PyBytes_FromStringAndSize(&sample->event->attr, PERF_ATTR_SIZE_VER7),
		      "sample", inner_dictionary(python, sample, scene), "raw_buf",
		      python->PyBytes_FromStringAndSize(raw.at, (ssize_t)raw.left), "comm",
		      python_text(python, scene->comm), "callchain", chain, "iregs",
		      registers_text(maker, &sample->extra.interrupt_registers,
				     sample_has(sample, PERF_SAMPLE_REGS_INTR)),
		      "uregs",
		      registers_text(maker, &sample->extra.user_registers,
				     sample_has(sample, PERF_SAMPLE_REGS_USER)));

	add_place(python, outer, keys, scene, sample->cpumode, sample->ip);
	add_branches(python, outer, sample, scene);
	return outer;
}

struct object *sample_fields(const struct python *python, const struct tracepoint *tracepoint,
			     struct cursor raw)
{
	struct object *values = BUILD(python, "[]");

	vector_foreach(field, &tracepoint->fields) {
		struct cursor bytes = tracepoint_field_bytes(field, raw);
		const char *start = bytes.left ? (const char *)bytes.at : "";

		python_append(python, values,
			      field->is_text ?
				      python->PyUnicode_DecodeUTF8(start, (ssize_t)bytes.left,
								   "backslashreplace") :
			      field->is_array ? python->PyByteArray_FromStringAndSize(
							start, (ssize_t)bytes.left) :
						BUILD(python, field->is_signed ? "L" : "K",
						      tracepoint_field_number(field, raw)));
	}
	return values;
}
