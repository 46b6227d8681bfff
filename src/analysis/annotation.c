#include "analysis/annotation.h"

#include "analysis/source_annotation.h"
#include "base/text.h"
#include "disasm/arch.h"
#include "profile/sites.h"
#include "replay/remedies.h"

#include <sys/stat.h>

/* Lines without code of their own are shown if no more than this many are passed over. */
#define MOST_SKIPPED 5

struct weaver {
	struct annotation *annotation;
	const struct annotation_options *options;
	time_t recorded;
	const char *function;
	const struct source_file *file;
	u32 number;
	struct pair_map furthest; /* by file and function: the highest line so far */
	struct pair_map noted;
};

static void note_file(struct weaver *weaver, const struct source_file *file, u32 number)
{
	char *doubt = file && !pair_map_get(&weaver->noted, KEY(file), 0).number ?
			      source_file_doubt(file, number, weaver->recorded) :
			      NULL;

	if (!doubt)
		return;
	vector_add(&weaver->annotation->notes, doubt);
	pair_map_set(&weaver->noted, KEY(file), 0, 1);
}

static void add_text(struct annotation *annotation, enum line_kind kind, const char *text,
		     const char *file, u32 number)
{
	vector_add(&annotation->lines,
		   (struct annotation_line){ kind, arena_text(&annotation->arena, text), file,
					     number, .target_line = NO_LINE });
}

static u32 first_to_show(struct weaver *weaver, const struct source_file *file, u32 number)
{
	u64 furthest = pair_map_get(&weaver->furthest, KEY(file), KEY(weaver->function)).number;

	pair_map_set(&weaver->furthest, KEY(file), KEY(weaver->function), MAX(furthest, number));
	if (furthest)
		return number > furthest && number - furthest <= MOST_SKIPPED + 1 ?
			       (u32)furthest + 1 :
			       number;

	/* A function's first instruction is on its opening brace, which says little alone. */
	AUTO_FREE char *text = source_file_line(file, number);
	return number - (text && *text == '{' && number > 1);
}

static void add_source(struct weaver *weaver, const struct site *site)
{
	struct annotation *annotation = weaver->annotation;
	const struct source_frame *source = site->sources;
	const char *function = site->inline_count ? source->function : annotation->symbol->name;

	if (function != weaver->function)
		add_text(annotation, LINE_FUNCTION, function, NULL, 0);
	weaver->function = function;
	if (!source->file || !source->line)
		return;

	const struct source_file *file =
		source_files_get(weaver->options->sources, source->directory, source->file);
	if (file == weaver->file && source->line == weaver->number)
		return;
	weaver->file = file;
	weaver->number = source->line;
	note_file(weaver, file, source->line);
	for (u32 number = first_to_show(weaver, file, source->line); number <= source->line;
	     number++) {
		AUTO_FREE char *text = source_file_line(file, number);

		if (!text && number == source->line)
			text = format_text("%s:%u", text_basename(source->file), number);
		if (text && *text)
			add_text(annotation, LINE_SOURCE, text, source->file, number);
	}
}

static const struct symbol *referred_symbol(const struct annotation *annotation,
					    const struct instruction *instruction)
{
	const struct symbol *own = annotation->symbol;
	u64 address = instruction->has_target ? instruction->target : instruction->data;
	bool placed =
		annotation->binary->kind != BINARY_JIT_DUMP &&
		(annotation->binary->kind != BINARY_MODULE || annotation->binary->symbol_path);

	if (!address && !instruction->has_target)
		return NULL;
	if (address - own->start < own->end - own->start)
		return own;
	/* Code that the loader or a compiler has yet to place refers to nothing that we could name.
	 */
	if (!placed)
		return NULL;
	return instruction->has_target ? binary_function_at(annotation->binary, address) :
					 symbols_find(&annotation->binary->symbols, address);
}

static void add_instruction(struct weaver *weaver, const struct instruction *instruction,
			    const struct instruction_text *text)
{
	struct annotation *annotation = weaver->annotation;
	struct site site =
		binary_locate(annotation->binary, instruction->address, WANT_LINES | WANT_INLINES);

	if (site.sources && weaver->options->sources)
		add_source(weaver, &site);
	vector_add(&annotation->instructions, (u32)annotation->lines.count);
	add_text(annotation, LINE_INSTRUCTION, text->mnemonic,
		 site.sources ? site.sources->file : NULL, site.sources ? site.sources->line : 0);

	struct annotation_line *line = vector_last(&annotation->lines);
	line->instruction = *instruction;
	line->operands = arena_text(&annotation->arena, text->operands);
	line->data_start = text->data_start;
	line->data_end = text->data_end;
	line->referred = referred_symbol(annotation, instruction);
}

