#include "linux/in_root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/path.h"

enum {
    RACE_RETRIES = 1000,
    STEP_LIMIT = 256, /* components to make and dangling links to pass, for one path */
};

static bool follows_on_the_way(enum link_rule links)
{
    return links == LINKS_FOLLOWED || links == LINKS_BUT_LAST;
}

int in_root_open(int root, const char *path, enum link_rule links)
{
    bool keeps_last = links == LINKS_LITERAL || links == LINKS_BUT_LAST;
    const struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | (keeps_last ? O_NOFOLLOW : 0),
        .resolve = RESOLVE_IN_ROOT |
                   (follows_on_the_way(links) ? RESOLVE_NO_MAGICLINKS : RESOLVE_NO_SYMLINKS),
    };
    /* openat2 fails with EAGAIN if any rename or mount on the machine races with a "..". */
    for (int tries = 0;; tries++) {
        int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
        if (fd >= 0 || errno != EAGAIN || tries == RACE_RETRIES)
            return fd;
    }
}

int in_host_open_folder(const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = open("/", O_PATH | O_CLOEXEC);
    string_list names = text_split(&arena, path, '/');
    for (size_t i = 0; i < names.count && folder >= 0; i++) {
        if (!*names.items[i])
            continue;
        AUTO_CLOSE int parent = take_fd(&folder);
        folder = openat(parent, names.items[i], O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0 && errno == ENOTDIR)
            errno = link_read(&arena, parent, names.items[i]) ? ELOOP : ENOTDIR;
    }
    return take_fd(&folder);
}

int in_host_open(const char *path, enum link_rule links)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return in_root_open(root, path, links);
}

/* Neither call follows a link. */
static int make_entry(int folder, const char *name, mode_t type)
{
    return S_ISDIR(type) ? mkdirat(folder, name, 0755) : mknodat(folder, name, type | 0644, 0);
}

/*
 * Makes the first component of `path` that is missing. If that is a link that leads nowhere,
 * returns its target's path, which has to be made first. Otherwise `path`, or NULL with errno set.
 */
static const char *make_first_missing(struct arena *arena, int root, const char *path, mode_t type,
                                      const struct in_root_recipe *recipe)
{
    enum link_rule links = follows_on_the_way(recipe->links) ? LINKS_FOLLOWED : LINKS_REFUSED;
    const char *missing = path;
    const char *parent = path_parent(arena, missing);
    AUTO_CLOSE int folder = -1;
    while ((folder = in_root_open(root, parent, links)) < 0) {
        if (errno != ENOENT || text_equal(parent, "/"))
            return NULL;
        missing = parent;
        parent = path_parent(arena, missing);
    }
    if (recipe->may_change && !recipe->may_change(recipe->context, folder)) {
        errno = EXDEV;
        return NULL;
    }

    if (make_entry(folder, path_name(missing), missing == path ? type : S_IFDIR) == 0)
        return path;
    if (errno != EEXIST)
        return NULL;
    const char *target = link_read(arena, folder, path_name(missing));
    if (!target || links != LINKS_FOLLOWED)
        return path; /* Someone else was quicker. */
    return path_join(arena, path_absolute(arena, parent, target), path + strlen(missing));
}

int in_root_make(int root, const char *path, const struct in_root_recipe *recipe)
{
    AUTO_ARENA struct arena arena = {0};
    for (int step = 0; step < STEP_LIMIT; step++) {
        int fd = in_root_open(root, path, recipe->links);
        if (fd >= 0 || errno != ENOENT)
            return fd;
        path = make_first_missing(&arena, root, path, recipe->type, recipe);
        if (!path)
            return -1;
    }
    errno = ENAMETOOLONG;
    return -1;
}
