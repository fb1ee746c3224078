#include "base/install.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"

static const char *program;

void install_set_program(const char *path)
{
    program = path;
}

const char *install_program(struct arena *arena, struct error *err)
{
    const char *path = program ? program : link_read(arena, AT_FDCWD, "/proc/self/exe");
    if (!path)
        error_errno(err, "find this program through /proc/self/exe");
    return path;
}

static const char *from_bindir(struct arena *arena, const char *relative, const char *name,
                               struct error *err)
{
    const char *self = install_program(arena, err);
    if (!self)
        return NULL;

    /* The kernel's path holds no link, so ".." is the parent as written. */
    const char *folder = path_parent(arena, self);
    for (const char *rest; (rest = text_after(relative, "../")); relative = rest)
        folder = path_parent(arena, folder);
    return path_join(arena, path_join(arena, folder, relative), name);
}

const char *install_helper(struct arena *arena, const char *name, struct error *err)
{
    return from_bindir(arena, HELPERS_FROM_BINDIR, name, err);
}

const char *install_data(struct arena *arena, const char *name, struct error *err)
{
    return from_bindir(arena, DATA_FROM_BINDIR, name, err);
}
