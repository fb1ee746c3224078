/* Strings, lists of them, and numbers written as text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"

/* Once it holds anything, a NULL follows the last item, so `items` can serve as argv. */
typedef VECTOR(const char *) string_list;

/* Text that is built piece by piece. Starts as {0}. Once added to, `data` ends in a NUL. */
struct buffer {
    char *data;
    size_t length, capacity;
};

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);

/* Whether `text` matches one of the shell patterns, which stand between spaces. */
bool text_matches_any(const char *text, const char *patterns);

char *text_copy(struct arena *arena, const char *text, size_t length);
static inline char *text_duplicate(struct arena *arena, const char *text)
{
    return text_copy(arena, text, strlen(text));
}
PRINTF_LIKE(2, 3) char *text_format(struct arena *arena, const char *format, ...);

/* The fields between separators, empty ones included. */
string_list text_split(struct arena *arena, const char *text, char separator);
char *text_join(struct arena *arena, const string_list *list, const char *separator);
bool string_list_has(const string_list *list, const char *text);
/* Sorts bytewise and drops repeats. */
void string_list_sort(string_list *list);

void buffer_add(struct arena *arena, struct buffer *buffer, const void *data, size_t length);
void buffer_add_text(struct arena *arena, struct buffer *buffer, const char *text);

/* Decimal digits and nothing else, after a minus where signed. False if not, or out of range. */
MUST_USE bool text_to_uint(const char *text, uint64_t max, uint64_t *value);
MUST_USE bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value);

/* The length of the well-formed UTF-8 character at `text`, or 0 if there is none. */
size_t utf8_decode(const char *text, size_t available, uint32_t *code_point);
bool utf8_is_valid(const char *text, size_t length);
/* Whether `c` is a C0 or C1 control, or a bidirectional formatting character. */
bool utf8_is_control(uint32_t c);

/* `text` with each control character and stray byte as \xNN, so that it cannot drive a terminal. */
char *text_printable(struct arena *arena, const char *text);

/* The present time, in UTC, as RFC 3339 writes it. */
char *text_timestamp(struct arena *arena);

/* FNV-1a, folded. It stops accidents, not someone who looks for a collision. */
uint64_t text_hash(const char *text, size_t length);

/* As RFC 4648 has it, with padding. */
char *text_base64(struct arena *arena, const struct buffer *bytes);

/* With each %XX as its byte. NULL if a "%" has no two digits after it, or stands for a NUL. */
char *text_percent_decode(struct arena *arena, const char *text);
