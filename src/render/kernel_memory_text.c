#include "render/kernel_memory_text.h"

#include "base/text.h"

#define RULE_WIDTH 105
#define LEAST_FLAGS_WIDTH 9

static void print_rule(struct output *out)
{
	output_repeat(out, '-', RULE_WIDTH);
	output_char(out, '\n');
}

static void print_slab_rows(struct output *out, const memory_row_vector *rows, size_t most,
			    bool by_caller, bool raw)
{
	print_rule(out);
	output_printf(out,
		      " %-34s | Total_alloc/Per | Total_req/Per   | Hit      | Ping-pong | Frag\n",
		      by_caller ? "Callsite" : "Alloc Ptr");
	print_rule(out);
	for (size_t i = 0; i < MIN(rows->count, most); i++) {
		const struct memory_row *row = &rows->items[i];
		AUTO_FREE char *name =
			by_caller && row->caller_name && !raw ?
				format_text("%s+%llx", row->caller_name, row->caller_offset) :
				format_text("%#llx", by_caller ? row->caller : row->place);

		output_printf(out,
			      " %-34s | %9llu/%-5llu | %9llu/%-5llu | %8llu | %9llu | %6.3f%%\n",
			      name, row->bytes, row->bytes / row->hits, row->wanted_bytes,
			      row->wanted_bytes / row->hits, row->hits, row->ping_pongs,
			      wasted_percent(row->bytes, row->wanted_bytes));
	}
	if (rows->count > most)
		output_printf(out, " %-34s | %-15s | %-15s | %-8s | %-9s | ...   \n", "...", "...",
			      "...", "...", "...");
	print_rule(out);
}

void slab_table_print(struct output *out, const struct memory_table *table,
		      const struct kernel_memory_style *style)
{
	u64 bytes = table->allocated.bytes;

	if (style->by_caller.is_shown)
		print_slab_rows(out, &table->by_caller, (size_t)style->by_caller.most_rows, true,
				style->raw_addresses);
	if (style->by_place.is_shown)
		print_slab_rows(out, &table->by_place, (size_t)style->by_place.most_rows, false,
				true);
	output_printf(out,
		      "\nSUMMARY (SLAB allocator)\n========================\nTotal bytes "
		      "requested: %llu\nTotal bytes allocated: %llu\nTotal bytes freed:     %llu\n",
		      table->wanted_bytes, bytes, table->freed.bytes);
	if (bytes > table->freed.bytes)
		output_printf(out, "Net total bytes allocated: %llu\n", bytes - table->freed.bytes);
	output_printf(out,
		      "Total bytes wasted on internal fragmentation: %lld\nInternal fragmentation: "
		      "%f%%\nCross CPU allocations: %llu/%llu\n",
		      (s64)(bytes - table->wanted_bytes),
		      wasted_percent(bytes, table->wanted_bytes), table->from_other_nodes,
		      table->allocated.count);
}

/* "HUM|Z" for GFP_HIGHUSER_MOVABLE|__GFP_ZERO. On the heap. */
static char *abbreviate(const char *names)
{
	static const char table[] =
		" TRANSHUGE=THP TRANSHUGE_LIGHT=THL HIGHUSER_MOVABLE=HUM HIGHUSER=HU USER=U "
		"KERNEL_ACCOUNT=KAC KERNEL=K NOFS=NF ATOMIC=A NOIO=NI "
		"NOWAIT=NW DMA=D HIGHMEM=HM DMA32=D32 HIGH=H IO=I FS=F NOWARN=NWR RETRY_MAYFAIL=R "
		"NOFAIL=NF NORETRY=NR COMP=C ZERO=Z NOMEMALLOC=NMA "
		"MEMALLOC=MA HARDWALL=HW THISNODE=TN RECLAIMABLE=RC MOVABLE=M ACCOUNT=AC WRITE=WR "
		"RECLAIM=R DIRECT_RECLAIM=DR KSWAPD_RECLAIM=KR ";
	SCOPED(text_vector_free) text_vector parts = { 0 };
	AUTO_OUTPUT struct output text = { 0 };

	text_split(names, "|", &parts);
	vector_foreach(part, &parts) {
		const char *bare =
			strstr(*part, "GFP_") ? strstr(*part, "GFP_") + strlen("GFP_") : *part;
		AUTO_FREE char *label = format_text(" %s=", bare);
		const char *brief =
			strstr(table, label) ? strstr(table, label) + strlen(label) : bare;

		output_printf(&text, "%s%.*s", text.length ? "|" : "", (int)strcspn(brief, " "),
			      brief);
	}
	return copy_text(output_string(&text));
}

struct page_printer {
	struct output *out;
	const struct memory_table *table;
	const struct kernel_memory_style *style;
	text_vector flags; /* abbreviated */
	int flags_width;
};

