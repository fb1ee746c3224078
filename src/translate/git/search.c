#include "translate/git/search.h"

#include <sys/stat.h>

#include "base/path.h"

#define DECIDES "decides what git runs later"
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

/* Inside another job, that one's mounts hold what Landlock could not. */
static bool is_read_only_already(const struct search *search, const char *path)
{
    const struct mount_info *mount =
        search->sightings.mounts ? sightings_host_mount(&search->sightings, path) : NULL;
    return mount && text_after(mount->options, "ro");
}

void search_protect(struct search *search, const struct repository *repository,
                    const struct resolution *at, struct barrier barrier)
{
    if (map_get(&search->named, at->path) || is_read_only_already(search, at->path))
        return;
    barrier.spares_image = barrier.spares_inner_grants = true;
    barrier.reason = DECIDES;
    if (search->t->request->landlock_only && repository->config)
        barrier.advice =
            text_format(search->t->arena, NAME_THE_CONFIG, repository->common, repository->config);
    barriers_add(search->t, search->barriers, at, barrier);
}

void search_pin_links(struct search *search, const struct resolution *at)
{
    barriers_add_links(
        search->t, search->barriers, at,
        (struct barrier){.kind = BARRIER_PIN, .spares_image = true, .reason = DECIDES});
}

void search_freeze_folder(struct search *search, const struct repository *repository,
                          const struct resolution *at)
{
    search_protect(search, repository, at, (struct barrier){.kind = BARRIER_FREEZE});
}

void search_freeze_file(struct search *search, const struct repository *repository,
                        const struct resolution *at)
{
    struct translation *t = search->t;
    /* `git add` would take in a placeholder, so there the file is looked for after the job. */
    if (repository->takes_commits && repository->top && at->file.problem == ENOENT &&
        path_below(at->path, repository->top) && !path_below(at->path, repository->common)) {
        VECTOR_PUSH(t->arena, &t->result->git.missing, at->path);
        search_pin_links(search, at);
        return;
    }
    search_protect(search, repository, at,
                   (struct barrier){.kind = BARRIER_FREEZE, .is_file = true});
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
