#include "tui/terminal.h"

#include "base/library.h"
#include "base/output.h"
#include "base/text.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <unistd.h>
#include <wctype.h>

#define CALL(curses, function, ...) LIBRARY_CALL((curses)->library, function, __VA_ARGS__)
#define ESCAPE_DELAY_MS 25
#define CTRL_L ('L' - '@')
#define STYLE_COUNT (STYLE_FLAME + FLAME_STYLES)

struct curses {
	const struct terminal_guard *guard;
	void *library;
	FILE *keyboard;
	SCREEN *screen;
	WINDOW *window;
	bool is_utf8, colored;
	VECTOR(wchar_t) run;
};

struct look {
	attr_t uncolored, colored;
	short ink, paper, paper_of_256;
};

static const struct look looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { A_NORMAL, A_NORMAL, -1, -1 },
	[STYLE_BAR] = { A_REVERSE, A_NORMAL, COLOR_WHITE, COLOR_BLUE, 24 },
	[STYLE_SELECTED] = { A_REVERSE | A_BOLD, A_REVERSE | A_BOLD, -1, -1 },
	[STYLE_BOLD] = { A_BOLD, A_BOLD, -1, -1 },
	[STYLE_FAINT] = { A_DIM, A_DIM, -1, -1 },
	[STYLE_WARM] = { A_NORMAL, A_NORMAL, COLOR_GREEN, -1 },
	[STYLE_HOT] = { A_BOLD, A_NORMAL, COLOR_RED, -1 },
	[STYLE_ACCENT] = { A_NORMAL, A_NORMAL, COLOR_CYAN, -1 },
	[STYLE_MATCH] = { A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_MAGENTA, 213 },
	[STYLE_KERNEL_FLAME] = { A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 110 },
	[STYLE_FLAME] = { A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 221 },
	{ A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_RED, 209 },
	{ A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 215 },
	{ A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_GREEN, 180 },
};

static void start_colors(struct curses *curses)
{
	const char *refusal = getenv("NO_COLOR");

	curses->colored = !(refusal && *refusal) &&
			  LIBRARY_FUNCTION(curses->library, has_colors)() &&
			  LIBRARY_FUNCTION(curses->library, start_color)() == OK &&
			  LIBRARY_FUNCTION(curses->library, use_default_colors)() == OK;

	bool many = CALL(curses, tigetnum, "colors") >= 256;
	for (size_t i = 1; curses->colored && i < STYLE_COUNT; i++)
		CALL(curses, init_pair, (short)i, looks[i].ink,
		     (short)(many && looks[i].paper_of_256 ? looks[i].paper_of_256 :
							     looks[i].paper));
}

static void prepare_farewell(const struct curses *curses)
{
	static const char *const undoings[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	AUTO_OUTPUT struct output farewell = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(undoings); i++) {
		const char *sequence = CALL(curses, tigetstr, undoings[i]) ?: "";

		/* A dollar sign starts a pause for terminals of the past. */
		output_bytes(&farewell, sequence, strcspn(sequence, "$"));
	}
	curses->guard->set_farewell(output_string(&farewell));
}

static struct error *start_curses(struct curses *curses)
{
	TRY(library_load(LIBRARY_NCURSESW, &curses->library));
	curses->keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!curses->keyboard || !isatty(STDOUT_FILENO))
		return error_new("the browser needs a terminal. Use --stdio for text.");
	setlocale(LC_CTYPE, "");
	curses->is_utf8 = text_equal(nl_langinfo(CODESET), "UTF-8");
	curses->guard->begin(fileno(curses->keyboard));
	curses->screen = CALL(curses, newterm, NULL, stdout, curses->keyboard);
	if (curses->screen && CALL(curses, tigetstr, "cup"))
		return NULL;
	if (curses->screen)
		LIBRARY_FUNCTION(curses->library, endwin)();
	curses->guard->end();
	return error_new("the terminal '%s' is unknown, or cannot move its cursor. Set TERM, or "
			 "use --stdio.",
			 getenv("TERM") ?: "");
}