static void link_jumps(struct annotation *annotation, const struct header *header)
{
	const char *cpu = header_text(header, FEATURE_CPUID) ?: "";
	bool only_comparisons =
		text_starts(cpu, "AuthenticAMD") || text_starts(cpu, "HygonGenuine");
	const struct instruction *before = NULL;

	vector_foreach(index, &annotation->instructions) {
		struct annotation_line *line = &annotation->lines.items[*index];
		const struct instruction *it = &line->instruction;

		if (it->has_target && it->flow != FLOW_CALL)
			line->target_line = annotation_line_at(annotation, it->target);
		if (line->target_line != NO_LINE)
			annotation->lines.items[line->target_line].jumps_here++;
		if (before && !before->flow && before->fusion && it->flow == FLOW_BRANCH &&
		    it->fusion)
			line->fused =
				only_comparisons ? before->compares : before->fusion >= it->fusion;
		before = it;
	}
}

static struct error *disassemble(struct annotation *annotation, const struct header *header,
				 const struct annotation_options *options)
{
	const struct arch *arch = arch_find(header_text(header, FEATURE_ARCH) ?: "", false);
	struct weaver weaver = { annotation, options, header->pipe ? 0 : header->modified };
	struct disassembler *disassembler;

	TRY(code_read(&annotation->code, annotation->binary, annotation->symbol,
		      arch ? arch->elf_machine : 0));
	TRY(disassembler_new(annotation->code.elf_machine, options->intel_syntax, &disassembler));

	size_t size = annotation->code.bytes.length;
	for (struct cursor code = cursor_over(annotation->code.bytes.data, size, false);
	     code.left;) {
		struct instruction instruction;
		struct instruction_text text;

		disassembler_next(disassembler, &code, annotation->symbol->start + size - code.left,
				  &instruction, &text);
		add_instruction(&weaver, &instruction, &text);
	}
	if (options->sources && !weaver.file && !annotation->symbol->stub)
		vector_add(&annotation->notes,
			   format_text("%s has no line numbers, so there is no source. %s.",
				       annotation->binary->label,
				       remedy_for_lines(annotation->binary)));
	disassembler_free(disassembler);
	pair_map_free(&weaver.furthest);
	pair_map_free(&weaver.noted);
	link_jumps(annotation, header);
	return NULL;
}

struct error *annotation_make(struct annotation *annotation, const struct header *header,
			      struct binary *binary, const struct symbol *symbol,
			      const struct annotation_options *options)
{
	*annotation = (struct annotation){ .binary = binary, .symbol = symbol };
	binary->pins++;

	struct error *error =
		(binary->kind == BINARY_SOURCE ? source_annotation_make :
						 disassemble)(annotation, header, options);
	return error ? error_prefix(error, "cannot annotate %s", symbol->name) : NULL;
}

/* Whether a pprof file's addresses have the lines that the binary gives them: all those of one
 * function, and nearly all others, some of which a runtime describes in its own way. */
static bool has_same_lines(const struct profile *profile, struct binary *binary,
			   const struct location *function)
{
	size_t count = 0, differing = 0;

	vector_foreach(frame, &profile->frames) {
		const struct location *location = frame->location;

		if (!location || location->dso != function->dso || frame->nesting)
			continue;

		const struct site *site = binary_site(binary, location->address);
		binary_resolve(binary, WANT_LINES);

		u32 line = frame->source ? frame->source->line : 0;
		bool differs = line != (site->sources ? site->sources->line : 0);
		if (location->symbol == function->symbol && (differs || !line))
			return false;
		count++;
		differing += differs;
	}
	return differing * 10 <= count;
}

struct error *annotation_find(const struct profile *profile, const struct catalog *catalog,
			      const struct location *location, const struct site **site)
{
	const struct binary *binary = catalog_find(catalog, location->dso->serial);

	*site = location_site(catalog, location);
	if (*site && (location->symbol->end || location->dso->id.size ||
		      has_same_lines(profile, (*site)->binary, location)))
		return NULL;
	if (*site)
		return error_new("cannot annotate %s: the profile has no build id for %s, and that "
				 "file's lines do not show that it is the same build. Put the "
				 "profiled build there, with its debug information.",
				 location->symbol->name, location->dso->label);

	AUTO_FREE char *remedy = binary && binary->trouble ?
					 remedy_for_names(binary, location->dso->runtime) :
					 copy_text("Another name is at its address. If the file "
						   "has been rebuilt, put the profiled build back");
	return error_new("cannot annotate %s: it was not found in %s. %s.", location->symbol->name,
			 location->dso->label, remedy);
}

