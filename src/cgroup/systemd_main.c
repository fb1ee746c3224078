/*
 * sandlock-systemd: makes one request of systemd for the runtime, which is linked statically and
 * so cannot load libsystemd.
 *
 *   sandlock-systemd start  UNIT SLICE PID     starts a delegated scope with PID in it
 *   sandlock-systemd keep   UNIT SLICE PID     and stays in it too, until the channel closes
 *   sandlock-systemd attach UNIT SUBGROUP PID  moves PID into a cgroup of the scope
 *   sandlock-systemd stop   UNIT "" 0
 *
 * It asks the user's manager if XDG_RUNTIME_DIR is set, and answers on standard input, a channel.
 */
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-bus.h>

#include "cgroup/systemd.h"

#define MANAGER \
    "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define JOB_TIMEOUT_US (60ULL * 1000 * 1000)

struct request {
    sd_bus *bus;
    const char *unit, *place;
    uint32_t pid;
    sd_bus_error error;
    sd_bus_message *reply;
    const char *job; /* that has yet to finish */
};

static int note_finished_job(sd_bus_message *signal, void *data, sd_bus_error *unused)
{
    (void)unused;
    struct request *request = data;
    const char *job = NULL;
    const char *result = NULL;
    if (sd_bus_message_read(signal, "uoss", NULL, &job, NULL, &result) < 0 || !request->job ||
        !text_equal(job, request->job))
        return 0;
    request->job = NULL;
    if (!text_equal(result, "done"))
        sd_bus_error_setf(&request->error, SD_BUS_ERROR_FAILED,
                          "its job ended as \"%s\"; the journal says why", result);
    return 0;
}

/* systemd tells a job's end to whoever asked for it. Like sd-bus, these return -errno. */
static int await_job(struct request *request)
{
    int result = sd_bus_message_read(request->reply, "o", &request->job);
    while (result >= 0 && request->job) {
        result = sd_bus_process(request->bus, NULL);
        if (result == 0 && sd_bus_wait(request->bus, JOB_TIMEOUT_US) == 0)
            return -ETIMEDOUT;
    }
    return sd_bus_error_is_set(&request->error) ? -EIO : result;
}

static int start_with(struct request *request, unsigned pid_count)
{
    int result = sd_bus_call_method(
        request->bus, MANAGER, "StartTransientUnit", &request->error, &request->reply,
        "ssa(sv)a(sa(sv))", request->unit, "fail", 6,
        /* clang-format off */
        "Description", "s", "sandlock-oci container",
        "Slice", "s", request->place,
        "Delegate", "b", true,
        "TasksMax", "t", UINT64_MAX,
        "CollectMode", "s", "inactive-or-failed",
        "PIDs", "au", 2, request->pid, pid_count > 1 ? (uint32_t)getpid() : request->pid,
        0);
    /* clang-format on */
    return result < 0 ? result : await_job(request);
}

static int start(struct request *request)
{
    return start_with(request, 1);
}

static int keep(struct request *request)
{
    return start_with(request, 2);
}

static int attach(struct request *request)
{
    return sd_bus_call_method(request->bus, MANAGER, "AttachProcessesToUnit", &request->error, NULL,
                              "ssau", request->unit, request->place, 1, request->pid);
}

static int stop(struct request *request)
{
    int result = sd_bus_call_method(request->bus, MANAGER, "StopUnit", &request->error,
                                    &request->reply, "ss", request->unit, "replace");
    if (sd_bus_error_has_name(&request->error, "org.freedesktop.systemd1.NoSuchUnit"))
        return 0;
    return result < 0 ? result : await_job(request);
}

static const struct verb {
    const char *name;
    int (*ask)(struct request *request);
} verbs[] = {{"start", start}, {"keep", keep}, {"attach", attach}, {"stop", stop}};

static int ask(const struct verb *verb, struct request *request)
{
    int result = getenv("XDG_RUNTIME_DIR") ? sd_bus_open_user(&request->bus)
                                           : sd_bus_open_system(&request->bus);
    if (result >= 0)
        result = sd_bus_match_signal_async(request->bus, NULL, MANAGER, "JobRemoved",
                                           note_finished_job, NULL, request);
    return result < 0 ? result : verb->ask(request);
}

int main(int argc, char **argv)
{
    const struct verb *verb = NULL;
    for (size_t i = 0; argc == 5 && i < ARRAY_LENGTH(verbs); i++)
        if (text_equal(argv[1], verbs[i].name))
            verb = &verbs[i];
    uint64_t pid = 0;
    if (!verb || !text_to_uint(argv[4], INT32_MAX, &pid)) {
        fputs("sandlock-systemd is run by sandlock-oci\n", stderr);
        return 2;
    }

    /* Both streams were only for ld.so's errors, and may be pipes that someone waits on. */
    close_range(STDOUT_FILENO, STDERR_FILENO, 0);

    struct request request = {.unit = argv[2], .place = argv[3], .pid = (uint32_t)pid};
    struct error err;
    int result = ask(verb, &request);
    if (result < 0) {
        error_set(&err, "%s", request.error.message ? request.error.message : strerror(-result));
        channel_exit(STDIN_FILENO, &err);
    }
    if (message_send(STDIN_FILENO, SYSTEMD_DONE, NO_PAYLOAD, -1) < 0 || verb->ask != keep)
        return 0;
    /* A bus takes only so many connections from one user, and a container may run for hours. */
    sd_bus_close(request.bus);
    return channel_await_close(STDIN_FILENO, "", &err) < 0;
}
