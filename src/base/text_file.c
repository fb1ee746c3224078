#include "base/text_file.h"

static bool starts_with(const char *text, size_t length, const char *mark)
{
    return length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

size_t text_mark_length(const char *text, size_t length)
{
    static const char mark[] = "\xef\xbb\xbf";
    return starts_with(text, length, mark) ? strlen(mark) : 0;
}

bool text_is_utf16(const char *text, size_t length)
{
    return starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff") ||
           (length >= 2 && !text[0] != !text[1]);
}

const char *text_curly_quote(const char *text)
{
    static const char *const quotes[] = {"‘", "’", "‚", "“", "”", "„", "«", "»"};
    for (size_t i = 0; i < ARRAY_LENGTH(quotes); i++)
        if (text_after(text, quotes[i]))
            return quotes[i];
    return NULL;
}

const char *text_describe_pasted(struct arena *arena, const char *text)
{
    const char *quote = text_curly_quote(text);
    if (quote)
        return text_format(arena, "the typographic quote %s; write a straight one (\")", quote);
    if (text_after(text, "```"))
        return "a Markdown code fence; remove it";
    if (text_after(text, "\u00a0") || text_after(text, "\u202f"))
        return "a no-break space; write an ordinary one";
    return NULL;
}
