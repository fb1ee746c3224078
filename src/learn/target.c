#include "learn/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "format/log.h"
#include "format/toml.h"
#include "profile/merge.h"
#include "profile/write.h"

enum {
    MOST_WARNINGS = 20,
};

static bool is_descriptor(const char *name)
{
    return text_after(name, "/dev/fd/") || text_after(name, "/proc/self/fd/");
}

/* A link, as into a repository of dotfiles, is kept, and what it leads to is replaced. */
static const char *real_file(struct arena *arena, const char *name)
{
    /* Not by realpath, which fails where the last link leads to a file that is yet to be made. */
    const char *target = NULL;
    for (int i = 0;
         i < LINK_LIMIT && !is_descriptor(name) && (target = link_read(arena, AT_FDCWD, name));
         i++) {
        const char *slash = *target == '/' ? NULL : strrchr(name, '/');
        name = text_format(arena, "%.*s%s", slash ? (int)(slash + 1 - name) : 0, name, target);
    }
    return name;
}

/* A file that is appended to and never replaced, such as the log that /dev/stdout leads to. */
static bool is_stream(struct arena *arena, const char *name)
{
    struct stat status;
    return stat(name, &status) == 0 &&
           (S_ISREG(status.st_mode) ? is_descriptor(real_file(arena, name))
                                    : !S_ISDIR(status.st_mode));
}

static int check_writable(struct arena *arena, const char *name, struct error *err)
{
    struct stat status;
    const char *file = real_file(arena, name);
    if (!*name || (stat(name, &status) == 0 && S_ISDIR(status.st_mode)))
        return error_set(err, "\"%s\" is not a file; name one, such as build.toml", name);
    const char *folder = strchr(file, '/') ? path_parent(arena, file) : ".";
    if ((access(name, W_OK) < 0 && errno != ENOENT) ||
        (!is_stream(arena, name) && access(folder, W_OK | X_OK) < 0))
        return error_errno(err, "write %s", name);
    return 0;
}

static int load_given(const struct policy_context *context, struct learn_target *target,
                      struct error *err)
{
    struct arena *arena = context->runtime->arena;
    string_list profiles = target->parents;
    if (target->merges) {
        struct buffer text;
        if (is_stream(arena, target->name))
            return error_set(err, "--merge: %s is not a regular file", target->name);
        if (file_read(arena, AT_FDCWD, target->name, TOML_SIZE_LIMIT, &text, err) < 0)
            return err->code == ENOENT ? error_advise(err, "to write a new profile, use -o") : -1;
        target->text = text.data;
        VECTOR_PUSH(arena, &profiles,
                    profile_argument_is_path(target->name)
                        ? target->name
                        : text_format(arena, "./%s", target->name));
    }
    target->given = policy_load(context, &profiles, PROFILE_CHOSEN, err);
    if (!target->given || !target->given->filesystem.chroot.value)
        return target->given ? 0 : -1;
    error_set(err, "the command is watched on the host, whose paths are not those of this root; "
                   "merge into a profile without it");
    return origin_blame(&target->given->filesystem.chroot.origin, err);
}

int learn_target_prepare(const struct policy_context *context, struct learn_target *target,
                         struct error *err)
{
    struct arena *arena = context->runtime->arena;
    if (load_given(context, target, err) < 0 ||
        (target->name && check_writable(arena, target->name, err) < 0))
        return -1;
    if (!target->name || target->merges || target->force || is_stream(arena, target->name) ||
        access(target->name, F_OK) < 0)
        return 0;
    return error_set(err, "%s exists already; add to it with --merge, or replace it with --force",
                     target->name);
}

static int save(struct arena *arena, const struct learn_target *target, const char *text,
                struct error *err)
{
    const char *name = target->name;
    if (!name)
        return fputs(text, stdout) < 0 ? error_errno(err, "write to standard output") : 0;
    if (!is_stream(arena, name))
        return target->merges || target->force
                   ? file_save(real_file(arena, name), text, strlen(text), err)
                   : file_create(real_file(arena, name), text, err);
    AUTO_CLOSE int stream = open(name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    if (stream < 0 || fd_write_all(stream, text, strlen(text)) < 0)
        return error_errno(err, "write %s", name);
    return 0;
}

static void print_remarks(const struct learned *learned)
{
    size_t count = 0;
    VECTOR_FOREACH (finding, &learned->findings)
        if (finding->obstacle && ++count <= MOST_WARNINGS)
            log_warning("the profile does not let the command %s %s: %s", finding->verb,
                        finding->subject, finding->obstacle);
    if (count > MOST_WARNINGS)
        log_warning("and %zu more", count - MOST_WARNINGS);
    for (size_t i = 0; i < learned->notes.count && i < MOST_WARNINGS; i++)
        log_note("%s", learned->notes.items[i]);
}

static int write_new(struct arena *arena, const struct learn_target *target,
                     const struct learned *learned, struct error *err)
{
    const char *text = profile_write(arena, &learned->additions, learned->home, err);
    if (!text || save(arena, target, text, err) == 0)
        return text ? 0 : -1;
    /* The run may have been long, so its result is not thrown away. */
    fputs(text, stderr);
    return error_advise(err, "the profile is printed above");
}

static int write_merged(struct arena *arena, const struct learn_target *target,
                        const struct learned *learned, struct error *err)
{
    const char *added = profile_write(arena, &learned->additions, learned->home, err);
    if (!added)
        return -1;
    if (!*added) {
        log_note("there is nothing to add to %s", target->name);
        return 0;
    }
    const char *text =
        profile_merge(arena, target->name, target->text, &learned->additions, learned->home, err);
    if (!text || save(arena, target, text, err) < 0)
        return -1;
    log_note("added to %s:", target->name);
    fputs(added, stderr);
    return 0;
}

int learn_target_save(const struct policy_context *context, struct learn_target *target,
                      struct observation *seen, int status, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    /* The profile may have been edited during the run, and other merges may be replacing it. */
    AUTO_CLOSE int lock = target->merges ? file_lock(target->name, err) : -1;
    if (target->merges && (lock < 0 || load_given(context, target, err) < 0))
        return -1;

    struct learned learned;
    if (learn_conclude(seen, target->given, !target->merges, &learned, err) < 0)
        return -1;
    /* A parent's path starts at the profile's own folder. */
    bool is_elsewhere = target->name && strchr(target->name, '/');
    VECTOR_FOREACH (parent, &target->parents)
        learned_add(&learned, "extends",
                    is_elsewhere && profile_argument_is_path(*parent)
                        ? path_absolute(arena, context->machine->host.directory ?: "/", *parent)
                        : *parent);
    print_remarks(&learned);
    if (status != 0)
        log_warning("the command ended with status %d, so the profile may lack what a whole run "
                    "needs",
                    status);
    return (target->merges ? write_merged : write_new)(arena, target, &learned, err);
}
