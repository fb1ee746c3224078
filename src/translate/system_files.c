/* Files of the host's /etc that would not work in a job as they are, and so are generated anew. */
#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

enum {
    FILE_LIMIT = 16 * 1024 * 1024,
    INCLUDE_DEPTH_LIMIT = 16, /* ssh's own */
};

/* The text of a file that the job can read and not change, or NULL. */
static char *read_only_text(struct translation *t, const struct resolution *at)
{
    struct buffer text;
    struct error unread;
    bool is_hosts =
        S_ISREG(at->file.type) && at->mount->is.kind == PLACE_TREE && !at->mount->is.writable;
    return is_hosts && t->host->read(t->host, at->source, FILE_LIMIT, &text, &unread) == 0
               ? text.data
               : NULL;
}

/* The words before a comment. */
static string_list words_of(struct arena *arena, const char *line, const char *separators)
{
    string_list words = {0};
    char *rest = text_copy(arena, line, strcspn(line, "#"));
    for (const char *word; (word = strsep(&rest, separators));)
        if (*word)
            VECTOR_PUSH(arena, &words, word);
    return words;
}

enum address {
    NOT_NAMED,
    LOOPBACK,
    OTHER_ADDRESS,
};

static enum address address_of(struct arena *arena, const char *line, const char *name)
{
    string_list words = strcasestr(line, name) ? words_of(arena, line, " \t\r") : (string_list){0};
    for (size_t i = 1; i < words.count; i++)
        if (strcasecmp(words.items[i], name) == 0)
            return text_matches_any(words.items[0], "127.* ::1") ? LOOPBACK : OTHER_ADDRESS;
    return NOT_NAMED;
}

/* Servers look up the host's name to bind it, and a job has no address but its loopback. */
int translate_hosts_file(struct translation *t)
{
    struct resolution at = view_resolve(t->view, "/etc/hosts");
    char *text = read_only_text(t, &at);
    const struct place *mounted = view_find(t->full_view, at.path);
    if ((!text && at.mount->is.kind != PLACE_FOLDER) || (mounted && place_is_mount(mounted)))
        return 0;

    const char *name = t->host->name;
    if (!*name || strpbrk(name, " \t\r\n#"))
        name = "localhost";
    bool has_localhost = false, has_name = false, leads_out = false;
    string_list lines = {0};
    VECTOR_PUSH(t->arena, &lines,
                text_format(t->arena, "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 %s", name));
    for (const char *line; (line = strsep(&text, "\n"));) {
        enum address own = address_of(t->arena, line, name);
        has_localhost |= address_of(t->arena, line, "localhost") == LOOPBACK;
        has_name |= own == LOOPBACK;
        leads_out |= own == OTHER_ADDRESS;
        if (own != OTHER_ADDRESS && *line)
            VECTOR_PUSH(t->arena, &lines, line);
    }
    VECTOR_PUSH(t->arena, &lines, "");
    if (!has_localhost || !has_name || leads_out)
        view_generate(t->view, at.path, text_join(t->arena, &lines, "\n"));
    return 0;
}

static void copy_ssh_config(struct translation *t, const char *path, unsigned depth);

static void copy_included(struct translation *t, const char *pattern, unsigned depth)
{
    const char *path = path_absolute(t->arena, "/etc/ssh", pattern);
    struct resolution folder = view_resolve(t->view, path_parent(t->arena, path));
    folder_entries entries;
    struct error unlisted;
    if (!folder.source || t->host->list(t->host, t->arena, folder.source, &entries, &unlisted) < 0)
        return;
    VECTOR_FOREACH (entry, &entries)
        if (fnmatch(path_name(path), entry->name, FNM_PERIOD) == 0)
            copy_ssh_config(t, path_join(t->arena, folder.path, entry->name), depth);
}

static void copy_ssh_config(struct translation *t, const char *path, unsigned depth)
{
    struct resolution at = view_resolve(t->view, path);
    char *text = depth < INCLUDE_DEPTH_LIMIT ? read_only_text(t, &at) : NULL;
    if (text && depth > 0)
        view_generate(t->view, at.path, text_duplicate(t->arena, text));
    for (const char *line; (line = strsep(&text, "\n"));) {
        string_list words =
            strcasestr(line, "include") ? words_of(t->arena, line, " \t\r=\"") : (string_list){0};
        for (size_t i = 1; i < words.count && strcasecmp(words.items[0], "include") == 0; i++)
            copy_included(t, words.items[i], depth + 1);
    }
}

/*
 * ssh refuses an included file unless it is root's or the user's, and in a user namespace root's
 * files seem to be nobody's. A copy is the user's.
 */
int translate_ssh_config(struct translation *t)
{
    if (t->host->uid != 0)
        copy_ssh_config(t, "/etc/ssh/ssh_config", 0);
    return 0;
}
