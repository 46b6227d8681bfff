/* A flame graph that hangs from its root. Only what is at least one column wide is ever built. */
#include "base/text_width.h"
#include "profile/short_names.h"
#include "tui/views.h"

#include <math.h>

#define NO_BOX SIZE_MAX

static const char help[] =
	"Arrows         move among the frames\n"
	"Enter          zoom into this frame\n"
	"Esc, Backspace zoom out, or leave\n"
	"/  n           mark the functions whose name contains a text; go to the next\n"
	"i              invert: start from the innermost functions\n"
	"a  x           annotate; show callers and callees\n"
	"R              raw names and stacks, or simplified again\n"
	"Tab            show the next event\n"
	"q, f           leave\n"
	"A frame is as wide as its share of the samples, and what it calls\n"
	"hangs below it. Left to right is by weight, not by time.";

struct box {
	const struct frame *frame; /* NULL for the root */
	size_t parent;
	u64 id, period, samples;
	int depth, left, right;
};

struct view {
	struct browser *browser;
	struct selection selection;
	u32 generation;
	int width;
	bool inverted;
	u64 *identities; /* by function */
	u64_vector path; /* the identities of the frames down to the one that is zoomed into */
	u32_vector zooms; /* the path's earlier lengths */
	VECTOR(struct box) boxes; /* each after its parent, and after what is to its left */
	size_t selected;
	u64 selected_id;
	struct scroll scroll; /* by depth */
	char *sought;
	bool *matches; /* by function */
	u64 matched, total;
};

static size_t add_box(struct view *view, size_t parent, const struct frame *frame,
		      const struct call_node *node, double left, double scale)
{
	struct box box = { frame,
			   parent,
			   1,
			   node->period,
			   node->samples,
			   0,
			   (int)lround(left),
			   (int)lround(left + (double)node->period * scale) };

	if (frame) {
		box.id = hash_pair(view->boxes.items[parent].id, view->identities[frame->function]);
		box.depth = view->boxes.items[parent].depth + 1;
	}
	if (box.id == view->selected_id)
		view->selected = view->boxes.count;
	vector_add(&view->boxes, box);
	return view->boxes.count - 1;
}

static void add_children(struct view *view, const struct call_tree *tree,
			 const struct call_node *node, size_t parent, double left, double scale)
{
	for (const struct call_node *child = node->children;
	     child < node->children + node->child_count; child++) {
		size_t last = parent;

		for (u32 i = 0; i < child->length; i++)
			last = add_box(view, last, call_node_frame(tree, child, i), child, left,
				       scale);
		add_children(view, tree, child, last, left, scale);
		left += (double)child->period * scale;
	}
}

static bool follows_path(const struct view *view, const struct tally *tally)
{
	const u32 *function_of = view->selection.profile->function_of;
	u32 depth;
	const u32 *stack = tally_stack(tally, &depth);

	for (size_t i = 0; i < view->path.count; i++)
		if (i == depth ||
		    view->identities[function_of[stack[view->inverted ? i : depth - 1 - i]]] !=
			    view->path.items[i])
			return false;
	return true;
}

static void lay_out(struct view *view)
{
	AUTO_VECTOR(struct passage) passages = { 0 };
	SCOPED(call_tree_free) struct call_tree tree = { .with_chainless = true };
	u64 period = 0;

	view->total = 0;
	vector_foreach(index, &view->selection.tallies) {
		const struct tally *tally = selected_tally(&view->selection, *index);

		if (tally->context->event != view->selection.events.first)
			continue;
		view->total += tally->period;
		if (follows_path(view, tally)) {
			vector_add(&passages, (struct passage){ *index });
			period += tally->period;
		}
	}
	view->width = view->browser->terminal.width;
	tree.least = period / (u64)MAX(view->width, 1) + 1;
	call_tree_grow(&tree, view->selection.profile, passages.items, (u32)passages.count,
		       !view->inverted);

	double scale = period ? view->width / (double)period : 0;
	view->boxes.count = 0;
	view->selected = NO_BOX;
	add_children(view, &tree, &tree.root, add_box(view, NO_BOX, NULL, &tree.root, 0, scale), 0,
		     scale);
	view->boxes.items->right = view->width;
	view->selected = view->selected != NO_BOX ? view->selected :
						    MIN(view->path.count, view->boxes.count - 1);
}

