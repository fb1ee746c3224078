#include "oci/bundle.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

static int create_file(int dir, const struct bundle_file *file)
{
    mode_t permissions = file->mode & ALLPERMS;
    if (S_ISDIR(file->mode))
        return mkdirat(dir, file->path, permissions);
    if (S_ISLNK(file->mode))
        return symlinkat(file->content, dir, file->path);
    if (!file->content)
        return mknodat(dir, file->path, file->mode, 0);

    AUTO_CLOSE int fd =
        openat(dir, file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    return fd < 0 ? -1 : fd_write_all(fd, file->content, strlen(file->content));
}

int bundle_files_create(int dir, const bundle_files *files, struct error *err)
{
    mode_t mask = umask(0);
    int result = 0;
    for (size_t i = 0; i < files->count && result == 0; i++)
        if (create_file(dir, &files->items[i]) < 0)
            result = error_errno(err, "create %s", files->items[i].path);
    umask(mask);
    return result;
}
