#include "tui/browser.h"

#include "base/file.h"
#include "profile/naming.h"
#include "profile/trust.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

/* A Ctrl-C that comes just before we wait is seen this much later. */
#define IDLE_MS 200

static void gather_notes(struct browser *browser)
{
	text_vector_free(&browser->notes);
	trust_list(browser->profile, false, &browser->notes);
}

struct error *browser_open(struct browser *browser, struct notices *notices)
{
	TRY(terminal_open(&browser->terminal));
	browser->query.zoom = &browser->zoom;
	browser->generation = 1;
	browser->notices = notices;
	notices_divert(browser->notices, &browser->stray_notices);
	gather_notes(browser);
	return NULL;
}

void browser_close(struct browser *browser)
{
	terminal_close(&browser->terminal);
	if (browser->notices)
		notices_divert(browser->notices, NULL);
	vector_foreach(note, &browser->stray_notices)
		notice(browser->notices, "%s", *note);
	vector_foreach(note, &browser->notes)
		notice(browser->notices, "%s", *note);
	text_vector_free(&browser->stray_notices);
	text_vector_free(&browser->notes);
	filter_free(&browser->zoom);
	vector_free(&browser->events);
	free(browser->message);
	browser->message = NULL;
}

static int next_key(struct browser *browser, bool updates)
{
	int key = PRESS_NOTHING;

	while (key == PRESS_NOTHING && !browser->quitting) {
		key = terminal_key(&browser->terminal, browser->live ? LIVE_PUMP_MS : IDLE_MS);
		if (browser->live)
			browser->error = live_pump(browser->live);
		browser->quitting = key == PRESS_INTERRUPT || browser->error;
		/* Never together with a key, which is meant for what was on the screen. */
		if (key == PRESS_NOTHING && updates && !browser->paused && browser->live &&
		    browser->live->due) {
			live_update(browser->live);
			gather_notes(browser);
			browser->generation++;
			break;
		}
	}
	if (key != PRESS_NOTHING && key != PRESS_RESIZE) {
		free(browser->message);
		browser->message = NULL;
	}
	return browser->quitting ? PRESS_INTERRUPT : key;
}

int browser_key(struct browser *browser)
{
	int key = next_key(browser, true);

	return key == PRESS_RESIZE ? PRESS_NOTHING : key;
}

int browser_wait(struct browser *browser)
{
	return next_key(browser, false);
}

