#include "render/shared_lines_text.h"

#include "profile/table.h"

#define NAME_WIDTH 30

struct sharing_printer {
	struct output *out;
	const struct shared_lines *lines;
	const struct sharing_style *style;
	bool by_peers;
	u64 remote, local; /* the counts of such snoops */
	int thread_width, name_width, binary_width, line_width, member_width;
};

static void print_details(const struct sharing_printer *printer, const struct header *header)
{
	u64 snoops = printer->lines->snoops;
	const char *title = "Events";

	sharing_heading_print(printer->out, "                 c2c details");
	vector_foreach(event, &header->events) {
		output_printf(printer->out, "  %-34s: %s\n", title, (*event)->name);
		title = "";
	}
	output_printf(printer->out, "  %-34s: %s\n  %-34s: offset,%s\n", "Cachelines sort on",
		      printer->by_peers		    ? "Peer Snoop" :
		      snoops == ANY_HITM	    ? "Total HITMs" :
		      snoops == COUNTED(LOCAL_HITM) ? "Local HITMs" :
						      "Remote HITMs",
		      "Cacheline data grouping", printer->style->user_keys);
}

static void print_place(struct output *out, u64 address, const struct line_accesses *accesses)
{
	AUTO_FREE char *hex = format_text("0x%llx", address);
	AUTO_OUTPUT struct output nodes = { 0 };

	for (u64 left = accesses->nodes; left; left &= left - 1)
		output_printf(&nodes, "%s%d", nodes.length ? "," : "", __builtin_ctzll(left));
	output_printf(out, "  %18s  %4s  %6llu", hex, nodes.length ? output_string(&nodes) : "N/A",
		      accesses->physical_changes);
}

static void print_dots(struct output *out, const int *widths)
{
	for (; *widths; widths++) {
		output_text(out, "  ");
		output_repeat(out, '.', *widths);
	}
}

static void print_line_table(const struct sharing_printer *printer)
{
	const struct shared_lines *lines = printer->lines;
	const struct {
		u64 set;
		int width;
	} columns[] = { { printer->local | printer->remote, 7 },
			{ printer->local, 7 },
			{ printer->remote, 7 },
			{ SERVED_LOADS | SERVED_STORES, 7 },
			{ SERVED_LOADS, 7 },
			{ COUNTED(STORES), 7 },
			{ COUNTED(STORE_HIT), 7 },
			{ COUNTED(STORE_MISS), 7 },
			{ COUNTED(STORE_NO_LEVEL), 7 },
			{ COUNTED(FILL_BUFFER), 7 },
			{ COUNTED(L1), 7 },
			{ COUNTED(L2), 7 },
			{ COUNTED(LAST_LEVEL), 8 },
			{ COUNTED(LOCAL_HITM), 7 },
			{ COUNTED(REMOTE_HIT), 8 },
			{ COUNTED(REMOTE_HITM), 7 },
			{ COUNTED(LOCAL_MEMORY), 8 },
			{ COUNTED(REMOTE_MEMORY), 8 } };
	struct output *out = printer->out;
	const char *kind = printer->by_peers		   ? "Peer" :
			   lines->snoops == ANY_HITM	   ? "Tot" :
			   lines->snoops == printer->local ? "Lcl" :
							     "Rmt";

	sharing_heading_print(out, "           Shared Data Cache Line Table");
	output_printf(out,
		      "#\n#        ----------- Cacheline ----------  %7s  ------- Load %s -------  "
		      "  Total    Total    Total  --------- Stores --------  "
		      "----- Core Load Hit -----  - LLC Load Hit --  - RMT Load Hit --  --- Load "
		      "Dram ----\n",
		      kind, printer->by_peers ? "Peer" : "Hitm");
	output_printf(out,
		      "# Index             Address  Node  PA cnt  %s  records    Loads   Stores    "
		      "L1Hit   L1Miss      N/A       FB       L1       L2    "
		      "LclHit  LclHitm    RmtHit  RmtHitm       Lcl       Rmt\n# .....",
		      printer->by_peers ? "  Snoop    Total    Local   Remote" :
					  "   Hitm    Total  LclHitm  RmtHitm");
	print_dots(out, (const int[]){ 18, 4, 6, 7, 0 });
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		print_dots(out, (const int[]){ columns[i].width, 0 });
	output_text(out, "\n#\n");
	vector_foreach(line, &lines->lines) {
		const struct access_counts *counts = &(*line)->accesses.counts;

		output_printf(out, "  %5td", line - lines->lines.items);
		print_place(out, (*line)->address, &(*line)->accesses);
		output_printf(out, "  %6.2f%%",
			      percent_of(access_counts_sum(counts, lines->snoops),
					 access_counts_sum(&lines->total, lines->snoops)));
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
			output_printf(out, "  %*llu", columns[i].width,
				      access_counts_sum(counts, columns[i].set));
		output_char(out, '\n');
	}
}

