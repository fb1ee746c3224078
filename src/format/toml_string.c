/* TOML's four kinds of string. */
#include <stdlib.h>

#include "base/text_file.h"
#include "format/toml_scanner.h"

static void add_character(struct arena *arena, struct buffer *content, uint32_t c)
{
    static const unsigned char lead_for_length[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, c >>= 6)
        bytes[i] = 0x80 | (c & 0x3f);
    bytes[0] = (unsigned char)(lead_for_length[length] | c);
    buffer_add(arena, content, bytes, length);
}

static int scan_code_point(struct toml_scanner *scanner, size_t count, struct buffer *content)
{
    const char *escape = scanner->at - 2;
    char digits[9] = {0};
    memcpy(digits, scanner->at, strnlen(scanner->at, count));
    if (strspn(digits, "0123456789abcdefABCDEF") != count)
        return toml_fail(scanner, escape, "\\%c needs %zu hexadecimal digits", escape[1], count);

    unsigned long c = strtoul(digits, NULL, 16);
    if (c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff))
        return toml_fail(scanner, escape, "\\%c%s is not a Unicode character", escape[1], digits);
    add_character(scanner->arena, content, (uint32_t)c);
    scanner->at += count;
    return 0;
}

/* A backslash at the end of a line drops all the white space that follows it. */
static bool take_line_continuation(struct toml_scanner *scanner)
{
    const char *end = scanner->at + strspn(scanner->at, " \t");
    if (*end != '\r' && *end != '\n')
        return false;
    scanner->at = end + strspn(end, " \t\r\n");
    return true;
}

/* The scanner is past the backslash. */
static int scan_escape(struct toml_scanner *scanner, bool multiline, struct buffer *content)
{
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\x1b\"\\";
    if (multiline && take_line_continuation(scanner))
        return 0;
    if (toml_take(scanner, "x"))
        return scan_code_point(scanner, 2, content);
    if (toml_take(scanner, "u"))
        return scan_code_point(scanner, 4, content);
    if (toml_take(scanner, "U"))
        return scan_code_point(scanner, 8, content);

    const char *letter = strchrnul(letters, *scanner->at);
    if (!*letter)
        return toml_fail(scanner, scanner->at - 1,
                         "unknown escape; for a backslash write \\\\, or use 'single quotes'");
    buffer_add(scanner->arena, content, &meanings[letter - letters], 1);
    scanner->at++;
    return 0;
}

/* Returns whether the quotes close the string. Up to two before the closing three are content. */
static bool take_quotes(struct toml_scanner *scanner, bool multiline, struct buffer *content)
{
    size_t closing = multiline ? 3 : 1;
    size_t most = multiline ? 5 : 1;
    size_t count = 1;
    while (count < most && scanner->at[count] == *scanner->at)
        count++;
    buffer_add(scanner->arena, content, scanner->at, count < closing ? count : count - closing);
    scanner->at += count;
    return count >= closing;
}

static int fail_unclosed(struct toml_scanner *scanner, const char *start)
{
    for (const char *at = start; at < scanner->at; at++)
        if (text_curly_quote(at)) {
            scanner->at = at;
            return toml_expected(scanner, "the end of the string");
        }
    return toml_fail(scanner, start, "the string has no closing quote");
}

int toml_scan_string(struct toml_scanner *scanner, bool may_be_multiline, struct buffer *content)
{
    const char *start = scanner->at;
    bool literal = *start == '\'';
    bool multiline = may_be_multiline && toml_take(scanner, literal ? "'''" : "\"\"\"");
    if (multiline)
        toml_take_newline(scanner);
    else
        scanner->at++;

    *content = (struct buffer){0};
    for (;;) {
        size_t plain = strcspn(scanner->at, literal ? "'\r\n" : "\"\\\r\n");
        buffer_add(scanner->arena, content, scanner->at, plain);
        scanner->at += plain;

        if (*scanner->at == *start) {
            if (take_quotes(scanner, multiline, content))
                return 0;
        } else if (toml_take(scanner, "\\")) {
            if (scan_escape(scanner, multiline, content) < 0)
                return -1;
        } else if (multiline && toml_take_newline(scanner)) {
            buffer_add_text(scanner->arena, content, "\n");
        } else {
            return fail_unclosed(scanner, start);
        }
    }
}
