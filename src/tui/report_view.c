#include "tui/report_view.h"

#include "base/file.h"
#include "base/text.h"
#include "profile/idle_threads.h"
#include "profile/naming.h"
#include "profile/sites.h"
#include "render/header_text.h"

#include <unistd.h>

#define SIDE_STEP 20

static const char help[] =
	"Enter, m   menu for this line       +      fold or unfold one level\n"
	"a          annotate the function    e  c   unfold, fold all below\n"
	"x          its callers and callees  E  C   unfold, fold everything\n"
	"f          flame graph              g      callers or callees first\n"
	"t  d  k    zoom into the thread,    y      hierarchy on or off\n"
	"           the object, the kernel   o      change the sort keys\n"
	"Left, Esc  zoom out                 w      filter by command, CPU...\n"
	"/          search for a function    L      change the percent limit\n"
	"Tab  v     next event; choose one   F      percent of all, or of shown\n"
	"Right  <   scroll sideways          0-9    sort by a group's event\n"
	"V          this line in full        H      column titles on or off\n"
	"n          notes on trust           i      about the recording\n"
	"r          run a script             P      write perf.hist.N\n"
	"q, Ctrl-C  quit                     s      switch to another file\n"
	"R          raw names and stacks, as perf shows them; or simplified again\n"
	"In top: z forgets at each update, p pauses, K and U hide the kernel's\n"
	"and the user's samples, D sets the delay.\n"
	"Children is the share of a function with all that it calls, and Self\n"
	"that of its own code.";

static void rebuild(struct report_view *view)
{
	struct browser *browser = view->browser;

	view->generation = browser->generation;
	if (view->query.needs & NEED_LINES)
		profile_add_lines(browser->profile, browser->catalog);
	table_free(&view->table);
	table_build(&view->table, browser->profile, &view->query,
		    browser->events.items[browser->event],
		    browser->style.graph.style != GRAPH_NONE);
	view->columns.count = 0;
	choose_columns(&view->table, &browser->style.cells, &view->columns);
	outline_build(&view->outline, &view->table, &browser->style);
}

/* Makes the options the current ones, unless they are wrong. */
static bool ask(struct report_view *view, struct query_options options)
{
	const struct profile *profile = view->browser->profile;
	unsigned possible = profile->options.needs | NEED_LINES;
	struct query query;

	/* A hierarchy has no Children column, which comes back after it. */
	options.children = view->browser->query.children;

	struct error *error = query_parse(&query, &options);
	if (!error && query.needs & ~possible)
		error = error_new("These samples were not read with what that key needs. Start "
				  "again with -s %s.",
				  options.sort);
	if (!dialog_check(view->browser, error)) {
		query_free(&query);
		return false;
	}
	query_free(&view->query);
	view->query = query;
	view->browser->generation++;
	return true;
}

static void change_sort(struct report_view *view)
{
	struct query_options options = view->query.options;
	char *typed = dialog_prompt(
		view->browser,
		"Sort by (comm, tid, dso, sym, srcline, cpu...): ", options.sort ?: "comm,dso,sym");

	options.sort = typed && *typed ? typed : NULL;
	options.fields = NULL;
	if (typed && ask(view, options)) {
		free(view->sort);
		view->sort = typed;
	} else {
		free(typed);
	}
}

static void change_query(struct report_view *view, int key)
{
	struct query_options options = view->query.options;

	options.hierarchy ^= key == 'y';
	options.callers_first ^= key == 'g';
	options.relative ^= key == 'F';
	if (key >= '0' && key <= '9')
		options.sort_event = (u32)(key - '0');
	if (options.sort_event >= view->table.events.count &&
	    options.sort_event != view->query.options.sort_event)
		browser_say(view->browser, "The events here are numbered from 0 to %u.",
			    view->table.events.count - 1);
	else if (!ask(view, options))
		return;
	if (key == 'F')
		browser_say(view->browser, "Percentages are of %s.",
			    options.relative ? "the samples that are shown" : "all samples");
	if (key == 'g')
		browser_say(view->browser, "Call chains start from the %s.",
			    options.callers_first ? "outermost caller" : "sampled function");
}