void browser_say(struct browser *browser, const char *format, ...)
{
	va_list arguments;

	free(browser->message);
	va_start(arguments, format);
	if (vasprintf(&browser->message, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);
}

void browser_reject_key(struct browser *browser, int key)
{
	AUTO_OUTPUT struct output name = { 0 };

	if (key == PRESS_NOTHING || key == PRESS_INTERRUPT)
		return;
	terminal_spell(&name, key);
	browser_say(browser, "Unknown key '%s'. Press h to see the keys.", output_string(&name));
}

void browser_draw_bar(struct browser *browser, int y, const char *text)
{
	struct pen pen = pen_at(&browser->terminal, y);

	pen_put_field(&pen, STYLE_BAR, text, pen.right);
}

void browser_draw_title(struct browser *browser, const char *name)
{
	AUTO_OUTPUT struct output text = { 0 };

	output_printf(&text, "%s of event '%s'", name,
		      browser_header(browser)
			      ->events.items[browser->events.items[browser->event].first]
			      ->name);
	browser_describe_zoom(browser, &text);
	browser_draw_bar(browser, 0, output_string(&text));
}

void browser_draw_notes(struct browser *browser, char key, const text_vector *notes)
{
	struct pen pen = pen_at(&browser->terminal, browser->terminal.height - 2);
	AUTO_FREE char *text =
		notes->count ? format_text("! (%c for all) %s", key, notes->items[0]) : NULL;

	if (text)
		pen_put_field(&pen, STYLE_HOT, text, pen.right);
}

void browser_draw_hints(struct browser *browser, const char *hints)
{
	struct pen pen = pen_at(&browser->terminal, browser->terminal.height - 1);

	pen_put_field(&pen, browser->message ? STYLE_SELECTED : STYLE_BAR,
		      browser->message ?: hints, pen.right);
}

static void describe_names(struct output *out, const char *label, const text_vector *names)
{
	vector_foreach(name, names)
		output_printf(out, "%s%s", name == names->items ? label : ",", *name);
}

static void describe_numbers(struct output *out, const char *label, const int_vector *numbers)
{
	vector_foreach(number, numbers)
		output_printf(out, "%s%d", number == numbers->items ? label : ",", *number);
}

static const char *thread_name(const struct profile *profile, s32 tid)
{
	vector_foreach(tally, &profile->tallies)
		if (tally->context->tid == tid)
			return tally->context->last_comm;
	return "";
}

void browser_describe_zoom(const struct browser *browser, struct output *out)
{
	const struct filter *zoom = &browser->zoom;

	describe_names(out, ", Thread: ", &zoom->comms);
	vector_foreach(tid, &zoom->tids)
		output_printf(out, ", Thread: %s(%d)", thread_name(browser->profile, *tid), *tid);
	describe_numbers(out, ", Process: ", &zoom->pids);
	describe_names(out, ", DSO: ", &zoom->dsos);
	describe_names(out, ", Symbol: ", &zoom->symbols);
	describe_numbers(out, ", CPU: ", &zoom->cpus);
	output_text(out, browser->shape.readable ? "" : ", raw");
}

void browser_select(const struct browser *browser, struct selection *selection)
{
	selection_free(selection);
	selection_make(selection, browser->profile, browser->events.items[browser->event],
		       &browser->zoom);
}

void browser_toggle_raw(struct browser *browser)
{
	unsigned earlier = browser->shape.readable;

	browser->shape.readable = earlier ? 0 : browser->readable_before ?: READABLE_ALL;
	if (!earlier && !browser->readable_before)
		profile_add_lines(browser->profile, browser->catalog);
	browser->readable_before = earlier;
	browser->shape.knows_both_names = true;
	profile_shape(browser->profile, &browser->shape);
	browser->generation++;
	browser_say(browser,
		    earlier ? "Names and stacks are raw, as perf shows them. R simplifies them." :
			      "Names and stacks are simplified. R shows them raw.");
}

void browser_step_event(struct browser *browser, int key)
{
	size_t count = browser->events.count;

	if (count == 1)
		browser_say(browser, "There is no other event to show.");
	browser->event = (browser->event + (key == PRESS_BACK_TAB ? count - 1 : 1)) % count;
	browser->generation++;
}

void browser_save(struct browser *browser, const char *name, const struct output *text)
{
	struct new_file file;
	struct error *error =
		new_file_begin(&file, name, file_usual_mode()) ?:
			new_file_end(&file, file_write_all(file.fd, text->data, text->length));

	if (error)
		browser_say(browser, "%s", error->message);
	else
		browser_say(browser, "Wrote %s", name);
	error_free(error);
}

int key_distance(int key, int page)
{
	page = MAX(page, 1);
	switch (key) {
	case PRESS_UP:
		return -1;
	case PRESS_DOWN:
		return 1;
	case PRESS_PAGE_UP:
		return -page;
	case PRESS_PAGE_DOWN:
	case ' ':
		return page;
	case PRESS_HOME:
		return -INT32_MAX;
	case PRESS_END:
		return INT32_MAX;
	default:
		return 0;
	}
}

static size_t moved(size_t place, int distance, size_t count)
{
	return (size_t)MAX(MIN((s64)place + distance, (s64)count - 1), 0);
}

bool scroll_by_key(struct scroll *scroll, int key, size_t count, int height)
{
	int distance = key_distance(key, height);

	scroll->cursor = moved(scroll->cursor, distance, count);
	if (abs(distance) > 1)
		scroll->top = moved(scroll->top, distance, count);
	return distance;
}

void scroll_settle(struct scroll *scroll, size_t count, int height)
{
	height = MAX(height, 1);
	scroll->cursor = moved(scroll->cursor, 0, count);
	scroll->top = MIN(scroll->top, MIN(scroll->cursor, moved(count, -height, count)));
	scroll->top = MAX(scroll->top, moved(scroll->cursor, 1 - height, count));
}
