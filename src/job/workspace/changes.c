#include "job/workspace/changes.h"

#include <inttypes.h>

#include "base/clock.h"
#include "job/report.h"

/*
 * Not the device, whose number a reboot may change. A folder's times change with each entry, and
 * those have stamps of their own.
 */
static const char *lasting_stamp(struct arena *arena, const struct stat *status)
{
    if (!status->st_mode)
        return "absent";
    const char *stamp = text_format(arena, "%o,%ju,", status->st_mode, (uintmax_t)status->st_ino);
    if (S_ISDIR(status->st_mode))
        return stamp;
    return text_format(arena, "%s%jd,%jd.%ld,", stamp, (intmax_t)status->st_size,
                       (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

static const char *full_stamp(struct arena *arena, const struct stat *status)
{
    return text_format(arena, "%s%" PRId64 ",", lasting_stamp(arena, status),
                       nanoseconds_of(status->st_ctim));
}

/* Replacing one name of a file changes the ctime of its others, which a commit does itself. */
const char *stamp_of(struct arena *arena, const struct stat *status)
{
    bool alone = !S_ISDIR(status->st_mode) && status->st_nlink == 1;
    return alone ? full_stamp(arena, status) : lasting_stamp(arena, status);
}

bool stamp_fits(const char *stamp, const struct stat *status)
{
    AUTO_ARENA struct arena arena = {0};
    return text_after(full_stamp(&arena, status), stamp) != NULL;
}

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
                    (struct change){fields[FIELD_PATH], (mode_t)before, (mode_t)after,
                                    *fields[FIELD_PASSED], fields[FIELD_STAMP], NULL});
    }
    return 0;
}

static const char *verb_of(const struct change *change)
{
    return !change->before ? "added" : !change->after ? "deleted" : "modified";
}

static const char *relative_path(const struct change *change)
{
    return change->path[1] ? change->path + 1 : ".";
}

string_list changes_describe(struct arena *arena, const change_list *changes)
{
    string_list lines = {0};
    VECTOR_FOREACH (change, changes)
        if (!change->passed)
            VECTOR_PUSH(arena, &lines,
                        text_format(arena, "%-8s %s%s", verb_of(change),
                                    text_printable(arena, relative_path(change)),
                                    S_ISDIR(change->after ?: change->before) ? "/" : ""));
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
        json_add(item, "path", report_text(arena, relative_path(change)));
        json_add(item, "change", json_string(arena, verb_of(change)));
        json_add(item, "type", json_string(arena, type_name(change->after ?: change->before)));
    }
    return array;
}