static void change_number(struct report_view *view, int key)
{
	struct browser *browser = view->browser;
	AUTO_FREE char *typed = dialog_prompt(browser,
					      key == 'L' ? "Hide what is below this percentage: " :
							   "Seconds between updates: ",
					      NULL);

	if (typed && dialog_check(browser, key == 'L' ? report_parse_limit(&browser->style, typed) :
							live_parse_delay(browser->live, typed)))
		browser->generation++;
}

static bool choose_event(struct browser *browser)
{
	SCOPED(text_vector_free) text_vector items = { 0 };

	vector_foreach(range, &browser->events) {
		const struct profile *profile = browser->profile;
		AUTO_OUTPUT struct output text = { 0 };

		output_printf(&text, "%8llu  ",
			      record_counts_of(&profile->counts,
					       profile->header.events.items[range->first])
				      .samples);
		heading_print_events(&text, &profile->header, *range);
		vector_add(&items, copy_text(output_string(&text)));
	}
	int choice = dialog_menu(browser, "Available samples", &items);
	if (choice == DIALOG_CANCELLED)
		return false;
	browser->event = (size_t)choice;
	browser->generation++;
	return true;
}

static void switch_file(struct browser *browser)
{
	SCOPED(text_vector_free) text_vector names = { 0 }, recordings = { 0 };

	file_list(&names, ".");
	vector_foreach(name, &names) {
		AUTO_CLOSE int fd = file_open_regular(*name);
		u64 magic = 0;

		if (read(fd, &magic, sizeof(magic)) > 0 &&
		    (magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC)))
			vector_add(&recordings, copy_text(*name));
	}
	if (!recordings.count)
		browser_say(browser, "This directory has no recordings.");

	int choice = recordings.count ?
			     dialog_menu(browser, "Recordings in this directory", &recordings) :
			     DIALOG_CANCELLED;
	if (choice != DIALOG_CANCELLED) {
		browser->next_file = format_text("./%s", recordings.items[choice]);
		browser->quitting = true;
	}
}

static void save(struct report_view *view)
{
	AUTO_OUTPUT struct output text = { 0 }, name = { 0 };

	for (struct place place = { 0 }; view->outline.blocks.count &&
					 (!text.length || outline_step(&view->outline, &place, 1));)
		report_view_print(view, &text, place);
	for (int number = 0; !name.length || file_exists(output_string(&name)); number++) {
		name.length = 0;
		output_printf(&name, "perf.hist.%d", number);
	}
	browser_save(view->browser, output_string(&name), &text);
}

static void show_details(struct report_view *view, int key)
{
	const struct frame *frame = cursor_frame(view, KEY_DSO);
	AUTO_OUTPUT struct output text = { 0 };

	if (key == 'i')
		header_print(&text, browser_header(view->browser), false);
	else if (cursor_row(view))
		report_view_print(view, &text, view->outline.cursor);
	if (key != 'i' && frame && frame->full_name)
		output_printf(&text, "In full: %s\n", frame->full_name);
	if (key != 'i' && frame && frame->location)
		output_printf(&text, "In %s", frame->location->dso->label);
	dialog_text(view->browser, key == 'i' ? "The recording" : "This line",
		    output_string(&text));
}

static bool is_confirmed(struct browser *browser)
{
	browser_draw_hints(browser, "Quit? Press Enter or y to quit, or any other key to stay.");

	int key = browser_wait(browser);
	return key == PRESS_ENTER || key == 'y' || key == 'q';
}

static void go_back(struct report_view *view, int key)
{
	struct browser *browser = view->browser;

	if (key != PRESS_ESCAPE && view->shift)
		view->shift -= SIDE_STEP;
	else if (key == '<' || zoom_out(view))
		return;
	else if (browser->events.count > 1)
		choose_event(browser);
	else if (key == PRESS_ESCAPE)
		browser->quitting |= is_confirmed(browser);
	else
		browser_say(browser, "Nothing is zoomed into. Press q to quit.");
}

