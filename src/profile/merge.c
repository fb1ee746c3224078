#include "profile/merge.h"

#include "base/text_file.h"
#include "format/toml.h"
#include "profile/read.h"
#include "profile/write.h"

enum {
    LINE_WIDTH = 100
};

struct editor {
    struct arena *arena;
    const char *text;
    const char *newline; /* as the file has it */
};

/* Offsets before `start` stay valid. */
static void replace(struct editor *editor, size_t start, size_t end, const char *piece)
{
    string_list lines = text_split(editor->arena, piece, '\n');
    editor->text =
        text_format(editor->arena, "%.*s%s%s", (int)start, editor->text,
                    text_join(editor->arena, &lines, editor->newline), editor->text + end);
}

static void insert(struct editor *editor, size_t at, const char *piece)
{
    replace(editor, at, at, piece);
}

static size_t line_start(const struct editor *editor, size_t at)
{
    const char *before = memrchr(editor->text, '\n', at);
    if (before)
        return (size_t)(before + 1 - editor->text);
    return text_mark_length(editor->text, at);
}

static size_t line_end(const struct editor *editor, size_t at)
{
    return at + strcspn(editor->text + at, "\r\n");
}

static const char *indentation(const struct editor *editor, size_t at)
{
    const char *line = editor->text + line_start(editor, at);
    return text_copy(editor->arena, line, strspn(line, " \t"));
}

static bool starts_its_line(const struct editor *editor, size_t at)
{
    return line_start(editor, at) + strlen(indentation(editor, at)) == at;
}

static bool comma_follows(const struct editor *editor, size_t at)
{
    while (editor->text[at += strspn(editor->text + at, " \t\r\n")] == '#')
        at = line_end(editor, at);
    return editor->text[at] == ',';
}

/* The indentation for further items. */
static const char *item_indentation(const struct editor *editor, const struct toml *list)
{
    if (list->last && list->last->span.line != list->span.line)
        return indentation(editor, list->last->span.start);
    return text_format(editor->arena, "%s  ", indentation(editor, list->span.start));
}

/* For a list whose closing bracket has a line of its own. */
static void append_lines(struct editor *editor, const struct toml *list, const string_list *items)
{
    const char *indent = item_indentation(editor, list);
    bool lacks_comma = list->last && !comma_follows(editor, list->last->span.end);
    const char *between = text_format(editor->arena, ",\n%s", indent);
    insert(editor, line_start(editor, list->span.end - 1),
           text_format(editor->arena, "%s%s%s\n", indent, text_join(editor->arena, items, between),
                       lacks_comma ? "" : ","));
    if (lacks_comma)
        insert(editor, list->last->span.end, ",");
}

static void append_in_line(struct editor *editor, const struct toml *list, const string_list *items)
{
    size_t at = list->last ? list->last->span.end : list->span.start + 1;
    size_t width = line_end(editor, at) - line_start(editor, at);
    const char *between = ", ";
    if (width + strlen(text_join(editor->arena, items, between)) >= LINE_WIDTH)
        between = text_format(editor->arena, ",\n%s", item_indentation(editor, list));
    const char *first = list->last ? between : between + strspn(between, ", ");
    insert(editor, at,
           text_format(editor->arena, "%s%s", first, text_join(editor->arena, items, between)));
}

static const struct toml *member_of(const struct toml *table, const char *key)
{
    TOML_FOREACH (member, table)
        if (text_equal(member->key, key))
            return member;
    return NULL;
}

static void add_section(struct editor *editor, const char *section, const char *assignment)
{
    size_t end = strlen(editor->text);
    const char *gap = end == text_mark_length(editor->text, end) ? ""
                      : editor->text[end - 1] == '\n'            ? "\n"
                                                                 : "\n\n";
    insert(editor, end, text_format(editor->arena, "%s[%s]\n%s\n", gap, section, assignment));
}

static void add_key(struct editor *editor, const struct toml *section, const char *assignment)
{
    struct arena *arena = editor->arena;
    if (section->form == TOML_INLINE) {
        insert(editor, section->span.start + 1,
               text_format(arena, " %s%s", assignment, section->first ? "," : " "));
        return;
    }
    if (section->form == TOML_DOTTED) {
        insert(editor, line_start(editor, section->key_span.start),
               text_format(arena, "%s.%s\n", section->key, assignment));
        return;
    }
    const struct toml *last = section;
    TOML_FOREACH (member, section)
        if (member->form == TOML_INLINE)
            last = member;
    const char *indent =
        indentation(editor, last == section ? last->span.start : last->key_span.start);
    insert(editor, line_end(editor, last->span.end),
           text_format(arena, "\n%s%s", indent, assignment));
}

static void merge_key(struct editor *editor, const struct toml *root, const struct profile_key *key,
                      const string_list *values)
{
    const char *section_name = profile_key_section(editor->arena, key);
    const char *name = profile_key_short_name(key);
    const struct toml *section = member_of(root, section_name);
    const struct toml *present = section ? member_of(section, name) : NULL;
    const char *value = profile_write_assigned(editor->arena, key, values);
    const char *assignment = text_format(editor->arena, "%s = %s", name, value);

    if (!present && (!section || section->form == TOML_IMPLIED))
        add_section(editor, section_name, assignment);
    else if (!present)
        add_key(editor, section, assignment);
    else if (!profile_key_is_list(key) || present->span.end - present->span.start == strlen("[]"))
        replace(editor, present->span.start, present->span.end, value);
    else if (starts_its_line(editor, present->span.end - 1))
        append_lines(editor, present, values);
    else
        append_in_line(editor, present, values);
}

const char *profile_merge(struct arena *arena, const char *name, const char *text,
                          const struct profile *additions, const char *home, struct error *err)
{
    struct editor editor = {arena, text, strstr(text, "\r\n") ? "\r\n" : "\n"};
    struct profile checked;
    if (profile_parse(arena, name, text, strlen(text), &checked, err) < 0)
        return NULL;

    PROFILE_KEY_FOREACH (key) {
        string_list values;
        if (profile_write_values(arena, additions, key, home, &values, err) < 0)
            return NULL;
        if (!values.count)
            continue;
        const struct toml *root = toml_parse(arena, name, editor.text, strlen(editor.text), err);
        if (!root)
            return NULL;
        merge_key(&editor, root, key, &values);
    }
    if (profile_parse(arena, name, editor.text, strlen(editor.text), &checked, err) < 0) {
        error_context(err, "the profile with the additions would not be valid");
        return NULL;
    }
    return editor.text;
}