static void free_curses(struct curses *curses)
{
	if (curses->screen)
		CALL(curses, delscreen, curses->screen);
	if (curses->keyboard && curses->keyboard != stdin)
		fclose(curses->keyboard);
	setlocale(LC_CTYPE, "C");
	vector_free(&curses->run);
	free(curses);
}

struct error *terminal_open(struct terminal *terminal)
{
	struct curses *curses = NEW(struct curses);

	curses->guard = terminal->guard;

	struct error *error = start_curses(curses);
	if (error) {
		free_curses(curses);
		return error;
	}
	terminal->curses = curses;
	prepare_farewell(curses);
	start_colors(curses);
	LIBRARY_FUNCTION(curses->library, cbreak)();
	LIBRARY_FUNCTION(curses->library, noecho)();
	CALL(curses, curs_set, 0);
	CALL(curses, set_escdelay, ESCAPE_DELAY_MS);
	curses->window = CALL(curses, newwin, 0, 0, 0, 0);
	CALL(curses, keypad, curses->window, true);
	terminal_clear(terminal);
	return NULL;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal->curses)
		return;
	LIBRARY_FUNCTION(terminal->curses->library, endwin)();
	terminal->guard->end();
	free_curses(terminal->curses);
	terminal->curses = NULL;
}

void terminal_clear(struct terminal *terminal)
{
	const struct curses *curses = terminal->curses;

	CALL(curses, werase, curses->window);
	terminal->height = CALL(curses, getmaxy, curses->window);
	terminal->width = CALL(curses, getmaxx, curses->window);
}

static const struct {
	int theirs, ours;
	const char *name;
} special_keys[] = {
	{ KEY_UP, PRESS_UP, "Up" },
	{ KEY_DOWN, PRESS_DOWN, "Down" },
	{ KEY_LEFT, PRESS_LEFT, "Left" },
	{ KEY_RIGHT, PRESS_RIGHT, "Right" },
	{ KEY_PPAGE, PRESS_PAGE_UP, "PgUp" },
	{ KEY_NPAGE, PRESS_PAGE_DOWN, "PgDn" },
	{ KEY_HOME, PRESS_HOME, "Home" },
	{ KEY_END, PRESS_END, "End" },
	{ KEY_BTAB, PRESS_BACK_TAB, "Shift-Tab" },
	{ KEY_BACKSPACE, PRESS_BACKSPACE, "Backspace" },
	{ KEY_F(1), PRESS_HELP, "F1" },
	{ KEY_ENTER, PRESS_ENTER, "Enter" },
	{ KEY_RESIZE, PRESS_RESIZE, "" },
	{ -1, '\t', "Tab" },
	{ -1, PRESS_OTHER, "that key" },
};

int terminal_key(struct terminal *terminal, int milliseconds)
{
	const struct curses *curses = terminal->curses;
	wint_t key = 0;

	CALL(curses, wtimeout, curses->window, milliseconds);
	int kind = curses->guard->is_interrupted() ? ERR :
						     CALL(curses, wget_wch, curses->window, &key);
	if (kind == ERR)
		return curses->guard->is_interrupted() || !isatty(STDOUT_FILENO) ? PRESS_INTERRUPT :
										   PRESS_NOTHING;
	if (kind == OK && key == CTRL_L) {
		CALL(curses, clearok, curses->window, true);
		return PRESS_RESIZE;
	}
	if (kind == OK)
		return key == 0x7f || key == '\b' ? PRESS_BACKSPACE : (int)key;
	for (size_t i = 0; i < ARRAY_SIZE(special_keys); i++)
		if (special_keys[i].theirs == (int)key)
			return special_keys[i].ours;
	return PRESS_OTHER;
}

void terminal_spell(struct output *out, int key)
{
	for (size_t i = 0; i < ARRAY_SIZE(special_keys); i++) {
		if (special_keys[i].ours == key) {
			output_text(out, special_keys[i].name);
			return;
		}
	}
	locale_t earlier = uselocale(utf8_locale());
	if (key < ' ')
		output_printf(out, "Ctrl-%c", key + '@');
	else
		output_printf(out, "%lc", (wint_t)key);
	uselocale(earlier);
}