static char *name_of(const struct line_user *user)
{
	char level = user->cpumode == PERF_RECORD_MISC_KERNEL ? 'k' : '.';

	if (user->code && user->code->symbol)
		return format_text("[%c] %s", level, user->code->symbol->name);
	return format_text("[%c] 0x%016llx", level, user->code ? user->code->address : user->ip);
}

static const char *binary_of(const struct line_user *user)
{
	return user->code ? user->code->binary->name : "[unknown]";
}

static void measure_user(struct sharing_printer *printer, const struct line_user *user)
{
	AUTO_FREE char *name = name_of(user);

	printer->thread_width = MAX(printer->thread_width, (int)strlen(user->comm ?: ""));
	printer->name_width = MAX(
		printer->name_width,
		(int)(printer->style->full_names ? strlen(name) : MIN(strlen(name), NAME_WIDTH)));
	printer->binary_width = MAX(printer->binary_width, (int)strlen(binary_of(user)));
	printer->line_width = MAX(printer->line_width, (int)strlen(user->line));
	printer->member_width = MAX(printer->member_width, (int)strlen(user->member));
}

struct user_column {
	bool is_shown;
	int width;
	const char *titles[2];
};

static void print_user_titles(const struct sharing_printer *printer)
{
	static const char *const nodes[] = { "Node", "Node{cpus %hitms %stores}",
					     "Node{cpu list}" };
	unsigned keys = printer->lines->user_keys;
	bool by_code = keys & USERS_BY_CODE, by_peers = printer->by_peers;
	const struct user_column columns[] = {
		{ true,
		  16,
		  { by_peers ? "-- Peer Snoop --" : "----- HITM -----",
		    by_peers ? "    Rmt      Lcl" : "RmtHitm  LclHitm" } },
		{ true, 25, { "------- Store Refs ------", " L1 Hit  L1 Miss      N/A" } },
		{ true, 32, { "--------- Data address ---------", "Offset  Node  PA cnt" } },
		{ keys & USERS_BY_PID, 7, { "", "Pid" } },
		{ keys & USERS_BY_TID, 8 + printer->thread_width, { "", "Tid" } },
		{ by_code, 18, { "", "Code address" } },
		{ true,
		  28,
		  { "---------- cycles ----------",
		    by_peers ? "rmt peer  lcl peer      load" : "rmt hitm  lcl hitm      load" } },
		{ true, 7, { "Total", "records" } },
		{ true, 8, { "cpu", "cnt" } },
		{ by_code, printer->name_width, { "", "Symbol" } },
		{ by_code || keys & USERS_BY_BINARY,
		  printer->binary_width,
		  { "Shared", "Object" } },
		{ by_code && !printer->style->without_source,
		  printer->line_width,
		  { "", "Source:Line" } },
		{ printer->member_width,
		  MAX(printer->member_width, (int)strlen("Member")),
		  { "", "Member" } },
	};

	for (size_t row = 0; row < 3; row++) {
		output_text(printer->out, !row ? "#\n#      " : row == 1 ? "#   Num" : "# .....");
		for (const struct user_column *column = columns;
		     column < columns + ARRAY_SIZE(columns); column++) {
			if (column->is_shown && row < 2)
				output_printf(printer->out, "  %*s", column->width,
					      column->titles[row]);
			else if (column->is_shown)
				print_dots(printer->out, (const int[]){ column->width, 0 });
		}
		output_printf(printer->out, "%s%s\n", row ? "  " : "",
			      !row     ? "" :
			      row == 1 ? nodes[printer->style->node_detail] :
					 "....\n#");
	}
}

static void print_share(struct output *out, u64 part, u64 whole)
{
	if (whole)
		output_printf(out, " %5.1f%%", percent_of(part, whole));
	else
		output_text(out, "    n/a");
}

/* As in 0-3,8. */
static void print_cpus(struct output *out, const int_vector *cpus)
{
	for (size_t i = 0; i < cpus->count; i++) {
		bool follows = i && cpus->items[i - 1] + 1 == cpus->items[i];

		if (!follows || i + 1 == cpus->count || cpus->items[i] + 1 != cpus->items[i + 1])
			output_printf(out, "%s%d", follows ? "-" : i ? "," : "", cpus->items[i]);
	}
}

