/* What editors and word processors leave in a text file. */
#pragma once

#include "base/text.h"

/* The length of the UTF-8 byte order mark that `text` starts with, or 0. */
size_t text_mark_length(const char *text, size_t length);

/* With a byte order mark, or without one and starting with an ASCII character. */
bool text_is_utf16(const char *text, size_t length);

/* The typographic quote that `text` starts with, or NULL. */
const char *text_curly_quote(const char *text);

/* Names the curly quote, code fence or no-break space at `text`, with a fix; NULL if none. */
const char *text_describe_pasted(struct arena *arena, const char *text);
