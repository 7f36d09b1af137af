// SPDX-License-Identifier: GPL-2.0
/* top's frame on a terminal. */

#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/frame.h"
#include "output/screen.h"

/* The terminal shows the rows of the whole frame, which is on the pad, from first_row on. */
static int first_row;
static WINDOW *pad;
/* The user has asked for the other view than the one that fits. */
static bool other_view;

static void put_on_pad(enum style style, const char *text)
{
	bool bold = style == STYLE_TITLE || style == STYLE_LOSS;
	size_t length = strlen(text);
	/* The text can end the row that it starts in, wrap, and begin another with a newline. */
	int most_rows = 3 + length / COLS;
	wchar_t *wide = must(reallocarray(NULL, length + 1, sizeof(*wide)));

	if (getmaxy(pad) - getcury(pad) < most_rows)
		wresize(pad, 2 * getmaxy(pad) + most_rows, COLS);
	wattr_set(pad, bold ? A_BOLD : A_NORMAL, style, NULL);
	/* curses decodes byte by byte, at several times the cost, but can show invalid ones. */
	if (mbstowcs(wide, text, length + 1) == (size_t)-1)
		waddstr(pad, text);
	else
		waddwstr(pad, wide);
	free(wide);
}

static bool is_past_view(void)
{
	return getcury(pad) >= MAX(first_row, 0) + LINES;
}

void screen_paint(const struct monitor *monitor)
{
	int visible = MAX(LINES - 1, 1), rows;

	pad = must(newpad(LINES, COLS));
	frame_draw(&(struct canvas){ COLS, put_on_pad, is_past_view }, monitor,
		   frame_fits(monitor, visible) == other_view);
	rows = getcury(pad);
	first_row = MAX(MIN(first_row, rows - visible), 0);

	mvaddstr(LINES - 1, 0, "q quit   v view   ! doubtful   ^ above 100 %");
	if (rows > visible)
		printw("   arrows scroll (%d/%d)", first_row + visible, rows);
	clrtoeol();
	wnoutrefresh(stdscr);
	pnoutrefresh(pad, first_row, 0, 0, 0, visible - 1, COLS - 1);
	doupdate();
	delwin(pad);
}

/* Returns how many keys there were, a new size being one, or -1 to quit. */
int screen_read_keys(void)
{
	for (int count = 0;; count++) {
		switch (getch()) {
		case ERR:
			return count;
		case 'q':
			return -1;
		case 'v':
			other_view = !other_view;
			break;
		case KEY_UP:
			first_row--;
			break;
		case KEY_DOWN:
			first_row++;
			break;
		case KEY_PPAGE:
			first_row -= LINES - 1;
			break;
		case KEY_NPAGE:
			first_row += LINES - 1;
			break;
		}
	}
}

void screen_leave(void)
{
	endwin();
}

void screen_enter(void)
{
	static const short colours[NR_STYLES] = {
		[STYLE_TITLE] = -1,
		[STYLE_LOAD] = COLOR_GREEN,
		[STYLE_TRAFFIC] = COLOR_CYAN,
		[STYLE_CAVEAT] = COLOR_YELLOW,
		[STYLE_LOSS] = COLOR_RED,
	};

	if (!newterm(NULL, stdout, stdin))
		die("cannot drive a terminal of type '%s'; set TERM, or use --frame",
		    getenv("TERM") ?: "");
	before_failing = screen_leave;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	/* Otherwise curses polls the keyboard, and flushes, every few rows of an update. */
	typeahead(-1);
	nodelay(stdscr, true);
	start_color();
	use_default_colors();
	for (enum style style = STYLE_TITLE; style < NR_STYLES; style++)
		init_pair(style, colours[style], -1);
}
