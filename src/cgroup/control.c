#include "cgroup/control.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

enum {
    CONTROL_FILE_LIMIT = 64 * 1024 * 1024, /* the list of four million processes */
    TIMEOUT_MS = 30 * 1000,
    FIRST_PAUSE_US = 25,
    LONGEST_PAUSE_US = 20 * 1000,
};

char *control_read(struct arena *arena, const char *folder, const char *file, struct error *err)
{
    struct buffer content;
    const char *path = path_join(arena, folder, file);
    if (file_read(arena, AT_FDCWD, path, CONTROL_FILE_LIMIT, &content, err) < 0)
        return NULL;
    if (content.length && content.data[content.length - 1] == '\n')
        content.data[content.length - 1] = '\0';
    return content.data;
}

char *control_peek(struct arena *arena, const char *folder, const char *file)
{
    struct error ignored;
    return control_read(arena, folder, file, &ignored);
}

int control_write(struct arena *arena, const char *folder, const char *file, const char *value,
                  struct error *err)
{
    return file_set(AT_FDCWD, path_join(arena, folder, file), value, err);
}

bool control_offers(struct arena *arena, const char *folder, const char *controller)
{
    string_list present = control_words(arena, control_peek(arena, folder, "cgroup.controllers"));
    return string_list_has(&present, controller);
}

string_list control_words(struct arena *arena, const char *text)
{
    string_list words = {0};
    while (text && *(text += strspn(text, " \n"))) {
        size_t length = strcspn(text, " \n");
        VECTOR_PUSH(arena, &words, text_copy(arena, text, length));
        text += length;
    }
    return words;
}

uint64_t control_number(const char *text)
{
    if (!text)
        return 0;
    return text_after(text, "max") ? UINT64_MAX : strtoull(text, NULL, 10);
}

const char *control_value(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        const char *rest = text_after(line, key);
        if (rest && *rest == ' ')
            return rest + 1;
    }
    return NULL;
}

int control_list_tree(struct arena *arena, const char *folder, string_list *tree, struct error *err)
{
    *tree = (string_list){0};
    VECTOR_PUSH(arena, tree, folder);
    for (size_t at = 0; at < tree->count; at++) {
        folder_entries entries = {0};
        if (folder_list(arena, AT_FDCWD, tree->items[at], &entries, err) < 0 && err->code != ENOENT)
            return -1;
        VECTOR_FOREACH (entry, &entries)
            if (S_ISDIR(entry->type))
                VECTOR_PUSH(arena, tree, path_join(arena, tree->items[at], entry->name));
    }
    return 0;
}

struct backoff backoff_start(void)
{
    return (struct backoff){clock_milliseconds() + TIMEOUT_MS, FIRST_PAUSE_US};
}

int backoff_left_ms(const struct backoff *backoff)
{
    int64_t left = backoff->deadline_ms - clock_milliseconds();
    return left > 0 ? (int)left : 0;
}

bool backoff_pause(struct backoff *backoff)
{
    usleep(backoff->pause_us);
    if (backoff->pause_us < LONGEST_PAUSE_US)
        backoff->pause_us *= 2;
    return backoff_left_ms(backoff) > 0;
}

int control_await(struct arena *arena, const char *folder, const char *key, bool value,
                  struct error *err)
{
    /* The kernel spaces its notices 10 ms apart, and drops one if the cgroup is removed. */
    enum {
        RECHECK_MS = 2
    };
    const char *path = path_join(arena, folder, "cgroup.events");
    AUTO_CLOSE int events = open(path, O_RDONLY | O_CLOEXEC);
    if (events < 0)
        return error_errno(err, "open %s", path);

    for (struct backoff backoff = backoff_start(); backoff_left_ms(&backoff);) {
        char text[256] = {0};
        if (pread(events, text, sizeof(text) - 1, 0) < 0)
            return error_errno(err, "read %s", path);
        if (control_number(control_value(text, key)) == value)
            return 0;
        poll(&(struct pollfd){.fd = events, .events = POLLPRI}, 1, RECHECK_MS);
    }
    return error_set(err, "%s did not say \"%s %d\" in time; a process may be stuck in the kernel",
                     path, key, value);
}
