#include "runtime/criu.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "confine/setup.h"
#include "format/protobuf.h"
#include "linux/descriptors.h"
#include "linux/namespaces.h"
#include "linux/signals.h"

enum {
    /* Fields of a request, of an answer, and of the event in an answer. */
    REQUEST_TYPE = 1,
    REQUEST_OPTIONS = 2,
    REQUEST_GO_ON = 3,
    ANSWER_TYPE = 1,
    ANSWER_SUCCESS = 2,
    ANSWER_EVENT = 5,
    EVENT_NAME = 1,
    EVENT_PID = 2,

    TYPE_EVENT = 6,
    LOG_LEVEL_DEBUG = 4,
    ANSWER_LIMIT = 16 * 1024,
    LOG_LIMIT = 64 * 1024 * 1024,
    QUOTED_LINES = 4,
};

int criu_check(const struct oci_config *config, struct error *err)
{
    if (!host_is_privileged())
        return error_set(err, "CRIU needs the host's root");
    if (config->confined)
        return error_set(err, "CRIU would lose what " CONFINEMENT_ANNOTATION " adds to it");
    if (!(config->namespaces.created & CLONE_NEWNS))
        return error_set(err, "CRIU needs it to have a mount namespace of its own");
    VECTOR_FOREACH (joined, &config->namespaces.joined)
        if (joined->type == CLONE_NEWCGROUP)
            return error_set(err, "CRIU cannot join its cgroup namespace, %s", joined->path);
    VECTOR_FOREACH (mount, &config->filesystem.mounts)
        if (mount->idmap)
            return error_set(err, "CRIU would lose the idmap of its mount %s", mount->destination);
    return 0;
}

void criu_set_number(struct criu *criu, enum criu_option option, uint64_t value)
{
    protobuf_add_number(criu->arena, &criu->options, option, value);
}

void criu_set_text(struct criu *criu, enum criu_option option, const char *text)
{
    protobuf_add_text(criu->arena, &criu->options, option, text);
}

void criu_set_text_pair(struct criu *criu, enum criu_option option, const char *first,
                        const char *second)
{
    struct buffer pair = {0};
    protobuf_add_text(criu->arena, &pair, 1, first);
    protobuf_add_text(criu->arena, &pair, 2, second);
    protobuf_add_message(criu->arena, &criu->options, option, &pair);
}

void criu_set_text_and_number(struct criu *criu, enum criu_option option, const char *text,
                              uint64_t number)
{
    struct buffer pair = {0};
    protobuf_add_text(criu->arena, &pair, 1, text);
    protobuf_add_number(criu->arena, &pair, 2, number);
    protobuf_add_message(criu->arena, &criu->options, option, &pair);
}

int criu_inherit(struct criu *criu, const char *key, int fd, struct error *err)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0)
        return error_errno(err, "pass %s to CRIU", key);
    criu_set_text_and_number(criu, CRIU_INHERIT_FD, key, (uint64_t)copy);
    VECTOR_PUSH(criu->arena, &criu->inherited, copy);
    return 0;
}

const char *criu_namespace_key(int type)
{
    if (type == CLONE_NEWNET)
        return "extRootNetNS";
    return type == CLONE_NEWPID ? "extRootPidNS" : NULL;
}

static int open_folder(struct arena *arena, const char *path, bool make, struct error *err)
{
    int folder =
        make && folder_make(arena, path) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? error_errno(err, "open the folder %s", path) : folder;
}

