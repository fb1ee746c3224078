/* Inside a job, the account is the one in the /etc/passwd that was generated for it. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "account/passwd.h"
#include "base/file.h"

static const char path[] = "/etc/passwd";

/* A job cannot write to its root's tmpfs, so a file of that device was put there before it ran. */
static int check_generated(int fd, struct error *err)
{
    struct stat file;
    struct stat root;
    struct statfs mount;
    if (fstat(fd, &file) < 0 || fstatfs(fd, &mount) < 0 || stat("/", &root) < 0)
        return error_errno(err, "examine it");

    if (!S_ISREG(file.st_mode) || file.st_uid != getuid())
        return error_set(err, "it is not a regular file of this user");
    if (mount.f_type != TMPFS_MAGIC || !(mount.f_flags & ST_RDONLY))
        return error_set(err, "it is not on a read-only tmpfs");
    if (file.st_dev != root.st_dev)
        return error_set(err, "it is not on the tmpfs of the root");
    return 0;
}

static int read_generated(struct arena *arena, struct account *account, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open it");

    struct buffer text;
    if (check_generated(fd, err) < 0 ||
        fd_read_all(arena, fd, path, PASSWD_SIZE_LIMIT, &text, err) < 0 ||
        passwd_parse(arena, &text, account, err) < 0)
        return -1;
    if (account->uid != getuid() || account->gid != getgid())
        return error_set(err, "it is for %u:%u, and this process is %u:%u", account->uid,
                         account->gid, getuid(), getgid());
    return 0;
}

int job_passwd_read(struct arena *arena, struct account *account, struct error *err)
{
    if (read_generated(arena, account, err) == 0)
        return 0;
    error_advise(err, "run outside this user namespace");
    return error_context(err,
                         "this user namespace maps one uid, as a job's does, but %s is not "
                         "the one generated for a job",
                         path);
}
