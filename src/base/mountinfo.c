#include "base/mountinfo.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/file.h"

enum {
    MOUNTINFO_LIMIT = 64 * 1024 * 1024
};

/* The kernel writes a space, a tab, a newline and a backslash as \ooo. */
static char *unescape(char *field)
{
    char *out = field;
    for (const char *in = field; *in; out++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return field;
}

static bool take_number(char **line, const char *separator, uint64_t *number)
{
    const char *field = strsep(line, separator);
    return field && text_to_uint(field, UINT32_MAX, number);
}

static bool take_text(char **line, const char **text)
{
    char *field = strsep(line, " ");
    *text = field ? unescape(field) : NULL;
    return field;
}

static bool parse_line(char *line, struct mount_info *mount)
{
    uint64_t major = 0;
    uint64_t minor = 0;
    if (!take_number(&line, " ", &mount->id) || !take_number(&line, " ", &mount->parent_id) ||
        !take_number(&line, ":", &major) || !take_number(&line, " ", &minor) ||
        !take_text(&line, &mount->root) || !take_text(&line, &mount->point) ||
        !take_text(&line, &mount->options))
        return false;
    mount->device = makedev(major, minor);

    for (const char *tag; take_text(&line, &tag) && !text_equal(tag, "-");)
        mount->shared |= text_after(tag, "shared:") != NULL;

    const char *source = NULL;
    return take_text(&line, &mount->type) && take_text(&line, &source) &&
           take_text(&line, &mount->super_options);
}

int mountinfo_parse(struct arena *arena, char *text, mount_table *table, struct error *err)
{
    *table = (mount_table){0};
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        struct mount_info mount = {0};
        if (!parse_line(line, &mount))
            return error_set(err, "line %zu of the mount table is malformed", table->count + 1);
        VECTOR_PUSH(arena, table, mount);
    }
    return 0;
}

int mountinfo_read(struct arena *arena, mount_table *table, struct error *err)
{
    struct buffer text;
    if (file_read(arena, AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_LIMIT, &text, err) < 0)
        return -1;
    return mountinfo_parse(arena, text.data, table, err);
}
