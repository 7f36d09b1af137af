// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu top, on a terminal or as one frame of text. */

#include <curses.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "commands/commands.h"
#include "formats/frame.h"
#include "ticker.h"

#define TEXT_COLUMNS	80

/* The whole frame, of which the terminal shows the rows from first_row on. */
static WINDOW *pad;
static int first_row;

static void put_text(enum style style, const char *text)
{
	(void)style;
	fputs(text, stdout);
}

static void print_frame(struct monitor *monitor, const struct options *options)
{
	uint64_t left = options->count ?: 1;
	struct ticker ticker;

	ticker_start(&ticker, options->interval_ns);
	while (left--) {
		if (!ticker_next(&ticker))
			left = 0;
		monitor_update(monitor);
		frame_remember(monitor);
	}
	frame_draw(&(struct canvas){ TEXT_COLUMNS, put_text }, monitor);
}

static void put_on_pad(enum style style, const char *text)
{
	bool bold = style == STYLE_TITLE || style == STYLE_LOSS;

	/* No text is longer than a page of sysfs, so this is room enough at any width. */
	if (getmaxy(pad) - getcury(pad) < 2 + 4096 / COLS)
		wresize(pad, 2 * getmaxy(pad) + 4096 / COLS, COLS);
	wattr_set(pad, bold ? A_BOLD : A_NORMAL, style, NULL);
	waddstr(pad, text);
}

static void paint(const struct monitor *monitor)
{
	int visible = MAX(LINES - 1, 1), rows;

	pad = must(newpad(LINES, COLS));
	frame_draw(&(struct canvas){ COLS, put_on_pad }, monitor);
	rows = getcury(pad);
	first_row = MAX(MIN(first_row, rows - visible), 0);

	erase();
	mvaddstr(LINES - 1, 0, "q quit   ! lost samples   ^ above 100 %");
	if (rows > visible)
		printw("   arrows scroll (%d/%d)", first_row + visible, rows);
	wnoutrefresh(stdscr);
	pnoutrefresh(pad, first_row, 0, 0, 0, visible - 1, COLS - 1);
	doupdate();
	delwin(pad);
}

/* Returns false to quit. */
static bool read_keys(void)
{
	for (;;) {
		switch (getch()) {
		case ERR:
			return true;
		case 'q':
			return false;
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

static void leave_screen(void)
{
	endwin();
}

static void enter_screen(void)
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
	before_failing = leave_screen;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	start_color();
	use_default_colors();
	for (enum style style = STYLE_TITLE; style < NR_STYLES; style++)
		init_pair(style, colours[style], -1);
}

static void show_live(struct monitor *monitor, const struct options *options)
{
	int keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
	uint64_t intervals = 0;
	struct ticker ticker;

	/* First, since curses takes over the signals that have no handler yet. */
	ticker_start(&ticker, options->interval_ns);
	enter_screen();
	while (!options->count || intervals < options->count) {
		enum wakeup wakeup;

		paint(monitor);
		wakeup = ticker_wait(&ticker, keyboard);
		if (wakeup == WAKE_STOP || (keyboard >= 0 && !read_keys()))
			break;
		if (wakeup == WAKE_TICK) {
			monitor_update(monitor);
			frame_remember(monitor);
			intervals++;
		}
	}
	leave_screen();
}

void run_top(const struct options *options)
{
	struct monitor monitor = { .wanted = options->events, .quiet = true };

	if (options->format == FORMAT_JSON || options->format == FORMAT_CSV) {
		run_records(options);
		return;
	}

	monitor_start(&monitor);
	if (options->format == FORMAT_FRAME)
		print_frame(&monitor, options);
	else if (isatty(STDOUT_FILENO))
		show_live(&monitor, options);
	else
		die("standard output is not a terminal; use --frame, --json or --csv");
}
