// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu top, on a terminal or as one frame of text. */

#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "commands/commands.h"
#include "measure/activity.h"
#include "output/frame.h"

#define TEXT_COLUMNS	80

/* The whole frame, of which the terminal shows the rows from first_row on. */
static WINDOW *pad;
static int first_row;
/* The user has asked for the other view than the one that fits. */
static bool other_view;

static void put_text(enum style style, const char *text)
{
	(void)style;
	fputs(text, stdout);
}

static void print_frame(struct activity *activity, const struct options *options)
{
	uint64_t left = options->count ?: 1;

	while (left--) {
		if (!activity_next(activity))
			left = 0;
		activity_update(activity);
		frame_remember(&activity->monitor);
	}
	frame_draw(&(struct canvas){ TEXT_COLUMNS, put_text }, &activity->monitor, false);
}

static void put_on_pad(enum style style, const char *text)
{
	bool bold = style == STYLE_TITLE || style == STYLE_LOSS;
	/* It can end the row that it starts in, wrap, and begin a new one with a newline. */
	int most_rows = 3 + strlen(text) / COLS;

	if (getmaxy(pad) - getcury(pad) < most_rows)
		wresize(pad, 2 * getmaxy(pad) + most_rows, COLS);
	wattr_set(pad, bold ? A_BOLD : A_NORMAL, style, NULL);
	waddstr(pad, text);
}

static void paint(const struct monitor *monitor)
{
	int visible = MAX(LINES - 1, 1), rows;

	pad = must(newpad(LINES, COLS));
	frame_draw(&(struct canvas){ COLS, put_on_pad }, monitor,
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
static int read_keys(void)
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
	/* Otherwise curses polls the keyboard, and flushes, every few rows of an update. */
	typeahead(-1);
	nodelay(stdscr, true);
	start_color();
	use_default_colors();
	for (enum style style = STYLE_TITLE; style < NR_STYLES; style++)
		init_pair(style, colours[style], -1);
}

/* Call it after activity_start(), since curses takes over the signals that have no handler. */
static void show_live(struct activity *activity, const struct options *options)
{
	int keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
	uint64_t intervals = 0;

	enter_screen();
	paint(&activity->monitor);
	while (!options->count || intervals < options->count) {
		enum wakeup wakeup = activity_wait(activity, keyboard);
		int keys = wakeup != WAKE_STOP && keyboard >= 0 ? read_keys() : 0;

		if (wakeup == WAKE_STOP || keys < 0)
			break;
		if (wakeup == WAKE_TICK) {
			activity_update(activity);
			frame_remember(&activity->monitor);
			intervals++;
		}
		if (wakeup == WAKE_TICK || keys)
			paint(&activity->monitor);
	}
	leave_screen();
}

void run_top(const struct options *options)
{
	bool records = options->format == FORMAT_JSON || options->format == FORMAT_CSV;
	struct activity activity = {
		.monitor.wanted = options->events,
		.monitor.devices = options->devices,
		.monitor.quiet = !records,
	};

	activity_start(&activity, options->interval_ns);
	if (records)
		print_records(&activity, options);
	else if (options->format == FORMAT_FRAME)
		print_frame(&activity, options);
	else if (isatty(STDOUT_FILENO))
		show_live(&activity, options);
	else
		die("standard output is not a terminal; use --frame, --json or --csv");
}
