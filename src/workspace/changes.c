#include "workspace/changes.h"

#include "base/path.h"

/* Not JSON, whose reader has a limit that a large build would pass. Each field ends in a NUL. */
enum field {
    FIELD_PATH,
    FIELD_BEFORE,
    FIELD_AFTER,
    FIELD_PASSED,
    FIELD_STAMP,
    FIELD_COUNT
};

struct buffer changes_encode(struct arena *arena, const change_list *changes)
{
    struct buffer text = {0};
    VECTOR_FOREACH (change, changes) {
        const char *const fields[FIELD_COUNT] = {
            [FIELD_PATH] = change->path,
            [FIELD_BEFORE] = text_format(arena, "%u", change->before),
            [FIELD_AFTER] = text_format(arena, "%u", change->after),
            [FIELD_PASSED] = change->passed ? "passed" : "",
            [FIELD_STAMP] = change->stamp,
        };
        for (size_t i = 0; i < FIELD_COUNT; i++)
            buffer_add(arena, &text, fields[i], strlen(fields[i]) + 1);
    }
    return text;
}

int changes_decode(struct arena *arena, const struct buffer *text, change_list *changes,
                   struct error *err)
{
    *changes = (change_list){0};
    for (size_t at = 0; at < text->length;) {
        const char *fields[FIELD_COUNT];
        for (size_t i = 0; i < FIELD_COUNT; i++) {
            fields[i] = at < text->length ? text->data + at : "";
            at += strlen(fields[i]) + 1;
        }
        uint64_t before = 0;
        uint64_t after = 0;
        if (at > text->length || *fields[FIELD_PATH] != '/' || !*fields[FIELD_STAMP] ||
            !text_to_uint(fields[FIELD_BEFORE], S_IFMT, &before) ||
            !text_to_uint(fields[FIELD_AFTER], S_IFMT, &after))
            return error_set(err, "the list of changes is damaged");
        VECTOR_PUSH(arena, changes,
                    (struct change){.path = fields[FIELD_PATH],
                                    .before = (mode_t)before,
                                    .after = (mode_t)after,
                                    .passed = *fields[FIELD_PASSED],
                                    .stamp = fields[FIELD_STAMP]});
    }
    return 0;
}

bool changes_are_empty(const change_list *changes)
{
    VECTOR_FOREACH (change, changes)
        if (!change->passed)
            return false;
    return true;
}

static const char *verb_of(const struct change *change)
{
    return !change->before ? "added" : !change->after ? "deleted" : "modified";
}

static const char *relative_path(const struct change *change)
{
    return change->path[1] ? change->path + 1 : ".";
}

/* Folders that tools fill, and nobody reviews file by file. */
static bool is_folded(const struct change *change)
{
    return S_ISDIR(change->after ?: change->before) &&
           text_matches_any(path_name(change->path), ".git node_modules .pnpm-store .venv venv "
                                                     "__pycache__ .tox vendor target .gradle .m2");
}

string_list changes_describe(struct arena *arena, const change_list *changes, bool folds)
{
    string_list lines = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        size_t inside = 0;
        if (folds && is_folded(change))
            while (i + 1 < changes->count && path_below(changes->items[i + 1].path, change->path))
                inside += !changes->items[++i].passed;
        if (!change->passed || inside)
            VECTOR_PUSH(arena, &lines,
                        text_format(arena, "%-8s %s%s%s", verb_of(change),
                                    text_printable(arena, relative_path(change)),
                                    S_ISDIR(change->after ?: change->before) ? "/" : "",
                                    inside ? text_format(arena, " (%zu inside)", inside) : ""));
    }
    return lines;
}

static const char *type_name(mode_t type)
{
    return S_ISREG(type) ? "file" : S_ISDIR(type) ? "folder" : S_ISLNK(type) ? "link" : "other";
}

struct json *changes_to_json(struct arena *arena, const change_list *changes)
{
    struct json *array = json_array(arena);
    VECTOR_FOREACH (change, changes) {
        if (change->passed)
            continue;
        struct json *item = json_append(array, json_object(arena));
        json_add(item, "path", json_utf8_string(arena, relative_path(change)));
        json_add(item, "change", json_string(arena, verb_of(change)));
        json_add(item, "type", json_string(arena, type_name(change->after ?: change->before)));
    }
    return array;
}