static void find_matches(struct view *view)
{
	const struct profile *profile = view->selection.profile;

	free(view->matches);
	view->matches = NEW_ARRAY(bool, profile->function_count);
	view->matched = 0;
	if (!view->sought || !*view->sought)
		return;
	vector_foreach(frame, &profile->frames)
		view->matches[frame->function] =
			frame->name && strcasestr(frame->name, view->sought);
	vector_foreach(index, &view->selection.tallies) {
		const struct tally *tally = selected_tally(&view->selection, *index);
		u32 depth;
		const u32 *stack = tally_stack(tally, &depth);

		while (depth && !view->matches[profile->function_of[stack[depth - 1]]])
			depth--;
		view->matched += depth && tally->context->event == view->selection.events.first ?
					 tally->period :
					 0;
	}
}

static void reload(struct view *view)
{
	const struct profile *profile = view->browser->profile;

	view->generation = view->browser->generation;
	browser_select(view->browser, &view->selection);
	free(view->identities);
	view->identities = NEW_ARRAY(u64, profile->function_count);
	vector_foreach(frame, &profile->frames)
		if (!view->identities[frame->function])
			view->identities[frame->function] = frame_identity(frame);
	find_matches(view);
	lay_out(view);
}

static bool is_match(const struct view *view, const struct box *box)
{
	return box->frame && view->matches[box->frame->function];
}

static enum style box_style(const struct view *view, const struct box *box)
{
	if (box == &view->boxes.items[view->selected])
		return STYLE_SELECTED;
	if (is_match(view, box))
		return STYLE_MATCH;
	if (!box->frame || (size_t)box->depth < view->path.count)
		return STYLE_FAINT;
	return box->frame->cpumode == PERF_RECORD_MISC_KERNEL ?
		       STYLE_KERNEL_FLAME :
		       STYLE_FLAME + view->identities[box->frame->function] % FLAME_STYLES;
}

static void print_box_name(struct output *out, const struct box *box)
{
	if (box->frame)
		frame_print_name(out, box->frame);
	else
		output_text(out, "all");
}

static void draw_status(struct view *view, const struct box *box)
{
	struct pen pen = pen_at(&view->browser->terminal, view->browser->terminal.height - 2);
	AUTO_OUTPUT struct output text = { 0 };

	if (view->sought && *view->sought)
		output_printf(&text, "[%.2f%% match '%s']  ",
			      percent_of(view->matched, view->total), view->sought);
	/* Above the frame that is zoomed into, only the part that leads to it is known. */
	output_printf(&text, "%.2f%% (%llu samples)%s  ", percent_of(box->period, view->total),
		      box->samples, (size_t)box->depth < view->path.count ? " through" : "");
	print_box_name(&text, box);
	if (box->frame && box->frame->location)
		output_printf(&text, "  [%s]", box->frame->location->dso->name);
	pen_put_field(&pen, STYLE_BOLD, output_string(&text), pen.right);
}

static void draw(struct view *view)
{
	struct terminal *terminal = &view->browser->terminal;
	AUTO_OUTPUT struct output text = { 0 };
	size_t depths = 0;

	terminal_clear(terminal);
	if (view->generation != view->browser->generation)
		reload(view);
	else if (view->width != terminal->width)
		lay_out(view);
	vector_foreach(box, &view->boxes)
		depths = MAX(depths, (size_t)box->depth + 1);
	view->selected_id = vector_at(&view->boxes, view->selected)->id;
	view->scroll.cursor = (size_t)view->boxes.items[view->selected].depth;
	scroll_settle(&view->scroll, depths, terminal->height - 3);
	browser_draw_title(view->browser, view->inverted ? "Inverted flame graph" : "Flame graph");
	vector_foreach(box, &view->boxes) {
		struct pen pen = pen_at(terminal, 1 + box->depth - (int)view->scroll.top);

		if (pen.y < 1 || pen.y >= terminal->height - 2)
			continue;
		text.length = 0;
		output_text(&text, "▏");
		if (box->frame && box->frame->name && view->browser->shape.readable &&
		    text_width(box->frame->name) >= box->right - box->left)
			name_print_fitted(&text, box->frame->name, box->right - box->left - 1);
		else
			print_box_name(&text, box);
		pen.x = box->left;
		pen_put_field(&pen, box_style(view, box), output_string(&text),
			      box->right - box->left);
	}
	draw_status(view, &view->boxes.items[view->selected]);
	browser_draw_hints(
		view->browser,
		"? help  Arrows move  Enter zoom  Esc zoom out  / search  i invert  a annotate");
}