static const char *dso_name(const struct report_view *view, int key)
{
	const struct frame *frame = cursor_frame(view, KEY_DSO);

	if (key == 'd')
		return !frame ? NULL : frame->location ? frame->location->dso->name : "[unknown]";
	vector_foreach(each, &view->browser->profile->frames)
		if (each->location && each->location->dso->kind == BINARY_KERNEL)
			return each->location->dso->name;
	return NULL;
}

static void fold(struct report_view *view, int key)
{
	enum reach reach = key == '+' || key == '-' ? REACH_LINE :
			   key == 'e' || key == 'c' ? REACH_BELOW :
						      REACH_ALL;

	if (!outline_fold(&view->outline, reach,
			  key == 'E'		   ? CHOICE_YES :
			  key == '+' || key == 'e' ? CHOICE_UNSET :
						     CHOICE_NO))
		browser_say(view->browser,
			    view->table.has_trees ?
				    "There is nothing to unfold here. x shows callers; L lowers "
				    "the limit." :
				    "There are no call chains to unfold. Sample with -g.");
}

struct menu {
	text_vector labels;
	int_vector keys;
};

static void offer(struct menu *menu, bool possible, int key, const char *label, const char *name)
{
	if (!possible)
		return;
	vector_add(&menu->labels, format_text("%c  %s%s", key, label, name));
	vector_add(&menu->keys, key);
}

/* Returns the key that does the same. */
static int choose_from_menu(struct report_view *view)
{
	const struct frame *frame = cursor_frame(view, KEY_SYMBOL);
	const char *function = frame ? frame->name : NULL, *dso = dso_name(view, 'd');
	bool stacks = header_any(browser_header(view->browser), attr_has_stacks);
	bool in_thread = is_zoomed(view, ZOOM_THREAD), in_dso = is_zoomed(view, ZOOM_DSO);
	struct menu menu = { 0 };

	const char *type = view->query.needs & NEED_TYPES && frame && frame->access ?
				   frame->access->type :
				   NULL;

	offer(&menu, type || function, 'a', "Annotate ", type ? type : function);
	offer(&menu, in_thread || cursor_row(view), 't',
	      in_thread ? "Zoom out of the thread" : "Zoom into the thread", "");
	offer(&menu, in_dso || dso, 'd',
	      in_dso ? "Zoom out of the object" : "Zoom into the object ", in_dso ? "" : dso);
	offer(&menu, view->table.has_trees || view->query.options.hierarchy, 'e',
	      "Unfold or fold all below this line", "");
	offer(&menu, function && stacks, 'x', "Callers and callees of ", function);
	offer(&menu, true, 'f', "Flame graph", "");
	offer(&menu, true, 'o', "Change the sort keys", "");
	offer(&menu, true, 'w', "Filter", "");
	offer(&menu, true, 'y', "Hierarchy on or off", "");
	offer(&menu, view->browser->events.count > 1, 'v', "Choose the event", "");
	offer(&menu, view->browser->script_words, 'r', "Run scripts", "");
	offer(&menu, true, 'q', "Quit", "");

	int choice = dialog_menu(view->browser, "Menu", &menu.labels),
	    key = choice == DIALOG_CANCELLED ? PRESS_NOTHING : menu.keys.items[choice];
	text_vector_free(&menu.labels);
	vector_free(&menu.keys);
	report_view_draw(view);
	return key;
}

static bool take_live_key(struct report_view *view, int key)
{
	struct live *live = view->browser->live;

	if (!live || key >= PRESS_NOTHING || !key || !strchr("zKUpD", key))
		return false;
	live_toggle(live, key);
	view->browser->paused ^= key == 'p';
	if (key == 'D')
		change_number(view, key);
	return true;
}

