/* Runs `sear script` on the recording, and pages through what it prints. Only what is looked at is
 * read. */
#include "base/file.h"
#include "base/text.h"
#include "tui/views.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_LINES 200000
#define SIDE_STEP 20

struct pager {
	pid_t child;
	FILE *pipe;
	text_vector lines;
};

static struct error *start(struct pager *pager, const text_vector *words)
{
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_system("cannot run the script");
	AUTO_CLOSE int childs_end = ends[1];
	pager->pipe = fdopen(ends[0], "r");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, childs_end, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, childs_end, STDERR_FILENO);

	int failure =
		posix_spawn(&pager->child, "/proc/self/exe", &actions, NULL, words->items, environ);
	posix_spawn_file_actions_destroy(&actions);
	return failure ? error_new("cannot run the script: %s", strerror(failure)) : NULL;
}

static void read_up_to(struct pager *pager, size_t count)
{
	AUTO_FREE char *line = NULL;

	for (size_t room = 0; pager->lines.count < MIN(count, MOST_LINES) &&
			      getline(&line, &room, pager->pipe) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		for (char *tab = line; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		vector_add(&pager->lines, copy_text(line));
	}
}

static void page(struct browser *browser, struct pager *pager, const char *title)
{
	struct terminal *terminal = &browser->terminal;
	struct scroll scroll = { 0 };

	for (int key = 0, shift = 0; key != 'q' && key != PRESS_ESCAPE && key != PRESS_INTERRUPT;) {
		terminal_clear(terminal);

		int height = terminal->height - 2;
		read_up_to(pager, key == PRESS_END ? MOST_LINES :
						     scroll.cursor + 3 * (size_t)terminal->height);
		if (key == PRESS_LEFT && !shift)
			return;
		if (key == PRESS_LEFT || key == PRESS_RIGHT)
			shift += key == PRESS_LEFT ? -SIDE_STEP : SIDE_STEP;
		else if (!scroll_by_key(&scroll, key, pager->lines.count, height) && key &&
			 key != PRESS_RESIZE)
			browser_say(browser, "Unknown key. The arrows scroll, and q goes back.");
		scroll_settle(&scroll, pager->lines.count, height);
		browser_draw_bar(browser, 0, title);
		for (size_t i = scroll.top;
		     i < pager->lines.count && i < scroll.top + (size_t)MAX(height, 0); i++) {
			struct pen pen = pen_at(terminal, (int)(i - scroll.top) + 1);

			pen.x = -shift;
			pen_put(&pen, i == scroll.cursor ? STYLE_SELECTED : STYLE_PLAIN,
				pager->lines.items[i]);
		}
		browser_draw_hints(
			browser,
			scroll.cursor + 1 == MOST_LINES ?
				"For more lines than these, run the command in a shell.  q back" :
				"Arrows, PgUp, PgDn scroll  q back");
		key = browser_wait(browser);
	}
}

static void run(struct browser *browser, const char *function, const char *arguments)
{
	SCOPED(text_vector_free) text_vector words = { 0 };
	AUTO_OUTPUT struct output title = { 0 };
	struct pager pager = { 0 };

	vector_foreach(word, browser->script_words)
		vector_add(&words, copy_text(*word));
	vector_foreach(tid, &browser->zoom.tids)
		vector_add(&words, format_text("--tid=%d", *tid));
	if (function)
		vector_add(&words, format_text("--symbols=%s", function));
	text_split(arguments, " ", &words);
	vector_foreach(word, &words)
		output_printf(&title, "%s ", *word);
	vector_add(&words, NULL);
	if (dialog_check(browser, start(&pager, &words))) {
		page(browser, &pager, output_string(&title));
		kill(pager.child, SIGKILL);
		waitpid(pager.child, NULL, 0);
	}
	if (pager.pipe)
		fclose(pager.pipe);
	text_vector_free(&pager.lines);
}

void view_scripts(struct browser *browser, const char *function)
{
	static const struct {
		const char *label, *arguments;
	} scripts[] = {
		{ "Show individual samples", "" },
		{ "Show individual samples with source lines", "-F +srcline" },
		{ "Show individual samples with processes and mappings",
		  "--show-task-events --show-mmap-events" },
		{ "Run `sear script` with options of your own, such as -s FILE.py", NULL },
	};
	SCOPED(text_vector_free) text_vector items = { 0 };

	if (!browser->script_words) {
		browser_say(browser, "Scripts read a file. Make one with `sear record`.");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		vector_add(&items, copy_text(scripts[i].label));
	if (function)
		vector_add(&items, format_text("Show the samples of %s", function));

	int choice = dialog_menu(browser, "Scripts", &items);
	if (choice == (int)ARRAY_SIZE(scripts)) {
		run(browser, function, "");
	} else if (choice != DIALOG_CANCELLED) {
		AUTO_FREE char *typed = scripts[choice].arguments ?
						NULL :
						dialog_prompt(browser, "sear script ", NULL);

		if (typed || scripts[choice].arguments)
			run(browser, NULL, typed ?: scripts[choice].arguments);
	}
}
