#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *text_copy(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *text_format(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *made = NULL;
    int length = vasprintf(&made, format, args); /* a pass to count the bytes would take longer */
    va_end(args);
    if (length < 0)
        out_of_memory();
    char *text = memcpy(arena_alloc(arena, (size_t)length + 2, 1), made, (size_t)length);
    free(made);
    return text;
}

string_list text_split(struct arena *arena, const char *text, char separator)
{
    string_list fields = {0};
    char *rest = text_duplicate(arena, text);
    while (rest)
        VECTOR_PUSH(arena, &fields, strsep(&rest, (char[]){separator, '\0'}));
    return fields;
}

char *text_join(struct arena *arena, const string_list *list, const char *separator)
{
    size_t size = 2;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(separator) + strlen(list->items[i]);
    char *joined = arena_alloc(arena, size, 1), *end = joined;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return joined;
}

bool text_matches_any(const char *text, const char *patterns)
{
    for (char *rest = strdupa(patterns); rest;)
        if (fnmatch(strsep(&rest, " "), text, 0) == 0)
            return true;
    return false;
}

bool string_list_has(const string_list *list, const char *text)
{
    VECTOR_FOREACH (item, list)
        if (text_equal(*item, text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void string_list_sort(string_list *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof(list->items[0]), compare_strings);

    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (!text_equal(list->items[i], list->items[kept - 1]))
            list->items[kept++] = list->items[i];
    while (list->count > kept)
        list->items[--list->count] = NULL;
}

void buffer_add(struct arena *arena, struct buffer *buffer, const void *data, size_t length)
{
    size_t needed = buffer->length + length + 1;
    buffer->data = arena_grow(arena, buffer->data, needed, &buffer->capacity, 1);
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct arena *arena, struct buffer *buffer, const char *text)
{
    buffer_add(arena, buffer, text, strlen(text));
}

static bool is_digits(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

bool text_to_uint(const char *text, uint64_t max, uint64_t *value)
{
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return is_digits(text) && errno == 0 && *value <= max;
}

bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value)
{
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return is_digits(text + (*text == '-')) && errno == 0 && *value >= min && *value <= max;
}

size_t utf8_decode(const char *text, size_t available, uint32_t *code_point)
{
    static const uint32_t least_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (available == 0)
        return 0;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;

    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > available)
        return 0;
    *code_point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code_point = *code_point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code_point >= 0xd800 && *code_point <= 0xdfff;
    bool in_range = *code_point >= least_for_length[length] && *code_point <= 0x10ffff;
    return in_range && !surrogate ? length : 0;
}

bool utf8_is_valid(const char *text, size_t length)
{
    uint32_t code_point = 0;
    for (size_t at = 0, step = 0; at < length; at += step) {
        step = utf8_decode(text + at, length - at, &code_point);
        if (step == 0)
            return false;
    }
    return true;
}

bool utf8_is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x202a && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(struct arena *arena, const char *text)
{
    struct buffer safe = {0};
    buffer_add_text(arena, &safe, "");
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code_point = 0;
        size_t length = utf8_decode(text, (size_t)(end - text), &code_point);
        if (length && !utf8_is_control(code_point)) {
            buffer_add(arena, &safe, text, length);
            text += length;
        } else {
            buffer_add_text(arena, &safe, text_format(arena, "\\x%02x", (unsigned char)*text++));
        }
    }
    return safe.data;
}

char *text_timestamp(struct arena *arena)
{
    struct timespec now = {0};
    struct tm utc = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &utc);
    return text_format(arena, "%04d-%02d-%02dT%02d:%02d:%02d.%09ldZ", utc.tm_year + 1900,
                       utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                       now.tv_nsec);
}

uint64_t text_hash(const char *text, size_t length)
{
    uint64_t state = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        state = (state ^ (unsigned char)text[i]) * 0x100000001b3;
    return state ^ state >> 32;
}

char *text_base64(struct arena *arena, const struct buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = arena_alloc(arena, bytes->length / 3 + 2, 4), *end = text;
    for (size_t at = 0; at < bytes->length; at += 3) {
        size_t left = bytes->length - at;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < left ? (uint8_t)bytes->data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *end++ = (char)(i <= left ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    return text;
}

char *text_percent_decode(struct arena *arena, const char *text)
{
    char *decoded = text_duplicate(arena, text), *end = decoded;
    for (const char *at = text; *at; at++) {
        char letter = *at;
        if (letter == '%') {
            if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]) ||
                !(letter = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16)))
                return NULL;
            at += 2;
        }
        *end++ = letter;
    }
    *end = '\0';
    return decoded;
}
