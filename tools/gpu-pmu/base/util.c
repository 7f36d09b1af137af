// SPDX-License-Identifier: GPL-2.0
/* Failures, memory, text and small files. */

#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "base/util.h"

void (*before_failing)(void);

void *must(void *allocation)
{
	/* Not die(), which allocates. */
	if (!allocation) {
		if (before_failing)
			before_failing();
		fputs("gpu-pmu: out of memory\n", stderr);
		exit(1);
	}
	return allocation;
}

static __printf(1, 0) char *format_arguments(const char *format, va_list arguments)
{
	char *text;

	return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_arguments(format, arguments);
	va_end(arguments);
	return text;
}

/* Frees *@text, and puts @replacement in its place. */
void set_text(char **text, char *replacement)
{
	free(*text);
	*text = replacement;
}

static locale_t utf8;

static void load_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* iswprint() accepts these, but they turn the text around them, break the line or take no room. */
static bool is_deceptive(wchar_t code)
{
	static const wchar_t ranges[][2] = {
		{ 0xad, 0xad }, { 0x61c, 0x61c }, { 0x180e, 0x180e }, { 0x200b, 0x200f },
		{ 0x2028, 0x202e }, { 0x2060, 0x206f }, { 0xfeff, 0xfeff }, { 0xfff9, 0xfffb },
		{ 0xe0000, 0xe007f },
	};

	for (size_t i = 0; i < sizeof(ranges) / sizeof(*ranges); i++) {
		if (code >= ranges[i][0] && code <= ranges[i][1])
			return true;
	}
	return false;
}

/* @bytes must not be empty. The user's locale has no say. */
struct character first_character(const char *bytes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	unsigned char byte = *bytes;
	struct character found = {};
	mbstate_t state = {};
	locale_t previous;
	wchar_t code;
	int length;

	if (byte < 0x80)
		return (struct character){ byte, 1, byte >= ' ' && byte <= '~' };

	pthread_once(&once, load_utf8);
	previous = uselocale(utf8);
	length = mbrtowc(&code, bytes, strnlen(bytes, 4), &state);
	if (length > 1 && code <= 0x10ffff)
		found = (struct character){ code, length, iswprint(code) && !is_deceptive(code) };
	uselocale(previous);
	return found;
}

static void print_message(char *message)
{
	for (char *rest = message; *rest;) {
		struct character next = first_character(rest);

		if (next.visible)
			rest += next.length;
		else
			*rest++ = '?';
	}
	fprintf(stderr, "gpu-pmu: %s\n", message);
	free(message);
}

void notice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message(format_arguments(format, arguments));
	va_end(arguments);
}

void fail(int status, const char *format, ...)
{
	va_list arguments;
	char *message;

	va_start(arguments, format);
	message = format_arguments(format, arguments);
	va_end(arguments);

	if (before_failing)
		before_failing();
	print_message(message);
	exit(status);
}

/* Adds one zeroed item, and returns the array's new address. */
void *append(void *array, size_t *length, size_t item_size)
{
	size_t old = (*length)++;

	/* The capacity is the next power of two. */
	if (!(old & (old - 1)))
		array = must(reallocarray(array, old ? 2 * old : 1, item_size));
	memset((char *)array + old * item_size, 0, item_size);
	return array;
}

/* Returns the item of a tsearch() tree that equals @key. If there is none, adds a copy of @key. */
void *tree_find_or_add(void **tree, const void *key, size_t size,
		       int (*compare)(const void *a, const void *b))
{
	void **node = must(tsearch(key, tree, compare));

	if (*node == key)
		*node = memcpy(must(malloc(size)), key, size);
	return *node;
}

/*
 * Spells each byte that is no visible UTF-8 as \xNN. So too a backslash before an x, so that
 * different names stay different. Names are kept exact, and pass through this once, on their way to
 * a terminal or a picture.
 */
char *printable(const char *bytes)
{
	char *text = must(malloc(4 * strlen(bytes) + 1)), *end = text;

	while (*bytes) {
		struct character next = first_character(bytes);

		if (next.visible && strncmp(bytes, "\\x", 2)) {
			end = mempcpy(end, bytes, next.length);
			bytes += next.length;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*bytes++);
		}
	}
	*end = '\0';
	return text;
}

/* Like fprintf(), but through printable(). Only a newline that ends @format stays a newline. */
void print_printable(FILE *file, const char *format, ...)
{
	bool ends_line = format[strlen(format) - 1] == '\n';
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_arguments(format, arguments);
	va_end(arguments);
	text[strlen(text) - ends_line] = '\0';
	set_text(&text, printable(text));
	fprintf(file, "%s%s", text, ends_line ? "\n" : "");
	free(text);
}

/* A quick test for the usual name, which printable() would leave as it is. */
bool is_plain_ascii(const char *bytes)
{
	while (*bytes >= ' ' && *bytes <= '~' && *bytes != '\\')
		bytes++;
	return !*bytes;
}

/* Turns each \xNN into its byte. Returns whether there was any. */
static bool unspell(char *text)
{
	char *end = text;
	bool found = false;

	while (*text) {
		long byte = 0;

		if (!strncmp(text, "\\x", 2) && strspn(text + 2, "0123456789abcdef") >= 2)
			byte = strtol((char[]){ text[2], text[3], '\0' }, NULL, 16);
		*end++ = byte ?: *text;
		text += byte ? 4 : 1;
		found |= byte != 0;
	}
	*end = '\0';
	return found;
}

static bool is_utf8(const char *bytes)
{
	for (int length; *bytes; bytes += length) {
		length = first_character(bytes).length;
		if (!length)
			return false;
	}
	return true;
}

