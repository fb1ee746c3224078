#include "job/streams/streams.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "format/log.h"
#include "linux/descriptors.h"

#define ACCESS_LIST "system.posix_acl_access"

struct output {
    struct stream stream;
    struct buffer access_list;
};

/* Whether the job can write this very file at its path anyway. */
static bool is_granted(const struct translated *plan, const struct stream *stream)
{
    if (!plan)
        return false;
    const struct plan_line *nearest = NULL;
    VECTOR_FOREACH (line, &plan->plan_lines)
        if (*line->path == '/' && path_below(stream->path, line->path) &&
            (!nearest || path_below(line->path, nearest->path)))
            nearest = line;
    struct stat named;
    return nearest && nearest->access == PLAN_WRITE && !*nearest->detail &&
           !(plan->workdir.path && path_below(stream->path, plan->workdir.path)) &&
           lstat(stream->path, &named) == 0 && file_is_same(&named, &stream->file);
}

/* An owner can chmod the file or set its times, and anyone who may write it can set xattrs. */
static bool could_be_altered(struct arena *arena, const struct stream *stream)
{
    struct statvfs mount;
    if (stream->file.st_uid != geteuid() &&
        !(S_ISREG(stream->file.st_mode) &&
          access(path_of_descriptor(arena, stream->number), W_OK) == 0))
        return false;
    return fstatvfs(stream->number, &mount) < 0 || !(mount.f_flag & ST_RDONLY);
}

/* Opening /dev/ptmx, /dev/net/tun or their like again would lead to something new. */
static bool can_be_reopened(const struct stream *stream)
{
    unsigned unused = 0;
    return !S_ISCHR(stream->file.st_mode) || stream->flags & O_PATH ||
           major(stream->file.st_rdev) == MEM_MAJOR ||
           (isatty(stream->number) && ioctl(stream->number, TIOCGPTN, &unused) < 0);
}

static bool is_output_file(const struct stream *stream)
{
    return S_ISREG(stream->file.st_mode) && (stream->flags & O_ACCMODE) != O_RDONLY;
}

/* Returns 1 if the job must be kept from altering its file, and 0 if nothing needs to be done. */
static int needs_care(struct arena *arena, const struct translated *plan,
                      const struct stream *stream, struct error *err)
{
    if (S_ISDIR(stream->file.st_mode))
        return error_set(err,
                         "descriptor %d is the folder %s, from which the job could reach the "
                         "host's whole tree; grant the folder, and let the job open it",
                         stream->number, stream->path);
    if (!could_be_altered(arena, stream) || is_granted(plan, stream))
        return 0;
    if (can_be_reopened(stream))
        return 1;
    return error_set(err,
                     "descriptor %d would let the job change the mode of %s; grant that with -w, "
                     "or pass a pipe",
                     stream->number, stream->path);
}

/* Returns as needs_care does. */
static int examine(struct arena *arena, const struct translated *plan, struct stream *stream,
                   struct error *err)
{
    /* Those that we have opened ourselves are close-on-exec. */
    if (fcntl(stream->number, F_GETFD) != 0)
        return 0;
    if (fstat(stream->number, &stream->file) < 0)
        return error_errno(err, "examine descriptor %d", stream->number);
    /* The init puts the job's own /dev/null and /dev/console in place, with no further process. */
    struct stat terminal;
    if (plan && stream->number <= STDERR_FILENO &&
        (is_null_device(&stream->file) ||
         (plan->terminal && S_ISCHR(stream->file.st_mode) &&
          lstat(plan->terminal, &terminal) == 0 && file_is_same(&terminal, &stream->file))))
        return 0;
    stream->path = link_read(arena, AT_FDCWD, path_of_descriptor(arena, stream->number));
    if (!stream->path)
        return error_errno(err, "find the file of descriptor %d", stream->number);
    /* A pipe, a socket or a deleted file, whose mode concerns nobody. */
    if (*stream->path != '/' || (stream->file.st_nlink == 0 && !S_ISDIR(stream->file.st_mode)))
        return 0;
    stream->flags = fcntl(stream->number, F_GETFL);
    bool has_offset = S_ISREG(stream->file.st_mode) || S_ISBLK(stream->file.st_mode);
    stream->offset = has_offset ? lseek(stream->number, 0, SEEK_CUR) : -1;
    return needs_care(arena, plan, stream, err);
}

/* Whether both are one open file description: toggles O_NONBLOCK on one and reads the other. */
static bool share_offset(const struct stream *one, const struct stream *other)
{
    if (one->offset < 0 || one->flags != other->flags)
        return false;
    fcntl(one->number, F_SETFL, one->flags ^ O_NONBLOCK);
    bool shared = fcntl(other->number, F_GETFL) != other->flags;
    fcntl(one->number, F_SETFL, one->flags);
    return shared;
}

