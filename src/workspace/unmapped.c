#include "workspace/unmapped.h"

#include <fcntl.h>
#include <linux/xattr.h>

#include "linux/channel.h"
#include "workspace/node.h"

enum request {
    COPY_GROUP,
    COPY_ACCESS_LISTS,
};

/* One for the process, as its user namespace is. */
static struct child outside;

static int copy_group(int from, int to)
{
    struct stat status;
    return fstat(from, &status) < 0 ? -1
                                    : fchownat(to, "", (uid_t)-1, status.st_gid, AT_EMPTY_PATH);
}

static int copy_access_lists(int from, int to)
{
    const char *const names[] = {XATTR_NAME_POSIX_ACL_ACCESS, XATTR_NAME_POSIX_ACL_DEFAULT};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (node_copy_attribute(from, to, names[i]) < 0 && errno != ENODATA)
            return -1;
    return 0;
}

/* A request comes twice, once with each descriptor. The kind of the answer is an errno. */
_Noreturn static void serve(int channel)
{
    for (struct error closed;;) {
        AUTO_CLOSE int from = -1;
        AUTO_CLOSE int to = -1;
        int request = message_receive(channel, NO_PAYLOAD, &from, "", &closed);
        if (request < 0 || message_receive(channel, NO_PAYLOAD, &to, "", &closed) < 0)
            _exit(0);
        int result = request == COPY_GROUP ? copy_group(from, to) : copy_access_lists(from, to);
        message_send(channel, result < 0 ? errno : 0, NO_PAYLOAD, -1);
    }
}

int unmapped_start(struct error *err)
{
    if (geteuid() == 0)
        return 0;
    pid_t pid = child_fork(&outside, "the process that copies groups and access lists",
                           &(struct detachment){.same_session = true}, err);
    if (pid == 0)
        serve(outside.channel);
    return pid < 0 ? -1 : 0;
}

void unmapped_stop(void)
{
    child_finish(&outside);
}

static int ask(enum request request, int from, int to)
{
    struct error closed;
    errno = EINVAL;
    if (!outside.pid || message_send(outside.channel, request, NO_PAYLOAD, from) < 0 ||
        message_send(outside.channel, request, NO_PAYLOAD, to) < 0)
        return -1;
    int code = message_receive(outside.channel, NO_PAYLOAD, NULL, "", &closed);
    errno = code < 0 ? EPIPE : code;
    return code ? -1 : 0;
}

int unmapped_copy_group(int from, int to)
{
    return ask(COPY_GROUP, from, to);
}

int unmapped_copy_access_lists(int from, int to)
{
    return ask(COPY_ACCESS_LISTS, from, to);
}
