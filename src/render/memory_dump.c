#include "render/memory_dump.h"

#include "base/quote.h"
#include "perfdata/data_source.h"

#define EXTRA(type, field, otherwise) \
	(sample_has(sample, PERF_SAMPLE_##type) ? sample->extra.field : (otherwise))

struct dumper {
	struct output *out;
	struct recording *recording;
	const struct memory_dump_options *options;
};

static struct error *print_sample(void *context, const struct sample *sample,
				  const struct scene *scene)
{
	const struct dumper *dumper = context;
	const struct memory_dump_options *options = dumper->options;
	const char *gap = options->separator ?: " ";
	const struct site *site = scene_resolve(scene, sample->cpumode, sample->ip);
	const char *name = site && site->symbol ? site->symbol->name : NULL;
	if ((!name && options->hide_unresolved) || !filter_passes_moment(options->filter, sample) ||
	    !filter_passes_thread(options->filter, sample->pid, sample->tid, scene->comm) ||
	    !filter_passes_site(options->filter, site, name, sample->ip))
		return NULL;

	AUTO_FREE char *place =
		format_text("%s:%s", site ? site->binary->label : "???", name ?: "???");
	output_printf(dumper->out, "%d%s%d%s0x%llx%s0x%llx%s", sample->pid, gap, sample->tid, gap,
		      sample->ip, gap, sample->address, gap);
	if (options->physical)
		output_printf(dumper->out, "0x%llx%s", EXTRA(PHYS_ADDR, physical_address, 0), gap);
	if (options->page_size) {
		page_size_print(dumper->out, EXTRA(DATA_PAGE_SIZE, data_page_size, 0));
		output_text(dumper->out, gap);
	}
	output_printf(dumper->out, "%llu%s0x%llx%s", EXTRA(WEIGHT_TYPE, weight, 0), gap,
		      EXTRA(DATA_SRC, data_source, NO_DATA_SOURCE), gap);
	output_csv(dumper->out, place, options->separator);
	output_char(dumper->out, '\n');
	return NULL;
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	const struct dumper *dumper = context;
	struct sample sample = { 0 };

	if (record->type != PERF_RECORD_SAMPLE)
		return NULL;

	const char *fault = sample_parse(dumper->recording->header, record, &sample);
	if (fault)
		return reader_damaged(dumper->recording->reader, offset, fault);

	struct scene scene =
		machine_scene(dumper->recording->machine, sample.pid, sample.tid, EPOCH_NOW);
	return print_sample(context, &sample, &scene);
}

struct error *memory_dump_print(struct output *out, struct recording *recording,
				const struct memory_dump_options *options)
{
	struct dumper dumper = { out, recording, options };

	output_printf(out, "# PID, TID, IP, ADDR, %s%sLOCAL WEIGHT, DSRC, SYMBOL\n",
		      options->physical ? "PHYS ADDR, " : "",
		      options->page_size ? "DATA PAGE SIZE, " : "");
	return recording->decoder.play ?
		       recording->decoder.play(recording->decoder.own,
					       (struct sink){ print_sample, visit, &dumper }) :
		       recording_play(recording, true, visit, &dumper);
}
