// SPDX-License-Identifier: GPL-2.0
/* GPU time by call stack, as folded stacks or as a flame graph. */

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/flame.h"

/* In pixels. */
#define MARGIN		14
#define WIDTH		880
#define ROW		19
#define LETTER		7.3
#define PADDING		4
#define NARROWEST	0.1

static const char style[] =
	"text{font:12px monospace;fill:#1a202c}.title{font:bold 13px sans-serif}\n"
	".note{font:11px sans-serif;fill:#666}.share{text-anchor:end}\n"
	"g rect{stroke:#fff}g:hover rect{stroke:#1a202c}\n"
	".process{fill:#d9dce1}.program{fill:#f6ad55}.library{fill:#b4d3f0}.remark{fill:#f59c9c}\n";

static const char *const classes[] = {
	[STACK_PROCESS] = "process", [STACK_PROGRAM] = "program",
	[STACK_LIBRARY] = "library", [STACK_REMARK] = "remark",
};

/* The calls that lead to a stack, the innermost first. */
struct path {
	const struct stack *stack;
	const struct path *caller;
};

struct graph {
	FILE *file;
	uint64_t ns;
};

static void print_path(FILE *file, const struct path *path)
{
	if (path->caller) {
		print_path(file, path->caller);
		fputc(';', file);
	}
	for (const char *letter = path->stack->name; *letter; letter++) {
		if (*letter == ';')
			fputs("\\x3b", file);
		else
			fputc(*letter, file);
	}
}

static void fold_callees(FILE *file, const struct stack *stack, const struct path *caller)
{
	for (const struct stack *callee = stack->callees; callee; callee = callee->next) {
		struct path path = { callee, caller };

		if (callee->own_ns) {
			print_path(file, &path);
			fprintf(file, " %ju\n", (uintmax_t)callee->own_ns);
		}
		fold_callees(file, callee, &path);
	}
}

void write_folded(FILE *file, const struct stack *root)
{
	fold_callees(file, root, NULL);
}

static double width_of(const struct graph *graph, const struct stack *stack)
{
	return (double)(WIDTH - 2 * MARGIN) * stack->ns / graph->ns;
}

static int count_rows(const struct graph *graph, const struct stack *stack)
{
	int rows = 0;

	for (const struct stack *callee = stack->callees; callee; callee = callee->next) {
		int own = width_of(graph, callee) >= NARROWEST ? 1 + count_rows(graph, callee) : 0;

		rows = MAX(rows, own);
	}
	return rows;
}

static void draw_label(FILE *file, const char *class, double x, int y, const char *text)
{
	fprintf(file, "<text class='%s' x='%.1f' y='%d'>", class, x, y + ROW - 5);
	print_markup(file, text);
	fputs("</text>", file);
}

/* Draws as much of the name as fits into @room letters, and returns how many are left. */
static int draw_name(FILE *file, double x, int y, const char *name, int room)
{
	const char *end = name;
	char *text;

	for (; *end && room > 0; room--)
		end += first_character(end).length;
	if (!*end) {
		draw_label(file, "name", x, y, name);
		return room;
	}
	/* The last letter that fits gives way to an ellipsis. */
	while (end > name && (*--end & 0xc0) == 0x80)
		continue;
	text = format_text("%.*s\u2026", (int)(end - name), name);
	if (end - name > 1)
		draw_label(file, "name", x, y, text);
	free(text);
	return 0;
}

/* A share is written where it differs from the caller's, and is always there to point at. */
static void draw_stack(const struct graph *graph, const struct stack *stack, bool with_share,
		       double x, int y)
{
	double width = width_of(graph, stack), percent = 100.0 * stack->ns / graph->ns;
	char *share = format_text("%.0f %%", percent);
	FILE *file = graph->file;
	int room;

	fputs("<g><title>", file);
	print_markup(file, stack->name);
	fprintf(file, ": %.3f ms, %.2f %%</title>", (double)stack->ns / NSEC_PER_MSEC, percent);
	fprintf(file, "<rect class='%s' x='%.1f' y='%d' width='%.1f' height='%d' rx='2'/>",
		classes[stack->kind], x, y, width, ROW);
	room = draw_name(file, x + PADDING, y, stack->name, (width - 2 * PADDING) / LETTER);
	if (with_share && room > (int)strlen(share))
		draw_label(file, "share", x + width - PADDING, y, share);
	fputs("</g>\n", file);
	free(share);
}

static void draw_callees(const struct graph *graph, const struct stack *stack, double x, int y)
{
	for (const struct stack *callee = stack->callees; callee; callee = callee->next) {
		if (width_of(graph, callee) >= NARROWEST) {
			draw_stack(graph, callee, callee->ns != stack->ns, x, y);
			draw_callees(graph, callee, x, y - ROW);
		}
		x += width_of(graph, callee);
	}
}

/* @title and @notes must be printable. */
void write_flame_graph(FILE *file, const struct stack *root, const char *title, char **notes,
		       size_t nr_notes)
{
	struct graph graph = { file, root->ns };
	int bottom = MARGIN + ROW * (count_rows(&graph, root) + 1) + ROW / 2;
	int height = bottom + ROW * (nr_notes + 1) + MARGIN;

	fprintf(file, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d'", WIDTH,
		height);
	fprintf(file, " viewBox='0 0 %d %d'>\n<style>%s</style>\n", WIDTH, height, style);
	fputs("<rect width='100%' height='100%' fill='#fff'/>\n", file);
	draw_label(file, "title", MARGIN, MARGIN, title);
	fputc('\n', file);
	draw_callees(&graph, root, MARGIN, bottom - ROW);
	draw_label(file, "note", MARGIN, bottom + PADDING,
		   "Width is GPU time, and callers are below. Orange: program. Blue: library.");
	for (size_t i = 0; i < nr_notes; i++)
		draw_label(file, "note", MARGIN, bottom + PADDING + ROW * (i + 1), notes[i]);
	fputs("\n</svg>\n", file);
}