struct error *annotation_make_at(struct annotation *annotation, const struct profile *profile,
				 const struct catalog *catalog, const struct location *location,
				 const struct annotation_options *options)
{
	const struct site *site;

	*annotation = (struct annotation){ 0 };
	TRY(annotation_find(profile, catalog, location, &site));
	return annotation_make(annotation, &profile->header, site->binary, site_function(site),
			       options);
}

void annotation_free(struct annotation *annotation)
{
	if (annotation->binary)
		annotation->binary->pins--;
	code_free(&annotation->code);
	vector_free(&annotation->lines);
	vector_free(&annotation->instructions);
	text_vector_free(&annotation->notes);
	free(annotation->weights);
	arena_free(&annotation->arena);
	*annotation = (struct annotation){ 0 };
}

u32 annotation_line_at(const struct annotation *annotation, u64 address)
{
	size_t count = vector_partition_point(&annotation->instructions, index,
					      annotation->lines.items[*index].instruction.address <=
						      address);

	if (annotation_is_of_source(annotation))
		return count && annotation->lines.items[count - 1].instruction.address == address ?
			       (u32)count - 1 :
			       NO_LINE;
	if (!count || address - annotation->symbol->start >= annotation->code.bytes.length)
		return NO_LINE;
	return annotation->instructions.items[count - 1];
}

static u32 line_of_frame(const struct annotation *annotation, const struct frame *frame)
{
	const struct site *site = location_site_in(annotation->binary, frame->location);

	return site && site_function(site) == annotation->symbol ?
		       annotation_line_at(annotation, site_function(site)->start + site->offset) :
		       NO_LINE;
}

static void add_sums(struct block_sums *sums, struct block_sums part)
{
	*sums = (struct block_sums){ sums->count + part.count,
				     sums->instructions + part.instructions,
				     sums->cycles + part.cycles };
}

static void weigh_blocks(struct annotation *annotation, const struct selection *selection)
{
	struct annotation_line *lines = annotation->lines.items;

	annotation->blocks = (struct block_sums){ 0 };
	annotation->covered = 0;
	vector_foreach(line, &annotation->lines)
		line->within = line->ending = annotation->blocks;
	vector_foreach(block, &selection->profile->blocks) {
		u32 first = line_of_frame(annotation, block->context->other),
		    last = line_of_frame(annotation,
					 &selection->profile->frames.items[block->self]);
		struct block_sums sums = { block->samples, 0, block->period };

		if (last == NO_LINE || first > last || !block->period ||
		    !context_passes(block->context, selection->zoom) ||
		    block->context->event - selection->events.first >= selection->events.count)
			continue;
		for (u32 i = first; i <= last; i++)
			sums.instructions += lines[i].kind == LINE_INSTRUCTION ? block->samples : 0;
		for (u32 i = first; i <= last; i++) {
			annotation->covered +=
				lines[i].kind == LINE_INSTRUCTION && !lines[i].within.count;
			add_sums(&lines[i].within, sums);
		}
		add_sums(&lines[last].ending, sums);
		add_sums(&annotation->blocks, sums);
	}
}

void annotation_weigh(struct annotation *annotation, const struct selection *selection,
		      const u32_vector *tallies)
{
	u32 count = selection->events.count;

	free(annotation->weights);
	annotation->events = selection->events;
	annotation->own = annotation->weights =
		NEW_ARRAY(struct weight, (annotation->instructions.count + 2) * count);
	annotation->totals =
		memcpy(annotation->own + count, selection->totals, count * sizeof(struct weight));
	for (size_t i = 0; i < annotation->instructions.count; i++)
		annotation->lines.items[annotation->instructions.items[i]].weights =
			annotation->weights + (i + 2) * count;
	weigh_blocks(annotation, selection);
	vector_foreach(index, tallies) {
		const struct tally *tally = selected_tally(selection, *index);
		const struct site *site = location_site_in(
			annotation->binary, selection->profile->frames.items[tally->self].location);
		u32 event = tally->context->event - selection->events.first;

		if (!site || site_function(site) != annotation->symbol)
			continue;
		u32 line =
			annotation_line_at(annotation, site_function(site)->start + site->offset);
		weight_add_tally(&annotation->own[event], tally);
		if (line != NO_LINE)
			weight_add_tally(&annotation->lines.items[line].weights[event], tally);
	}
}