/* Our own signs have stand-ins for terminals that are not UTF-8. */
static wchar_t plain_form(wchar_t character)
{
	static const wchar_t signs[] = L"│─┌┐└┘├→←↑↓…▏";
	const wchar_t *sign = wcschr(signs, character);

	return sign ? L"|-+++++><^v~|"[sign - signs] : L'?';
}

/* These change the direction of what follows, or break the line. */
static bool is_format_control(wchar_t character)
{
	return (character >= 0x200e && character <= 0x200f) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* Takes a character off the text, and gives what is drawn for it. */
static wchar_t next_character(const struct curses *curses, const char **text, int *width)
{
	wchar_t character = (u8) * *text;
	size_t size = 1;

	*width = 1;
	if (character < 0x80) {
		++*text;
		return character >= ' ' && character != 0x7f ? character : L'?';
	}
	locale_t earlier = uselocale(utf8_locale());
	size = mbrtowc(&character, *text, MB_LEN_MAX, &(mbstate_t){ 0 });
	uselocale(earlier);
	*text += size > MB_LEN_MAX ? 1 : size;
	if (size > MB_LEN_MAX || is_format_control(character))
		return L'?';
	if (!curses->is_utf8 || !iswprint((wint_t)character) || wcwidth(character) < 0)
		return plain_form(character);
	*width = wcwidth(character);
	return character;
}

int terminal_measure(struct terminal *terminal, const char *text)
{
	int columns = 0;

	for (int width; *text; columns += width)
		next_character(terminal->curses, &text, &width);
	return columns;
}

size_t terminal_fit(struct terminal *terminal, const char *text, int columns)
{
	const char *end = text;

	for (const char *next = text; *next; end = next) {
		int width;

		next_character(terminal->curses, &next, &width);
		if ((columns -= width) < 0 && end > text)
			break;
	}
	return (size_t)(end - text);
}

struct pen pen_at(struct terminal *terminal, int y)
{
	return (struct pen){ .terminal = terminal, .y = y, .right = terminal->width };
}

void pen_put(struct pen *pen, enum style style, const char *text)
{
	struct curses *curses = pen->terminal->curses;
	int start = MAX(pen->x, pen->left), right = MIN(pen->right, pen->terminal->width);

	curses->run.count = 0;
	for (int width; *text && pen->x <= right; pen->x += width) {
		wchar_t character = next_character(curses, &text, &width);

		if (pen->x >= pen->left && pen->x + width <= right && (width || curses->run.count))
			vector_add(&curses->run, character);
		else if (width > 1 && pen->x + width > pen->left && pen->x < right)
			vector_add(&curses->run, L' ');
	}
	if (!curses->run.count || CALL(curses, wmove, curses->window, pen->y, start) != OK)
		return;
	CALL(curses, wattr_set, curses->window,
	     curses->colored ? looks[style].colored : looks[style].uncolored,
	     (short)(curses->colored ? style : 0), NULL);
	CALL(curses, waddnwstr, curses->window, curses->run.items, (int)curses->run.count);
}

void pen_put_field(struct pen *pen, enum style style, const char *text, int width)
{
	struct pen field = *pen;
	bool cut = width > 2 && text[terminal_fit(pen->terminal, text, width)];

	pen->x += width;
	field.right = MIN(pen->right, pen->x - cut);
	pen_put(&field, style, text);
	pen_pad(&field, style, pen->x);
	field.x = pen->x - 1;
	field.right = pen->right;
	pen_put(&field, style, cut ? "…" : "");
}

void pen_pad(struct pen *pen, enum style style, int x)
{
	AUTO_OUTPUT struct output blanks = { 0 };

	output_repeat(&blanks, ' ', MIN(x, pen->right) - pen->x);
	pen_put(pen, style, output_string(&blanks));
	pen->x = MAX(pen->x, x);
}