static const struct stream *find_twin(const stream_list *inputs, const struct stream *stream)
{
    for (const struct stream *earlier = inputs->items; earlier < stream; earlier++)
        if (!earlier->twin && file_is_same(&earlier->file, &stream->file) &&
            share_offset(earlier, stream))
            return earlier;
    return NULL;
}

static struct buffer access_list_of(struct arena *arena, int fd)
{
    ssize_t size = fgetxattr(fd, ACCESS_LIST, NULL, 0);
    char *data = arena_alloc(arena, (size_t)MAX(size, 0) + 1, 1);
    size = size > 0 ? fgetxattr(fd, ACCESS_LIST, data, (size_t)size) : 0;
    return (struct buffer){.data = data, .length = (size_t)MAX(size, 0)};
}

const char *streams_find_terminal(struct arena *arena)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        /* By its name the job can read and write it, so the stream must allow both already. */
        const char *name = ttyname(number);
        if (name && (fcntl(number, F_GETFL) & O_ACCMODE) == O_RDWR &&
            text_matches_any(name, "/dev/pts/[0-9]* /dev/tty[1-9A-Z]*"))
            return text_duplicate(arena, name);
    }
    return NULL;
}

int streams_prepare(struct streams *streams, struct arena *arena, const struct translated *plan,
                    unsigned preserved, struct error *err)
{
    for (int number = 0; number <= STDERR_FILENO + (int)preserved; number++) {
        struct stream stream = {.number = number, .substitute = -1};
        int result = examine(arena, plan, &stream, err);
        if (result < 0)
            return -1;
        if (result && (stream.original = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
            return error_errno(err, "keep descriptor %d", number);
        if (result && is_output_file(&stream))
            VECTOR_PUSH(arena, &streams->outputs,
                        (struct output){stream, access_list_of(arena, number)});
        else if (result)
            VECTOR_PUSH(arena, &streams->inputs, stream);
    }
    VECTOR_FOREACH (stream, &streams->inputs)
        stream->twin = find_twin(&streams->inputs, stream);
    return streams->inputs.count ? streams_reopen(&streams->inputs, &streams->reopener, err) : 0;
}

void streams_substitute(const struct streams *streams)
{
    VECTOR_FOREACH (stream, &streams->inputs)
        dup2((stream->twin ?: stream)->substitute, stream->number);
}

/* An input file stays open: for its offset, and for a lock that the caller may have on it. */
void streams_restore(struct streams *streams)
{
    VECTOR_FOREACH (stream, &streams->inputs) {
        dup2(stream->original, stream->number);
        if (stream->offset >= 0)
            continue;
        close_fd(&stream->original);
        close_fd(&stream->substitute);
    }
}

/* Restores mode, group and ACL, unless only execute bits changed, as a linker's output needs. */
static int put_permissions_back(struct output *output, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int file = take_fd(&output->stream.original);
    const struct stat *before = &output->stream.file;
    const struct buffer *old = &output->access_list, list = access_list_of(&arena, file);
    struct stat now;
    if (fstat(file, &now) < 0 ||
        (!((now.st_mode ^ before->st_mode) & ~(mode_t)0111) && now.st_gid == before->st_gid &&
         list.length == old->length && memcmp(list.data, old->data, list.length) == 0))
        return 0;
    if ((now.st_gid != before->st_gid && fchown(file, (uid_t)-1, before->st_gid) < 0) ||
        (list.length && fremovexattr(file, ACCESS_LIST) < 0) ||
        (old->length && fsetxattr(file, ACCESS_LIST, old->data, old->length, 0) < 0) ||
        fchmod(file, before->st_mode & ALLPERMS) < 0)
        return error_errno(err, "put back the permissions of %s, which changed while the job ran",
                           output->stream.path);
    log_warning("put back the permissions of %s, which changed while the job ran",
                output->stream.path);
    return 0;
}

int streams_finish(struct streams *streams, struct error *err)
{
    int result = 0;
    VECTOR_FOREACH (output, &streams->outputs)
        result |= put_permissions_back(output, err);
    VECTOR_FOREACH (stream, &streams->inputs) {
        off_t reached = stream->offset < 0 ? -1 : lseek(stream->substitute, 0, SEEK_CUR);
        if (reached >= 0 && reached != stream->offset)
            lseek(stream->original, reached, SEEK_SET);
        close_fd(&stream->original);
        close_fd(&stream->substitute);
    }
    if (streams->reopener)
        TEMP_FAILURE_RETRY(waitpid(streams->reopener, NULL, 0));
    *streams = (struct streams){0};
    return result;
}

void streams_abandon(struct streams *streams)
{
    struct error second;
    if (streams_finish(streams, &second) < 0)
        log_warning("%s", second.message);
}