/* The keys that lead to another view, or to a box. */
static bool take_view_key(struct report_view *view, int key)
{
	struct browser *browser = view->browser;
	const struct frame *frame = cursor_frame(view, KEY_SYMBOL);

	if ((key == 'a' || key == 'x') && cursor_row(view) && !frame)
		browser_say(browser, "This row is not one function. Unfold it, or add sym to the "
				     "sort keys with o.");
	else if (key == 'a' && view->query.needs & NEED_TYPES && frame &&
		 frame_data_type(browser->catalog, frame))
		view_type(browser, catalog_find(browser->catalog, frame->location->dso->serial),
			  frame_data_type(browser->catalog, frame));
	else if (key == 'a' && view->query.needs & NEED_TYPES &&
		 !query_has_key(&view->query, &sort_keys[KEY_SYMBOL]))
		browser_say(browser,
			    "No type is known here. `sear annotate --type-stat` says why.");
	else if (key == 'a')
		view_annotation_of(browser, frame);
	else if (key == 'x')
		view_neighbours(browser, frame);
	else if (key == 'f')
		view_flame(browser);
	else if (key == 'r')
		view_scripts(browser, frame ? frame->name : NULL);
	else if (key == '?' || key == 'h' || key == PRESS_HELP)
		dialog_text(browser, "Keys", help);
	else if (key == 'n')
		dialog_notes(browser, &browser->notes);
	else if (key == 'i' || key == 'V')
		show_details(view, key);
	else if (key == 'v')
		choose_event(browser);
	else if (key == 's' && !browser->live)
		switch_file(browser);
	else
		return false;
	return true;
}

/* The thread that stands for the idle ones is no more once they are shown. */
static void toggle_raw(struct report_view *view)
{
	const struct filter *zoom = &view->browser->zoom;

	if (view->browser->profile->unshaped.idle_names.count &&
	    (text_vector_has(&zoom->comms, IDLE_COMMAND) ||
	     (zoom->tids.count && !zoom->tids.items[0])))
		zoom_thread(view);
	browser_toggle_raw(view->browser);
}

static void take_key(struct report_view *view, int key)
{
	int distance = key_distance(key, report_view_height(view));
	bool is_character = key > 0 && key < 0x80;

	if (distance) {
		int done = outline_move(&view->outline, distance);

		view->cursor_y += abs(distance) > 1 && done == distance && abs(done) != INT32_MAX ?
					  0 :
					  MAX(MIN(done, UINT16_MAX), -UINT16_MAX);
	} else if (key == 'q') {
		view->browser->quitting = true;
	} else if (key == PRESS_RIGHT || key == '>') {
		view->shift += SIDE_STEP;
	} else if (key == PRESS_LEFT || key == PRESS_ESCAPE || key == '<') {
		go_back(view, key);
	} else if (is_character && strchr("+-ecEC", key)) {
		fold(view, key);
	} else if (is_character && strchr("ygF0123456789", key)) {
		change_query(view, key);
	} else if (key == 'd' || key == 'k') {
		zoom_dso(view, dso_name(view, key));
	} else if (key == 't') {
		zoom_thread(view);
	} else if (key == '/') {
		zoom_by_search(view);
	} else if (key == 'w') {
		zoom_by_filter(view);
	} else if (key == 'o') {
		change_sort(view);
	} else if (key == 'L') {
		change_number(view, key);
	} else if (key == 'H') {
		view->hide_titles ^= true;
	} else if (key == 'R') {
		toggle_raw(view);
	} else if (key == 'P') {
		save(view);
	} else if (key == '\t' || key == PRESS_BACK_TAB) {
		browser_step_event(view->browser, key);
	} else if (!take_view_key(view, key) && !take_live_key(view, key)) {
		browser_reject_key(view->browser, key);
	}
}

void view_report(struct browser *browser)
{
	struct report_view view = { browser };

	if (browser->style.symbol_part)
		vector_add(&view.zooms, ZOOM_SEARCH);
	browser->quitting = !ask(&view, browser->query) ||
			    (browser->events.count > 1 && !choose_event(browser));
	while (!browser->quitting) {
		if (view.generation != browser->generation)
			rebuild(&view);
		report_view_draw(&view);

		int key = browser_key(browser);
		if (key == PRESS_ENTER || key == 'm')
			key = choose_from_menu(&view);
		if (key != PRESS_NOTHING && key != PRESS_INTERRUPT)
			take_key(&view, key);
	}
	outline_free(&view.outline);
	table_free(&view.table);
	query_free(&view.query);
	vector_free(&view.columns);
	vector_free(&view.zooms);
	free(view.sort);
	free(view.sought);
}
