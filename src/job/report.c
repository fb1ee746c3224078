#include "job/report.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "format/json_text.h"
#include "format/log.h"
#include "linux/in_root.h"
#include "translate/view/view.h"

enum {
    REPORT_VERSION = 1
};

static const char *const ending_names[] = {
    [ENDING_SETUP] = "setup",           [ENDING_EXIT] = "exit",
    [ENDING_SIGNAL] = "signal",         [ENDING_MEMORY] = "memory",
    [ENDING_PROCESSES] = "processes",   [ENDING_TIMEOUT] = "timeout",
    [ENDING_PROTECTION] = "protection", [ENDING_DETERMINISM] = "determinism",
};

/* No job writes to the root folder, and only root's jobs make links that are root's. */
static bool job_could_have_planted(struct arena *arena, const char *link)
{
    struct stat status;
    return !text_equal(path_parent(arena, link), "/") &&
           (geteuid() == 0 || lstat(link, &status) < 0 || status.st_uid != 0);
}

static int find_folder(struct arena *arena, struct host *host, const char **folder,
                       struct error *err)
{
    struct resolution at = view_resolve(view_of_host(arena, host), *folder);
    if (path_below(at.path, "/proc") ||
        (path_below(at.path, "/dev") && !path_below(at.path, "/dev/shm")))
        return error_set(err, "a report replaces its file, which cannot be in %s; name another",
                         at.path);
    VECTOR_FOREACH (link, &at.waypoints)
        if (link->target && job_could_have_planted(arena, link->path))
            return error_set(err,
                             "%s is a link, which a job or a checkout could have planted; remove "
                             "it, or name a file in %s if that is meant",
                             link->path, at.path);
    *folder = at.path;
    return 0;
}

/* Whether the file starts as a report does. It is not parsed whole, as its size has no bound. */
static bool is_report(const char *path)
{
    char start[128] = "", end = 0;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return file >= 0 && read(file, start, sizeof(start) - 1) > 0 &&
           sscanf(start, " { \"version\" : %*u , \"status\" : %*u , \"ending\" %c", &end) == 1;
}

static int check_place(struct report *report, struct host *host, const char *file,
                       struct error *err)
{
    struct arena *arena = report->arena;
    if (*file != '/' && !host->directory)
        return error_set(err, "the path is relative, and the current directory is gone");
    const char *path = path_absolute(arena, host->directory, file);
    const char *folder = path_parent(arena, path);
    if (find_folder(arena, host, &folder, err) < 0)
        return -1;
    if (access(text_format(arena, "%s/", folder), W_OK | X_OK) < 0)
        return error_errno(err, "write to %s", folder);

    report->path = path_join(arena, folder, path_name(path));
    struct stat status;
    if (lstat(report->path, &status) < 0 || S_ISLNK(status.st_mode))
        return 0;
    if (!S_ISREG(status.st_mode))
        return error_set(err, "that is no regular file; remove it, or name another");
    if (status.st_size > 0 && !is_report(report->path))
        return error_set(
            err, "that file is no report, and would be replaced; remove it, or name another");
    return 0;
}

int report_begin(struct report *report, struct arena *arena, struct host *host, const char *file,
                 struct error *err)
{
    *report = (struct report){arena, NULL, text_timestamp(arena), clock_milliseconds()};
    return check_place(report, host, file, err) < 0 ? error_context(err, "--report %s", file) : 0;
}

/* By path each time: the job may have moved the folder aside, and left a forgery under its name. */
static int open_folder(const struct report *report, struct error *err)
{
    const char *parent = path_parent(report->arena, report->path);
    int folder = in_host_open_folder(parent);
    if (folder < 0 && errno == ELOOP)
        return error_set(err, "a link has appeared on the way to %s", parent);
    return folder < 0 ? error_errno(err, "open %s", parent) : folder;
}

int report_remove_earlier(const struct report *report, struct error *err)
{
    AUTO_CLOSE int folder = open_folder(report, err);
    if (folder < 0)
        return -1;
    if (unlinkat(folder, path_name(report->path), 0) < 0 && errno != ENOENT)
        return error_errno(err, "remove the earlier report %s", report->path);
    return 0;
}

static struct json *or_null(struct arena *arena, struct json *value)
{
    return value ?: json_new(arena, JSON_NULL, NULL);
}

static int64_t milliseconds_of(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_usec / 1000;
}

static struct json *describe_time(const struct report *report, const struct rusage *usage)
{
    struct arena *arena = report->arena;
    struct json *time = json_object(arena);
    json_add(time, "started", json_string(arena, report->started));
    json_add(time, "elapsed_ms", json_int(arena, clock_milliseconds() - report->started_ms));
    json_add(time, "user_ms", json_int(arena, milliseconds_of(usage->ru_utime)));
    json_add(time, "system_ms", json_int(arena, milliseconds_of(usage->ru_stime)));
    return time;
}

static struct json *describe_memory(struct arena *arena, const struct job_outcome *outcome)
{
    if (outcome->ending == ENDING_SETUP)
        return NULL;
    /* The kernel's figures have a peak that came between two of the init's measurements. */
    uint64_t peak = MAX(outcome->watched_peak,
                        outcome->cgroup_peak ?: (uint64_t)outcome->usage.ru_maxrss * 1024);
    bool of_job = outcome->cgroup_peak || outcome->watched_peak;
    struct json *memory = json_object(arena);
    json_add(memory, "peak_bytes", json_uint(arena, peak));
    json_add(memory, "of", json_string(arena, of_job ? "job" : "largest_process"));
    return memory;
}

static struct json *describe(const struct report *report, const struct job_outcome *outcome,
                             int status, const struct error *failure)
{
    struct arena *arena = report->arena;
    const char *message = status < 0 ? failure->message : outcome->why.message;
    struct json *document = json_object(arena);
    json_add(document, "version", json_int(arena, REPORT_VERSION));
    json_add(document, "status",
             json_int(arena, status < 0 ? error_exit_status(failure, true) : status));
    json_add(document, "ending", json_string(arena, ending_names[outcome->ending]));
    json_add(document, "signal",
             or_null(arena, outcome->signal ? json_int(arena, outcome->signal) : NULL));
    json_add(document, "message",
             or_null(arena, *message ? json_utf8_string(arena, message) : NULL));
    json_add(document, "time", describe_time(report, &outcome->usage));
    json_add(document, "memory", or_null(arena, describe_memory(arena, outcome)));
    json_add(document, "allowed", or_null(arena, outcome->network.allowed));
    json_add(document, "blocked", or_null(arena, outcome->network.blocked));
    json_add(document, "workspace", or_null(arena, outcome->workspace));
    return document;
}

int report_finish(const struct report *report, const struct job_outcome *outcome, int status,
                  struct error *err)
{
    const struct json *document = describe(report, outcome, status, err);
    struct error unsaved = {0};
    const char *text = json_format(report->arena, document, JSON_INDENTED);
    AUTO_CLOSE int folder = open_folder(report, &unsaved);
    if (folder >= 0 &&
        file_replace(folder, path_name(report->path), 0666, text, strlen(text), &unsaved) == 0)
        return status;
    if (status < 0)
        log_error(err);
    *err = unsaved;
    return error_context(err, "write the report %s", report->path);
}