int criu_begin(struct criu *criu, const struct checkpoint_options *options,
               const struct cgroup *cgroup, struct error *err)
{
    bool restores = criu->request == CRIU_RESTORE;
    const char *work = options->work_folder ?: options->image_folder;
    const char *log = restores ? "restore.log" : "dump.log";
    criu->log = text_format(criu->arena, "%s/%s", work, log);
    criu->images = open_folder(criu->arena, options->image_folder, !restores, err);
    if (criu->images < 0 || (criu->work = open_folder(criu->arena, work, true, err)) < 0)
        return -1;

    const struct {
        enum criu_option option;
        int value;
    } numbers[] = {
        {CRIU_IMAGES_FD, criu->images},
        {CRIU_LOG_LEVEL, LOG_LEVEL_DEBUG},
        {CRIU_NOTIFY, true},
        {CRIU_ORPHAN_PTS_MASTER, true},
        {CRIU_EMPTY_NAMESPACES, CLONE_NEWNET}, /* its devices are the engine's to make */
        {CRIU_CGROUPS_MODE,
         (int)(cgroup_list_folders(cgroup).count ? options->cgroups : CHECKPOINT_CGROUPS_IGNORE)},
        {CRIU_LEAVE_RUNNING, options->leave_running},
        {CRIU_TCP_ESTABLISHED, options->tcp_established},
        {CRIU_TCP_SKIP_IN_FLIGHT, options->tcp_skip_in_flight},
        {CRIU_TCP_CLOSE, options->tcp_close},
        {CRIU_UNIX_SOCKETS, options->unix_sockets},
        {CRIU_SHELL_JOB, options->shell_job},
        {CRIU_FILE_LOCKS, options->file_locks},
        {CRIU_LINK_REMAP, options->link_remap},
        {CRIU_AUTO_DEDUP, options->auto_dedup},
        {CRIU_LAZY_PAGES, options->lazy_pages},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        criu_set_number(criu, numbers[i].option, (uint64_t)numbers[i].value);
    criu_set_text(criu, CRIU_LOG_FILE, log);
    criu_set_text(criu, CRIU_CONFIG_FILE, "/etc/criu/runc.conf"); /* where engines' guides point */
    return 0;
}

static int execute(struct criu *criu, int setup, struct error *err)
{
    if (setup_await(setup, SETUP_PLACED, err) < 0 ||
        (criu->before_execute && criu->before_execute(criu->context, err) < 0))
        return -1;
    VECTOR_PUSH(criu->arena, &criu->inherited, criu->child.channel);
    VECTOR_FOREACH (fd, &criu->inherited)
        if (fcntl(*fd, F_SETFD, 0) < 0)
            return error_errno(err, "pass descriptor %d to CRIU", *fd);
    VECTOR_PUSH(criu->arena, &criu->inherited, setup);
    if (descriptors_close_from(STDERR_FILENO + 1, criu->inherited.items, criu->inherited.count,
                               err) < 0)
        return -1;
    signals_reset();
    execlp("criu", "criu", "swrk", text_format(criu->arena, "%d", criu->child.channel), NULL);
    error_errno(err, "run criu");
    return error_advise(err, "install CRIU 3.16 or later, in a folder of PATH");
}

static int start(struct criu *criu, int cgroup, struct error *err)
{
    AUTO_CLOSE int our_setup = -1, their_setup = -1, ours = -1, theirs = -1;
    if (channel_open(&our_setup, &their_setup, err) < 0 || channel_open(&ours, &theirs, err) < 0)
        return -1;
    pid_t pid = namespaces_fork(0, cgroup, err);
    if (pid < 0)
        return -1;
    criu->child = (struct child){pid, take_fd(pid ? &ours : &theirs)};
    close_fd(pid ? &their_setup : &our_setup);
    if (pid == 0 && execute(criu, their_setup, err) < 0)
        channel_exit(their_setup, err);
    if ((criu->when_forked && criu->when_forked(criu->context, pid, err) < 0) ||
        setup_tell(our_setup, SETUP_PLACED, err) < 0)
        return -1;
    return channel_await_close(our_setup, "CRIU's process died before it could start", err);
}

/* A line of the log reads "(TIME) Error (FILE:LINE): TEXT". The first ones give the cause. */
static int quote_log(struct criu *criu, struct error *err)
{
    child_finish(&criu->child);
    struct buffer log = file_read_or_empty(criu->arena, AT_FDCWD, criu->log, LOG_LIMIT);
    error_set(err, "CRIU failed, and its log is %s", criu->log);
    int quoted = 0;
    for (const char *line; quoted < QUOTED_LINES && (line = strsep(&log.data, "\n"));) {
        const char *text = strstr(strstr(line, "Error (") ?: "", "): ");
        if (text && ++quoted)
            error_append(err, "%.200s", text + strlen("): "));
    }
    return -1;
}

static int send_request(struct criu *criu, unsigned type, struct error *err)
{
    struct buffer request = {0};
    protobuf_add_number(criu->arena, &request, REQUEST_TYPE, type);
    if (type == TYPE_EVENT)
        protobuf_add_number(criu->arena, &request, REQUEST_GO_ON, true);
    else
        protobuf_add_message(criu->arena, &request, REQUEST_OPTIONS, &criu->options);
    if (descriptor_send(criu->child.channel, request.data, request.length, -1) < 0)
        return error_errno(err, "write to CRIU");
    return 0;
}

static int converse(struct criu *criu, struct error *err)
{
    for (unsigned type = criu->request; send_request(criu, type, err) == 0; type = TYPE_EVENT) {
        char bytes[ANSWER_LIMIT];
        AUTO_CLOSE int fd = -1;
        ssize_t length = descriptor_receive(criu->child.channel, bytes, sizeof(bytes), &fd);
        const struct buffer answer = {.data = bytes, .length = length < 0 ? 0 : (size_t)length};
        if (!protobuf_get(answer, ANSWER_SUCCESS).number)
            return quote_log(criu, err);
        if (protobuf_get(answer, ANSWER_TYPE).number != TYPE_EVENT)
            return 0;

        struct buffer event = protobuf_get(answer, ANSWER_EVENT).bytes;
        struct buffer name = protobuf_get(event, EVENT_NAME).bytes;
        if (criu->notify(criu->context, text_copy(criu->arena, name.data ?: "", name.length),
                         (pid_t)protobuf_get(event, EVENT_PID).number, &fd, err) < 0)
            break;
    }
    return -1;
}

/* CRIU mounts in this folder, so it must be the one of CRIU's own mount namespace. */
static int give_work_folder(struct criu *criu, struct error *err)
{
    struct arena *arena = criu->arena;
    AUTO_CLOSE int ours = take_fd(&criu->work);
    const char *path = link_read(arena, AT_FDCWD, path_of_descriptor(arena, ours)) ?: "";
    criu->work = open_folder(arena, text_format(arena, "/proc/%d/root%s", criu->child.pid, path),
                             false, err);
    criu_set_number(criu, CRIU_WORK_FD, (uint64_t)criu->work);
    return criu->work < 0 ? -1 : 0;
}

/* Without an answer to an event, CRIU undoes what it has done and exits. */
int criu_run(struct criu *criu, int cgroup, struct error *err)
{
    unlinkat(criu->work, path_name(criu->log), 0); /* or an earlier failure could be quoted */
    int result =
        start(criu, cgroup, err) < 0 || give_work_folder(criu, err) < 0 ? -1 : converse(criu, err);
    child_finish(&criu->child);
    return result;
}

void criu_close(struct criu *criu)
{
    close_fd(&criu->images);
    close_fd(&criu->work);
    VECTOR_FOREACH (fd, &criu->inherited)
        close_fd(fd);
}
