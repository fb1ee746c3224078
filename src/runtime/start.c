#include <fcntl.h>
#include <poll.h>

#include "confine/setup.h"
#include "format/log.h"
#include "runtime/container.h"
#include "runtime/notify.h"

/* One FIFO serves both ways, since we read only after the process has let go of it. */
static int start_detached(const struct container *container, int answer, struct error *err)
{
    AUTO_CLOSE int request =
        openat(container->entry.folder, START_FIFO, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (request < 0)
        return error_errno(err, "open %s/" START_FIFO, container->entry.path);
    if (message_write(request, SETUP_START, NO_PAYLOAD) < 0)
        return error_errno(err, "write to the container's process");
    close_fd(&request);

    /* The kernel reports no hang-up to a reader that has never seen a writer; ours was one. */
    struct pollfd hangup = {.fd = answer};
    if (TEMP_FAILURE_RETRY(poll(&hangup, 1, -1)) < 0)
        return error_errno(err, "wait for the program to start");
    return channel_await_close(answer, SETUP_DIED, err);
}

static int abandon(struct container *container, const struct error *cause)
{
    struct error leftover = {0};
    if (cause->kind != ERROR_FAILED)
        container_has_ended(container, 1000);
    else if (container_delete(container, true, &leftover) < 0)
        log_warning("%s", leftover.message);
    return -1;
}

static int start_locked(struct container *container, struct error *err)
{
    if (container_require(container, STATUS_BIT(STATUS_CREATED), "start", err) < 0)
        return -1;
    AUTO_CLOSE int channel = take_fd(&container->channel);
    bool attached = channel >= 0;
    AUTO_CLOSE int answer =
        attached ? -1
                 : openat(container->entry.folder, START_FIFO, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (!attached && answer < 0)
        return error_errno(err, "cannot start container %s, which the `run` that made it starts",
                           container->state.id);

    if (notify_listen(container, err) < 0 ||
        container_record_status(container, STATUS_RUNNING, err) < 0 ||
        (attached ? setup_start(channel, err) : start_detached(container, answer, err)) < 0)
        return abandon(container, err);
    return 0;
}

int container_start(struct container *container, struct error *err)
{
    int result = container_lock(container, err) < 0 ? -1 : start_locked(container, err);
    entry_unlock(&container->entry);
    if (result < 0)
        return -1;
    return container_run_hooks(container, HOOK_POSTSTART, NULL, err) < 0 ? abandon(container, err)
                                                                         : 0;
}
