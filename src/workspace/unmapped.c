#include "workspace/unmapped.h"

#include <fcntl.h>
#include <linux/xattr.h>

#include "linux/descriptors.h"
#include "workspace/helper.h"
#include "workspace/node.h"

enum request {
    COPY_GROUP,
    COPY_ACCESS_LISTS,
};

/* One for the process, as its user namespace is. */
static struct helper outside;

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

/* A request comes twice, once with each descriptor. The answer is an errno. */
static void serve(int socket, void *context)
{
    (void)context;
    for (;;) {
        enum request request;
        AUTO_CLOSE int from = -1;
        AUTO_CLOSE int to = -1;
        if (descriptor_receive(socket, &request, sizeof(request), &from) <= 0 ||
            descriptor_receive(socket, &request, sizeof(request), &to) <= 0)
            return;
        int result = request == COPY_GROUP ? copy_group(from, to) : copy_access_lists(from, to);
        int code = result < 0 ? errno : 0;
        if (descriptor_send(socket, &code, sizeof(code), -1) < 0)
            return;
    }
}

int unmapped_start(struct error *err)
{
    return geteuid() == 0 ? 0 : helper_start(&outside, serve, NULL, NULL, 0, err);
}

void unmapped_stop(void)
{
    helper_stop(&outside);
}

static int ask(enum request request, int from, int to)
{
    int code = outside.pid ? EPIPE : EINVAL;
    if (outside.pid && (descriptor_send(outside.socket, &request, sizeof(request), from) < 0 ||
                        descriptor_send(outside.socket, &request, sizeof(request), to) < 0 ||
                        TEMP_FAILURE_RETRY(read(outside.socket, &code, sizeof(code))) < 0))
        return -1;
    errno = code;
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
