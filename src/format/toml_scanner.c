#include "format/toml_scanner.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text_file.h"

static struct toml_span first_place(const char *text)
{
    uint32_t start = (uint32_t)text_mark_length(text, strnlen(text, 3));
    return (struct toml_span){.start = start, .line = 1, .column = 1};
}

struct toml_span toml_span_from(struct toml_scanner *scanner, const char *start)
{
    struct toml_span *place = &scanner->located;
    if (start < scanner->text + place->start)
        *place = first_place(scanner->text);
    for (; scanner->text + place->start < start; place->start++) {
        char byte = scanner->text[place->start];
        if (byte == '\n') {
            place->line++;
            place->column = 1;
        } else if ((byte & 0xc0) != 0x80) {
            place->column++;
        }
    }
    place->end = (uint32_t)(scanner->at - scanner->text);
    return *place;
}

void toml_report(struct toml_scanner *scanner, const char *place, const char *format, ...)
{
    char cause[sizeof(scanner->err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);

    struct toml_span span = toml_span_from(scanner, place);
    const char *key = scanner->subject ? toml_path(scanner->arena, scanner->subject) : "";
    error_set(scanner->err, "%s:%u:%u: %s%s%s", scanner->name, span.line, span.column, key,
              *key ? ": " : "", cause);
}

static const char *describe(struct arena *arena, const char *text)
{
    uint32_t character = 0;
    int length = (int)utf8_decode(text, strnlen(text, 4), &character);
    if (!*text)
        return "the end of the file";
    if (*text == '\n' || *text == '\r')
        return "the end of the line";
    const char *pasted = text_describe_pasted(arena, text);
    if (pasted)
        return pasted;
    if (length > 1)
        return text_format(arena, "the character U+%04X", character);
    return *text == '"' ? "a quote" : text_format(arena, "\"%c\"", *text);
}

void toml_report_unexpected(struct toml_scanner *scanner, const char *wanted)
{
    toml_report(scanner, scanner->at, "expected %s, found %s", wanted,
                describe(scanner->arena, scanner->at));
}

static int check_characters(struct toml_scanner *scanner, const char *end)
{
    for (const char *at = scanner->at; at < end;) {
        uint32_t c = 0;
        size_t length = utf8_decode(at, (size_t)(end - at), &c);
        if (length == 0)
            return toml_fail(scanner, at, "byte 0x%02x is not UTF-8; save the file as UTF-8",
                             (unsigned char)*at);
        if (c == '\r' && at[1] != '\n')
            return toml_fail(scanner, at,
                             "a carriage return without a line feed; end lines with LF or CRLF");
        if ((c < 0x20 && c != '\t' && c != '\n' && c != '\r') || c == 0x7f)
            return toml_fail(scanner, at,
                             "control character U+%04X; remove it, or in a string write \\u%04X", c,
                             c);
        at += length;
    }
    return 0;
}

int toml_scanner_start(struct toml_scanner *scanner, const char *text, size_t length)
{
    if (length > TOML_SIZE_LIMIT)
        return file_too_large(scanner->name, TOML_SIZE_LIMIT, scanner->err);

    scanner->text = text_copy(scanner->arena, text, length);
    scanner->located = first_place(scanner->text);
    scanner->at = scanner->text + scanner->located.start;
    if (text_is_utf16(scanner->text, length))
        return toml_fail(scanner, scanner->at, "the file is in UTF-16; save it as UTF-8");
    return check_characters(scanner, scanner->text + length);
}

bool toml_take(struct toml_scanner *scanner, const char *text)
{
    const char *rest = text_after(scanner->at, text);
    if (rest)
        scanner->at = rest;
    return rest;
}

bool toml_take_newline(struct toml_scanner *scanner)
{
    return toml_take(scanner, "\n") || toml_take(scanner, "\r\n");
}

void toml_skip_spaces(struct toml_scanner *scanner)
{
    scanner->at += strspn(scanner->at, " \t");
}

void toml_skip_comment(struct toml_scanner *scanner)
{
    toml_skip_spaces(scanner);
    if (*scanner->at == '#')
        scanner->at += strcspn(scanner->at, "\r\n");
}

void toml_skip_blank_lines(struct toml_scanner *scanner)
{
    do
        toml_skip_comment(scanner);
    while (toml_take_newline(scanner));
}
