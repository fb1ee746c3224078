#include "account/passwd.h"

enum {
    FIELD_NAME,
    FIELD_PASSWORD,
    FIELD_UID,
    FIELD_GID,
    FIELD_COMMENT,
    FIELD_HOME,
    FIELD_SHELL,
    FIELD_COUNT,
};

int passwd_parse(struct arena *arena, const struct buffer *text, struct account *account,
                 struct error *err)
{
    size_t length = strcspn(text->data, "\n");
    if (length + 1 != text->length || text->data[length] != '\n')
        return error_set(err, "it is not exactly one line");

    string_list fields = text_split(arena, text_copy(arena, text->data, length), ':');
    if (fields.count != FIELD_COUNT)
        return error_set(err, "it has %zu fields, not %d", fields.count, FIELD_COUNT);

    uint64_t uid = 0;
    uint64_t gid = 0;
    if (!*fields.items[FIELD_NAME] || !text_to_uint(fields.items[FIELD_UID], UINT32_MAX, &uid) ||
        !text_to_uint(fields.items[FIELD_GID], UINT32_MAX, &gid))
        return error_set(err, "its name, uid or gid is malformed");

    *account = (struct account){
        .name = fields.items[FIELD_NAME],
        .home = fields.items[FIELD_HOME],
        .shell = *fields.items[FIELD_SHELL] ? fields.items[FIELD_SHELL] : "/bin/sh",
        .uid = (uid_t)uid,
        .gid = (gid_t)gid,
    };
    return 0;
}