/*
 * Whether JSON, CSV or a metric can have @name exactly, or needs printable() of it. None of them
 * can hold bytes that are no UTF-8. A name that looks like the spelling of such bytes must then be
 * spelled too, or two cgroups could have one series.
 */
bool record_can_hold(const char *name)
{
	char *probe;
	bool valid;

	if (is_plain_ascii(name))
		return true;

	probe = must(strdup(name));
	do {
		valid = is_utf8(probe);
	} while (valid && unspell(probe));
	free(probe);
	return valid;
}

void replace_letter(char *text, char old, char new)
{
	while ((text = strchr(text, old)))
		*text++ = new;
}

/* @extension is like ".svg", and matches in any case. @path may be NULL. */
bool has_extension(const char *path, const char *extension)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && !strcasecmp(dot, extension);
}

/* Moves *@text past any spaces, and returns the length of the word there. */
int next_word(const char **text)
{
	*text += strspn(*text, " ");
	return strcspn(*text, " ");
}

/* @patterns are those of a shell, with a space between two. */
bool matches_any(const char *patterns, const char *text)
{
	bool found = false;

	for (int length; !found && (length = next_word(&patterns)); patterns += length) {
		char *pattern = must(strndup(patterns, length));

		found = !fnmatch(pattern, text, 0);
		free(pattern);
	}
	return found;
}

/* How to run this program as root. On RHEL, sudo does not look in /usr/local. */
const char *as_root(void)
{
	static char *words;
	char *program;

	if (words)
		return words;
	program = resolve_link("/proc/self", "exe");
	words = format_text("sudo %s", program && !fnmatch("/usr/local/*", program, 0) ? program :
											 "gpu-pmu");
	free(program);
	return words;
}

/* Returns a file's text without its last newline, or NULL. */
char *read_text(const char *directory, const char *name)
{
	char *path = format_text("%s/%s", directory, name), *text = NULL;
	FILE *file = fopen(path, "re");
	ssize_t length;
	size_t size;

	free(path);
	if (!file)
		return NULL;
	length = getdelim(&text, &size, '\0', file);
	fclose(file);
	if (length <= 0) {
		free(text);
		return NULL;
	}
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return text;
}

char *read_printable(const char *directory, const char *name)
{
	char *bytes = read_text(directory, name);
	char *text = bytes ? printable(bytes) : NULL;

	free(bytes);
	return text;
}

long long read_number(const char *directory, const char *name, long long otherwise)
{
	char *text = read_text(directory, name);
	long long number = text ? strtoll(text, NULL, 0) : otherwise;

	free(text);
	return number;
}

/* Returns where a link leads, or NULL. */
char *resolve_link(const char *directory, const char *name)
{
	char *link = format_text("%s/%s", directory, name);
	char *path = realpath(link, NULL);

	free(link);
	return path;
}

bool file_exists(const char *directory, const char *name)
{
	char *path = format_text("%s/%s", directory, name);
	bool exists = !access(path, F_OK);

	free(path);
	return exists;
}

bool file_contains(const char *directory, const char *name, const char *word)
{
	char *text = read_text(directory, name);
	bool found = text && strstr(text, word);

	free(text);
	return found;
}

static int compare_versions(const void *a, const void *b)
{
	return strverscmp(*(char * const *)a, *(char * const *)b);
}

/* Expands a pattern, with 2 before 10. The caller calls globfree(). */
void find_paths(glob_t *paths, const char *format, ...)
{
	va_list arguments;
	char *pattern;

	va_start(arguments, format);
	pattern = format_arguments(format, arguments);
	va_end(arguments);

	*paths = (glob_t){};
	if (glob(pattern, GLOB_NOSORT, NULL, paths) == GLOB_NOSPACE)
		must(NULL);
	if (paths->gl_pathc)
		qsort(paths->gl_pathv, paths->gl_pathc, sizeof(char *), compare_versions);
	free(pattern);
}

/* Returns the first match of a pattern, or NULL. */
char *find_first_path(const char *format, ...)
{
	va_list arguments;
	glob_t paths;
	char *text;

	va_start(arguments, format);
	text = format_arguments(format, arguments);
	va_end(arguments);

	find_paths(&paths, "%s", text);
	set_text(&text, paths.gl_pathc ? must(strdup(*paths.gl_pathv)) : NULL);
	globfree(&paths);
	return text;
}

/*
 * 256 partitions have more events than the kernel's default limits allow descriptors, the hard
 * one included. Raising that takes CAP_SYS_RESOURCE; without it, we go as far as we may.
 */
void set_file_limit(bool raised)
{
	static struct rlimit usual;
	rlim_t most;

	if (!raised) {
		setrlimit(RLIMIT_NOFILE, &usual);
		return;
	}
	getrlimit(RLIMIT_NOFILE, &usual);
	most = read_number("/proc/sys/fs", "nr_open", usual.rlim_max);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ usual.rlim_max, usual.rlim_max });
}

/* As Prometheus writes a string, and as JSON does if @text is printable. */
void print_quoted(FILE *file, const char *text)
{
	fputc('"', file);
	for (; *text; text++) {
		if (strchr("\"\\\n", *text))
			fputc('\\', file);
		fputc(*text == '\n' ? 'n' : *text, file);
	}
	fputc('"', file);
}

/* As the text of an XML element, if @text is printable. */
void print_markup(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc(*text, file);
	}
}

void flush_output(FILE *file, const char *name)
{
	if (fflush(file) || ferror(file))
		die("cannot write %s: %s", name, strerror(errno));
}

void close_output(FILE *file, const char *name)
{
	flush_output(file, name);
	if (fclose(file))
		die("cannot write %s: %s", name, strerror(errno));
}