static void print_page_rows(const struct page_printer *printer, const memory_row_vector *rows,
			    size_t most, bool by_place)
{
	static const char *const mobilities[PAGE_MOBILITIES] = { "UNMOVABL", "MOVABLE", "RECLAIM",
								 "RESERVED", "CMA/ISLT" };
	struct output *out = printer->out;

	output_char(out, '\n');
	print_rule(out);
	output_printf(out, "%s %5s alloc (KB) | Hits      | Order | Mig.type | %-*s | Callsite\n",
		      by_place ? " PFN              |" : "",
		      printer->style->only_live ? "Live" : "Total", printer->flags_width,
		      "GFP flags");
	print_rule(out);
	for (size_t i = 0; i < MIN(rows->count, most); i++) {
		const struct memory_row *row = &rows->items[i];
		size_t flags = vector_partition_point(&printer->table->flags, each,
						      each->value < row->flags);

		if (by_place)
			output_printf(out, " %16llu |", row->place);
		output_printf(out, " %16llu | %9llu | %5llu | %8s | %-*s | ", row->bytes / KIB,
			      row->hits, row->order, mobilities[row->mobility],
			      printer->flags_width, *vector_at(&printer->flags, flags));
		if (row->caller_name && !printer->style->raw_addresses)
			output_printf(out, "%s\n", row->caller_name);
		else
			output_printf(out, "%llx\n", row->caller);
	}
	if (rows->count > most)
		output_printf(out,
			      "%s ...              | ...       | ...   | ...      | %-*s | ...\n",
			      by_place ? " ...              |" : "", printer->flags_width, "...");
	print_rule(out);
}

static void print_total(struct output *out, const char *title, struct memory_total total,
			const char *after)
{
	output_printf(out, "%-30s: %16llu   [ %16llu KB ]\n%s", title, total.count,
		      total.bytes / KIB, after);
}

static struct memory_total less(struct memory_total a, struct memory_total b)
{
	return (struct memory_total){ a.count - b.count, a.bytes - MIN(a.bytes, b.bytes) };
}

static void print_page_summary(struct output *out, const struct memory_table *table)
{
	static const enum page_mobility columns[] = { PAGES_UNMOVABLE, PAGES_RECLAIMABLE,
						      PAGES_MOVABLE, PAGES_RESERVED, PAGES_OTHER };
	struct memory_total both = less(table->freed, table->only_freed);

	output_text(out, "\nSUMMARY (page allocator)\n========================\n");
	print_total(out, "Total allocation requests",
		    (struct memory_total){ table->allocated.count + table->failed.count,
					   table->allocated.bytes + table->failed.bytes },
		    "");
	print_total(out, "Total free requests", table->freed, "\n");
	print_total(out, "Total alloc+freed requests", both, "");
	print_total(out, "Total alloc-only requests", less(table->allocated, both), "");
	print_total(out, "Total free-only requests", table->only_freed, "\n");
	print_total(out, "Total allocation failures", table->failed, "\n");
	output_text(
		out,
		"Order     Unmovable   Reclaimable       Movable      Reserved  CMA/Isolated\n"
		"-----  ------------  ------------  ------------  ------------  ------------\n");
	for (int order = 0; order < PAGE_ORDERS; order++) {
		output_printf(out, "%5d", order);
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
			if (table->by_order[order][columns[i]])
				output_printf(out, "  %12llu", table->by_order[order][columns[i]]);
			else
				output_printf(out, "  %12c", '.');
		}
		output_char(out, '\n');
	}
}

void page_table_print(struct output *out, const struct memory_table *table,
		      const struct kernel_memory_style *style)
{
	struct page_printer printer = { out, table, style, .flags_width = LEAST_FLAGS_WIDTH };

	vector_foreach(flags, &table->flags) {
		char *brief = abbreviate(flags->names);

		vector_add(&printer.flags, brief);
		printer.flags_width = MAX(printer.flags_width, (int)strlen(brief));
	}
	if (style->by_caller.is_shown || style->by_place.is_shown) {
		output_text(out, "#\n# GFP flags\n# ---------\n");
		for (size_t i = 0; i < printer.flags.count; i++)
			output_printf(out, "# %08llx: %*s: %s\n", table->flags.items[i].value,
				      printer.flags_width, printer.flags.items[i],
				      table->flags.items[i].names);
	}
	if (style->by_caller.is_shown)
		print_page_rows(&printer, &table->by_caller, (size_t)style->by_caller.most_rows,
				false);
	if (style->by_place.is_shown)
		print_page_rows(&printer, &table->by_place, (size_t)style->by_place.most_rows,
				true);
	print_page_summary(out, table);
	text_vector_free(&printer.flags);
}
