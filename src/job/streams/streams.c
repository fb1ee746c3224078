#include "job/streams/streams.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/path.h"
#include "format/log.h"
#include "linux/descriptors.h"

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

/* The owner may change all that describes a file, and whoever may write it its attributes. */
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

/* Programs often open a log for reading too, so a standard stream is taken at its number. */
static bool is_output_file(const struct stream *stream)
{
    int mode = stream->flags & O_ACCMODE;
    return S_ISREG(stream->file.st_mode) && mode != O_RDONLY &&
           (mode == O_WRONLY || stream->number != STDIN_FILENO);
}

/* Returns 1 if it needs a substitute, and 0 if it can be passed as it is. */
static int choose_kind(struct arena *arena, const struct translated *plan, struct stream *stream,
                       struct error *err)
{
    if (S_ISDIR(stream->file.st_mode))
        return error_set(err,
                         "descriptor %d is the folder %s, from which the job could reach the "
                         "host's whole tree; grant the folder, and let the job open it",
                         stream->number, stream->path);
    bool is_output = is_output_file(stream);
    if ((!is_output && !could_be_altered(arena, stream)) || is_granted(plan, stream))
        return 0;
    stream->kind = is_output ? SUBSTITUTE_PIPE : SUBSTITUTE_REOPENED;
    if (is_output ? stream->number <= STDERR_FILENO || (stream->flags & O_ACCMODE) == O_WRONLY
                  : can_be_reopened(stream))
        return 1;
    return error_set(err,
                     "descriptor %d would let the job change the mode of %s; grant that with -w, "
                     "or pass %s",
                     stream->number, stream->path,
                     is_output ? "one for reading and one for writing" : "a pipe");
}

/* Returns as choose_kind does. */
static int examine(struct arena *arena, const struct translated *plan, struct stream *stream,
                   struct error *err)
{
    /* Those that we have opened ourselves are close-on-exec. */
    if (fcntl(stream->number, F_GETFD) != 0)
        return 0;
    if (fstat(stream->number, &stream->file) < 0)
        return error_errno(err, "examine descriptor %d", stream->number);
    /* The init puts the job's own /dev/null in place, which needs no further process. */
    if (plan && stream->number <= STDERR_FILENO && is_null_device(&stream->file))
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
    return choose_kind(arena, plan, stream, err);
}

/* A flag belongs to the open file, as the offset does. This one has no effect on a file. */
static bool share_offset(const struct stream *one, const struct stream *other)
{
    if (one->offset < 0 || one->flags != other->flags)
        return false;
    fcntl(one->number, F_SETFL, one->flags ^ O_NONBLOCK);
    bool shared = fcntl(other->number, F_GETFL) != other->flags;
    fcntl(one->number, F_SETFL, one->flags);
    return shared;
}

/* Output to one file goes through one pipe, which keeps its order. */
static const struct stream *find_twin(const stream_list *list, const struct stream *stream)
{
    for (const struct stream *earlier = list->items; earlier < stream; earlier++)
        if (stream_needs(earlier, stream->kind) && file_is_same(&earlier->file, &stream->file) &&
            (stream->kind == SUBSTITUTE_PIPE || share_offset(earlier, stream)))
            return earlier;
    return NULL;
}

int streams_prepare(struct streams *streams, struct arena *arena, const struct translated *plan,
                    unsigned preserved, struct error *err)
{
    for (int number = 0; number <= STDERR_FILENO + (int)preserved; number++) {
        struct stream stream = {.number = number, .original = -1, .substitute = -1};
        int needs_substitute = examine(arena, plan, &stream, err);
        if (needs_substitute < 0)
            return -1;
        if (needs_substitute)
            VECTOR_PUSH(arena, &streams->list, stream);
    }

    bool needed[] = {[SUBSTITUTE_REOPENED] = false, [SUBSTITUTE_PIPE] = false};
    VECTOR_FOREACH (stream, &streams->list) {
        stream->twin = find_twin(&streams->list, stream);
        stream->original = fcntl(stream->number, F_DUPFD_CLOEXEC, 0);
        if (stream->original < 0)
            return error_errno(err, "keep descriptor %d", stream->number);
        needed[stream->kind] = true;
    }
    if (needed[SUBSTITUTE_REOPENED] && streams_reopen(streams, err) < 0)
        return -1;
    return needed[SUBSTITUTE_PIPE] ? copier_start(streams, arena, err) : 0;
}

void streams_substitute(const struct streams *streams)
{
    VECTOR_FOREACH (stream, &streams->list)
        dup2((stream->twin ?: stream)->substitute, stream->number);
}

/* An input file stays open: for its offset, and for a lock that the caller may have on it. */
void streams_restore(struct streams *streams)
{
    VECTOR_FOREACH (stream, &streams->list) {
        dup2(stream->original, stream->number);
        if (stream->kind == SUBSTITUTE_REOPENED && stream->offset >= 0)
            continue;
        close_fd(&stream->original);
        close_fd(&stream->substitute);
    }
}

int streams_finish(struct streams *streams, struct error *err)
{
    VECTOR_FOREACH (stream, &streams->list) {
        off_t reached = stream->offset < 0 ? -1 : lseek(stream->substitute, 0, SEEK_CUR);
        if (reached >= 0 && reached != stream->offset)
            lseek(stream->original, reached, SEEK_SET);
        close_fd(&stream->original);
        close_fd(&stream->substitute);
    }
    streams->list.count = 0;
    if (streams->reopener)
        TEMP_FAILURE_RETRY(waitpid(streams->reopener, NULL, 0));
    streams->reopener = 0;
    return streams->copier ? copier_finish(streams, err) : 0;
}

void streams_abandon(struct streams *streams)
{
    struct error second;
    if (streams_finish(streams, &second) < 0)
        log_warning("%s", second.message);
}
