/* What the parts of the TOML parser share. Nothing else includes this. */
#pragma once

#include "format/toml_value.h"

struct toml_scanner {
    struct arena *arena;
    struct error *err;
    const char *name;
    const char *text; /* ends in its only NUL */
    const char *at;
    const struct toml *subject; /* the value being read, which an error names */
    struct toml_span located;   /* the last place asked for: counting goes on from there */
};

/* Refuses what is valid nowhere in a document: other encodings, and control characters. */
MUST_USE int toml_scanner_start(struct toml_scanner *scanner, const char *text, size_t length);

/* From `start` to where the scanner is. */
struct toml_span toml_span_from(struct toml_scanner *scanner, const char *start);

#define toml_fail(scanner, place, ...) (toml_report(scanner, place, __VA_ARGS__), error_result())
PRINTF_LIKE(3, 4)
void toml_report(struct toml_scanner *scanner, const char *place, const char *format, ...);

/* Fails, saying what stands at the scanner in place of `wanted`. */
#define toml_expected(scanner, wanted) (toml_report_unexpected(scanner, wanted), error_result())
void toml_report_unexpected(struct toml_scanner *scanner, const char *wanted);

/* These step over something if it is there. */
bool toml_take(struct toml_scanner *scanner, const char *text);
bool toml_take_newline(struct toml_scanner *scanner);
void toml_skip_spaces(struct toml_scanner *scanner);
void toml_skip_comment(struct toml_scanner *scanner); /* and the spaces before it */
void toml_skip_blank_lines(struct toml_scanner *scanner);

/* The scanner is at the opening quote. */
MUST_USE int toml_scan_string(struct toml_scanner *scanner, bool may_be_multiline,
                              struct buffer *content);

/* A number, a boolean or a date. */
MUST_USE int toml_scan_scalar(struct toml_scanner *scanner, struct toml *value);
