#include "translate/git/search.h"

#include <sys/stat.h>

#include "base/path.h"

#define REASON "decides what git runs later"
#define NAME_THE_CONFIG "to let the job run commands through git, add -w %s -w %s"

struct resolution search_find(const struct search *search, const char *base, const char *path)
{
    return view_resolve(search->t->host_view, path_absolute(search->t->arena, base, path));
}

mode_t search_type_in(const struct search *search, const char *folder, const char *name)
{
    struct host *host = search->t->host;
    return host->examine(host, path_join(search->t->arena, folder, name))->type;
}

/* Whether `path` is on a read-only mount, as inside another job, and so needs no Landlock rule. */
static bool is_read_only_already(const struct search *search, const char *path)
{
    const struct mount_info *mount =
        search->index.mounts ? source_index_host_mount(&search->index, path) : NULL;
    return mount && text_after(mount->options, "ro");
}

void search_protect(struct search *search, const struct repository *repository,
                    const struct resolution *at, struct restriction restriction)
{
    if (map_get(&search->named, at->path) || is_read_only_already(search, at->path))
        return;
    restriction.spares_image = restriction.spares_inner_grants = true;
    restriction.reason = REASON;
    if (!search->t->mode.has_namespaces && repository->config)
        restriction.advice =
            text_format(search->t->arena, NAME_THE_CONFIG, repository->common, repository->config);
    restrictions_add(search->t, search->restrictions, at, restriction);
}

void search_keep_links(struct search *search, const struct resolution *at)
{
    restrictions_add_links(
        search->t, search->restrictions, at,
        (struct restriction){.kind = RESTRICT_KEEP_LINK, .spares_image = true, .reason = REASON});
}

void search_protect_folder(struct search *search, const struct repository *repository,
                           const struct resolution *at)
{
    search_protect(search, repository, at, (struct restriction){.kind = RESTRICT_READ_ONLY});
}

void search_protect_file(struct search *search, const struct repository *repository,
                         const struct resolution *at)
{
    struct translation *t = search->t;
    /* `git add` would take in a placeholder, so there the file is looked for after the job. */
    if (repository->takes_commits && repository->top && at->file.problem == ENOENT &&
        path_below(at->path, repository->top) && !path_below(at->path, repository->common)) {
        VECTOR_PUSH(t->arena, &t->result->git.missing, at->path);
        search_keep_links(search, at);
        return;
    }
    search_protect(search, repository, at,
                   (struct restriction){.kind = RESTRICT_READ_ONLY, .is_file = true});
}

int search_read(struct search *search, const struct resolution *at, size_t limit,
                struct buffer *content)
{
    struct translation *t = search->t;
    *content = (struct buffer){0};
    if (!S_ISREG(at->file.type) || t->host->read(t->host, at->path, limit, content, t->err) == 0)
        return 0;
    return t->err->code == EACCES || t->err->code == ENOENT ? 0 : -1;
}

int search_read_index_file(const void *translation, struct arena *arena, const char *path,
                           size_t limit, struct buffer *content, struct error *err)
{
    const struct translation *t = translation;
    (void)arena;
    int result = t->host->read(t->host, view_resolve(t->host_view, path).path, limit, content, err);
    if (result < 0 && err->code == EACCES)
        err->code = ENOENT;
    return result;
}
