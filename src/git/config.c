#include "git/config.h"

#include <ctype.h>

#include "base/text_file.h"

struct scanner {
    struct arena *arena;
    const char *next, *end;
    unsigned line;
    bool ended;
};

/* The end of the text reads as the end of a line, and so does CRLF. */
static char take(struct scanner *scanner)
{
    if (scanner->next == scanner->end) {
        scanner->ended = true;
        return '\n';
    }
    char c = *scanner->next++;
    if (c == '\r' && scanner->next < scanner->end && *scanner->next == '\n')
        c = *scanner->next++;
    scanner->line += c == '\n';
    return c;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static void skip_line(struct scanner *scanner)
{
    while (take(scanner) != '\n')
        continue;
}

/* Reads a name that starts with `*c`, and leaves there the character after it. */
static char *take_name(struct scanner *scanner, char *c, bool with_dots)
{
    struct buffer name = {0};
    buffer_add_text(scanner->arena, &name, "");
    for (; isalnum((unsigned char)*c) || *c == '-' || (with_dots && *c == '.'); *c = take(scanner))
        buffer_add(scanner->arena, &name, &(char){(char)tolower((unsigned char)*c)}, 1);
    return name.data;
}

/* From the space after a section's name, through the closing bracket. */
static bool take_subsection(struct scanner *scanner, char c, struct buffer *header)
{
    while (is_space(c) && c != '\n')
        c = take(scanner);
    if (c != '"')
        return false;
    buffer_add_text(scanner->arena, header, ".");
    while ((c = take(scanner)) != '"') {
        if (c == '\\')
            c = take(scanner);
        if (c == '\n' || c == '\0') /* at a NUL, git would take the header for a whole key */
            return false;
        buffer_add(scanner->arena, header, &c, 1);
    }
    return take(scanner) == ']';
}

/* [a.b], [a "b"] and [a.b "c"] all have a subsection, which follows the first dot. */
static bool take_header(struct scanner *scanner, struct git_setting *setting)
{
    char c = take(scanner);
    struct buffer header = {0};
    buffer_add_text(scanner->arena, &header, take_name(scanner, &c, true));
    if (c != ']' && !(is_space(c) && take_subsection(scanner, c, &header)))
        return false;
    setting->section = strsep(&header.data, ".");
    setting->subsection = header.data;
    return header.length > 0;
}

static bool take_escape(struct scanner *scanner, struct buffer *value)
{
    static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char c = take(scanner);
    const char *known = c ? strchr(written, c) : NULL;
    if (known)
        buffer_add(scanner->arena, value, &meant[known - written], 1);
    return known || c == '\n';
}

static const char *take_value(struct scanner *scanner)
{
    struct buffer value = {0};
    size_t kept = 0; /* the length without spaces at the end */
    bool quoted = false;
    buffer_add_text(scanner->arena, &value, "");
    for (char c; (c = take(scanner)) != '\n';) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(scanner);
            break;
        }
        bool is_padding = !quoted && is_space(c);
        if (c == '"')
            quoted = !quoted;
        else if (c == '\\' && !take_escape(scanner, &value))
            return NULL;
        else if (c != '\\' && !(is_padding && !value.length))
            buffer_add(scanner->arena, &value, &c, 1);
        if (!is_padding)
            kept = value.length;
    }
    value.data[kept] = '\0';
    return quoted ? NULL : value.data;
}

static bool take_setting(struct scanner *scanner, char c, struct git_setting *setting)
{
    if (!isalpha((unsigned char)c))
        return false;
    setting->name = take_name(scanner, &c, false);
    while (c == ' ' || c == '\t')
        c = take(scanner);
    setting->value = c == '=' ? take_value(scanner) : NULL;
    return c == '\n' || setting->value;
}

int git_config_parse(struct arena *arena, const struct buffer *text, git_settings *settings,
                     struct error *err)
{
    if (!text->length)
        return 0;
    struct scanner scanner = {.arena = arena,
                              .next = text->data + text_mark_length(text->data, text->length),
                              .end = text->data + text->length,
                              .line = 1};
    struct git_setting setting = {.section = ""};
    while (!scanner.ended) {
        unsigned line = scanner.line;
        char c = take(&scanner);
        if (is_space(c))
            continue;
        if (c == '#' || c == ';')
            skip_line(&scanner);
        else if (c == '[' ? !take_header(&scanner, &setting) : !take_setting(&scanner, c, &setting))
            return error_set(err, "line %u is no valid setting", line);
        else if (c != '[')
            VECTOR_PUSH(arena, settings, setting);
    }
    return 0;
}

static void add_quoted(struct arena *arena, struct buffer *text, const char *value)
{
    buffer_add_text(arena, text, "\"");
    for (; *value; value++) {
        if (strchr("\"\\\n", *value))
            buffer_add_text(arena, text, "\\");
        buffer_add(arena, text, *value == '\n' ? "n" : value, 1);
    }
    buffer_add_text(arena, text, "\"");
}

const char *git_config_format(struct arena *arena, const git_settings *settings)
{
    struct buffer text = {0};
    buffer_add_text(arena, &text, "");
    VECTOR_FOREACH (setting, settings) {
        /* The settings under one header share its text. */
        if (setting == settings->items || setting->section != setting[-1].section) {
            buffer_add_text(arena, &text, text_format(arena, "[%s", setting->section));
            if (setting->subsection) {
                buffer_add_text(arena, &text, " ");
                add_quoted(arena, &text, setting->subsection);
            }
            buffer_add_text(arena, &text, "]\n");
        }
        buffer_add_text(arena, &text, text_format(arena, "\t%s", setting->name));
        if (setting->value) {
            buffer_add_text(arena, &text, " = ");
            add_quoted(arena, &text, setting->value);
        }
        buffer_add_text(arena, &text, "\n");
    }
    return text.data;
}

const char *git_setting_key(struct arena *arena, const struct git_setting *setting)
{
    if (setting->subsection)
        return text_format(arena, "%s.%s.%s", setting->section, setting->subsection, setting->name);
    return text_format(arena, "%s.%s", setting->section, setting->name);
}

const char *git_setting_line(struct arena *arena, const struct git_setting *setting)
{
    return text_format(arena, "%s=%s", git_setting_key(arena, setting), setting->value ?: "");
}

const char *git_pointer_target(struct buffer *text, const char *prefix)
{
    while (text->length &&
           (text->data[text->length - 1] == '\n' || text->data[text->length - 1] == '\r'))
        text->data[--text->length] = '\0';
    return text->length ? text_after(text->data, prefix) : NULL;
}