/* Those of the CPUs that the user has run on. */
static void print_nodes(const struct sharing_printer *printer, const struct line_user *user)
{
	const topology *places = &printer->lines->cpus;
	struct output *out = printer->out;

	for (int node = 0, next; node != INT32_MAX; node = next) {
		SCOPED(free_scoped) int_vector cpus = { 0 };
		u64 snoops = 0, stores = 0;

		next = INT32_MAX;
		vector_foreach(each, &user->cpus) {
			int own = topology_place(places, each->cpu).node;

			next = own > node ? MIN(next, own) : next;
			if (own != node)
				continue;
			vector_add(&cpus, each->cpu);
			snoops += each->snoops;
			stores += each->stores;
		}
		if (!cpus.count)
			continue;
		output_printf(out, " %2d%s", node, printer->style->node_detail ? "{" : "");
		if (printer->style->node_detail == 1) {
			output_printf(out, "%2zu", cpus.count);
			print_share(
				out, snoops,
				access_counts_sum(&user->accesses.counts, printer->lines->snoops));
			print_share(out, stores, user->accesses.counts.of[COUNT_STORES]);
		} else if (printer->style->node_detail) {
			print_cpus(out, &cpus);
		}
		output_text(out, printer->style->node_detail ? "}" : "");
	}
}

static void print_user(const struct sharing_printer *printer, const struct shared_line *line,
		       const struct line_user *user, const u64 *shares)
{
	const struct access_counts *counts = &user->accesses.counts;
	unsigned keys = printer->lines->user_keys;
	AUTO_FREE char *name = name_of(user);
	struct output *out = printer->out;

	output_repeat(out, ' ', 7);
	for (; *shares; shares++)
		output_printf(out, "  %6.2f%%",
			      percent_of(access_counts_sum(counts, *shares),
					 access_counts_sum(&line->accesses.counts, *shares)));
	print_place(out, user->offset, &user->accesses);
	if (keys & USERS_BY_PID)
		output_printf(out, "  %7d", user->pid);
	if (keys & USERS_BY_TID)
		output_printf(out, "  %7d:%-*s", user->tid, printer->thread_width,
			      user->comm ?: "");
	if (keys & USERS_BY_CODE)
		output_printf(out, "  %#18llx", user->ip);
	for (enum load_kind kind = 0; kind < LOAD_KINDS; kind++)
		output_printf(out, "  %8.0f", spread_mean(&user->latencies[kind]));
	output_printf(out, "  %7llu  %8zu", access_counts_sum(counts, SERVED_LOADS | SERVED_STORES),
		      user->cpus.count);
	if (keys & USERS_BY_CODE)
		output_printf(out, "  %-*.*s", printer->name_width, printer->name_width, name);
	if (keys & (USERS_BY_CODE | USERS_BY_BINARY))
		output_printf(out, "  %-*s", printer->binary_width, binary_of(user));
	if (keys & USERS_BY_CODE && !printer->style->without_source)
		output_printf(out, "  %-*s", printer->line_width, user->line);
	if (printer->member_width)
		output_printf(out, "  %-*s", MAX(printer->member_width, (int)strlen("Member")),
			      *user->member ? user->member : "?");
	output_char(out, ' ');
	print_nodes(printer, user);
	output_char(out, '\n');
}

static void print_users(struct sharing_printer *printer)
{
	static const char rule[] =
		"  ----------------------------------------------------------------------\n";
	const u64 shares[] = { printer->remote,	    printer->local,	     COUNTED(STORE_HIT),
			       COUNTED(STORE_MISS), COUNTED(STORE_NO_LEVEL), 0 };
	const struct shared_lines *lines = printer->lines;
	struct output *out = printer->out;

	sharing_heading_print(out, "      Shared Cache Line Distribution Pareto");
	vector_foreach(line, &lines->lines)
		vector_foreach(user, &(*line)->users)
			measure_user(printer, *user);
	if (lines->lines.count)
		print_user_titles(printer);
	else
		output_text(out, "#\n");
	vector_foreach(line, &lines->lines) {
		output_printf(out, "%s%s  %5td", line == lines->lines.items ? "" : "\n", rule,
			      line - lines->lines.items);
		for (const u64 *set = shares; *set; set++)
			output_printf(out, "  %7llu",
				      access_counts_sum(&(*line)->accesses.counts, *set));
		output_printf(out, "  %#18llx\n%s", (*line)->address, rule);
		vector_foreach(user, &(*line)->users)
			print_user(printer, *line, *user, shares);
	}
}

void shared_lines_print(struct output *out, const struct header *header,
			const struct shared_lines *lines, const struct sharing_style *style)
{
	bool by_peers = lines->snoops == ANY_PEER;
	struct sharing_printer printer = { out,
					   lines,
					   style,
					   by_peers,
					   by_peers ? COUNTED(REMOTE_PEER) : COUNTED(REMOTE_HITM),
					   by_peers ? COUNTED(LOCAL_PEER) : COUNTED(LOCAL_HITM),
					   .name_width = strlen("Symbol"),
					   .binary_width = strlen("Object"),
					   .line_width = strlen("Source:Line") };

	sharing_sums_print(out, lines);
	print_details(&printer, header);
	if (style->only_sums)
		return;
	output_char(out, '\n');
	print_line_table(&printer);
	output_char(out, '\n');
	print_users(&printer);
}