static void zoom_in(struct view *view)
{
	const struct box *box = &view->boxes.items[view->selected];

	if ((size_t)box->depth > view->path.count)
		vector_add(&view->zooms, (u32)view->path.count);
	while (view->zooms.count && *vector_last(&view->zooms) >= (u32)box->depth)
		view->zooms.count--;
	vector_reserve(&view->path, (size_t)box->depth);
	view->path.count = (size_t)box->depth;
	view->scroll.top = (size_t)MAX(box->depth - 2, 0);
	for (; box->frame; box = &view->boxes.items[box->parent])
		view->path.items[box->depth - 1] = view->identities[box->frame->function];
	lay_out(view);
}

static void zoom_out(struct view *view)
{
	view->path.count = view->zooms.count ? view->zooms.items[--view->zooms.count] : 0;
	view->scroll.top = 0;
	lay_out(view);
}

static void move_sideways(struct view *view, int step)
{
	for (size_t i = view->selected + (size_t)step; i < view->boxes.count; i += (size_t)step) {
		if (view->boxes.items[i].depth == view->boxes.items[view->selected].depth) {
			view->selected = i;
			return;
		}
	}
}

static void move_vertically(struct view *view, int distance)
{
	for (; distance < 0 && view->selected; distance++)
		view->selected = view->boxes.items[view->selected].parent;
	for (; distance > 0 && view->selected + 1 < view->boxes.count &&
	       view->boxes.items[view->selected + 1].parent == view->selected;
	     distance--)
		view->selected++;
}

static void search(struct view *view, bool ask)
{
	char *typed = ask ? dialog_prompt(view->browser, "Search: ", view->sought) : NULL;

	if (typed) {
		free(view->sought);
		view->sought = typed;
		find_matches(view);
	}
	if ((ask && !typed) || !view->sought || !*view->sought)
		return;
	for (size_t i = 1; i <= view->boxes.count; i++) {
		size_t next = (view->selected + i) % view->boxes.count;

		if (is_match(view, &view->boxes.items[next])) {
			view->selected = next;
			return;
		}
	}
	browser_say(view->browser,
		    view->matched ? "The matches are too narrow to show. Zoom, or invert with i." :
				    "No function matches.");
}

static void take_key(struct view *view, int key)
{
	const struct frame *frame = view->boxes.items[view->selected].frame;
	int distance = key_distance(key, view->browser->terminal.height - 3);

	if (distance) {
		move_vertically(view, distance);
	} else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
		move_sideways(view, key == PRESS_LEFT ? -1 : 1);
	} else if (key == PRESS_ENTER) {
		zoom_in(view);
	} else if (key == PRESS_ESCAPE || key == PRESS_BACKSPACE) {
		zoom_out(view);
	} else if (key == 'i') {
		view->inverted ^= true;
		view->zooms.count = 0;
		zoom_out(view);
	} else if (key == 'R') {
		view->zooms.count = view->path.count = 0;
		browser_toggle_raw(view->browser);
	} else if (key == '/' || key == 'n') {
		search(view, key == '/' || !view->sought);
	} else if (key == 'a' || key == 'x') {
		(key == 'a' ? view_annotation_of : view_neighbours)(view->browser, frame);
	} else if (key == '\t' || key == PRESS_BACK_TAB) {
		browser_step_event(view->browser, key);
	} else if (key == '?' || key == 'h' || key == PRESS_HELP) {
		dialog_text(view->browser, "Keys", help);
	} else {
		browser_reject_key(view->browser, key);
	}
}

void view_flame(struct browser *browser)
{
	struct view view = { browser };

	if (!header_any(browser_header(browser), attr_has_stacks))
		browser_say(browser, "There are no stacks, so the graph is flat. Sample with -g.");
	for (;;) {
		draw(&view);

		int key = browser_key(browser);
		if (browser->quitting || key == 'q' || key == 'f' ||
		    (!view.path.count && (key == PRESS_ESCAPE || key == PRESS_BACKSPACE ||
					  (key == PRESS_LEFT && !view.selected))))
			break;
		take_key(&view, key);
	}
	selection_free(&view.selection);
	vector_free(&view.path);
	vector_free(&view.zooms);
	vector_free(&view.boxes);
	free(view.identities);
	free(view.matches);
	free(view.sought);
}
