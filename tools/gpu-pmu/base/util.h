/* SPDX-License-Identifier: GPL-2.0 */
/* Failures, memory, text and small files. */
#ifndef UTIL_H
#define UTIL_H

#include <glob.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define NSEC_PER_SEC		1000000000ULL
#define NSEC_PER_MSEC		1000000ULL
#define EXIT_USAGE		2
#define EXIT_NOTHING_TO_MEASURE	3

#define __noreturn		__attribute((noreturn))
#define __printf(string, first)	__attribute((format(printf, string, first)))
#define __constructor		__attribute__((__constructor__))

/* @length is 0 for bytes that are no UTF-8. Only a @visible one is safe for a terminal. */
struct character {
	uint32_t code;
	int length;
	bool visible;
};

/* Returns the order of two numbers, as qsort() and tsearch() want it. */
static inline int compare_numbers(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

/* If set, runs before a fatal message, for example to end a display that would hide it. */
extern void (*before_failing)(void);

/* These print one line to standard error, whatever their arguments hold. */
__printf(1, 2) void notice(const char *format, ...);
__printf(2, 3) __noreturn void fail(int status, const char *format, ...);
#define die(...)	fail(1, __VA_ARGS__)

/* Functions that allocate do not return if that fails. */
void *must(void *allocation);
void *append(void *array, size_t *length, size_t item_size);
void *tree_find_or_add(void **tree, const void *key, size_t size,
		       int (*compare)(const void *a, const void *b));
__printf(1, 2) char *format_text(const char *format, ...);
void set_text(char **text, char *replacement);
struct character first_character(const char *bytes);
char *printable(const char *bytes);
__printf(2, 3) void print_printable(FILE *file, const char *format, ...);
bool is_plain_ascii(const char *bytes);
bool record_can_hold(const char *name);
void replace_letter(char *text, char old, char new);
bool has_extension(const char *path, const char *extension);
int next_word(const char **text);
bool matches_any(const char *patterns, const char *text);
const char *as_root(void);
char *read_text(const char *directory, const char *name);
char *read_printable(const char *directory, const char *name);
long long read_number(const char *directory, const char *name, long long otherwise);
char *resolve_link(const char *directory, const char *name);
bool file_exists(const char *directory, const char *name);
bool file_contains(const char *directory, const char *name, const char *word);
__printf(2, 3) void find_paths(glob_t *paths, const char *format, ...);
__printf(1, 2) char *find_first_path(const char *format, ...);

void set_file_limit(bool raised);
void print_quoted(FILE *file, const char *text);
void print_markup(FILE *file, const char *text);
void flush_output(FILE *file, const char *name);
void close_output(FILE *file, const char *name);

#endif
