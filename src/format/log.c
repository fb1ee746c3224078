#include "format/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "format/json_text.h"

bool log_debugs;
static int log_file = -1;
static enum log_format log_format;

static int open_log(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "open the log %s", path) : fd;
}

int log_open(const char *path, enum log_format format, struct error *err)
{
    log_format = format;
    if (!path)
        return 0;
    close_fd(&log_file);
    log_file = open_log(path, err);
    return log_file < 0 ? -1 : 0;
}

void log_to_standard_error(void)
{
    log_file = -1;
    log_format = LOG_FORMAT_TEXT;
}

/* Editors and CI systems look for FILE:LINE:COLUMN at the very start of a line. */
static bool starts_with_position(const char *message)
{
    const char *colon = strchr(message, ':');
    int length = 0;
    return colon && sscanf(colon, ":%*[0-9]:%*[0-9]:%n", &length) == 0 && length > 0;
}

static const char *format_line(struct arena *arena, enum log_format format, const char *level,
                               const char *message)
{
    const char *safe = text_printable(arena, message);
    if (format == LOG_FORMAT_TEXT) {
        if (!text_equal(level, "error"))
            return text_format(arena, PACKAGE_NAME ": %s: %s\n", level, safe);
        return text_format(arena, "%s%s\n", starts_with_position(safe) ? "" : PACKAGE_NAME ": ",
                           safe);
    }

    struct json *entry = json_object(arena);
    json_add(entry, "level", json_string(arena, level));
    json_add(entry, "msg", json_string(arena, safe));
    json_add(entry, "time", json_string(arena, text_timestamp(arena)));
    return text_format(arena, "%s\n", json_format(arena, entry, JSON_COMPACT));
}

static void emit(int fd, enum log_format format, const char *level, const char *message)
{
    AUTO_ARENA struct arena arena = {0};
    const char *line = format_line(&arena, format, level, message);
    if (fd_write_all(fd, line, strlen(line)) < 0)
        return; /* There is nowhere left to say so. */
}

void log_error(const struct error *err)
{
    if (log_file >= 0)
        emit(log_file, log_format, "error", err->message);
    emit(STDERR_FILENO, log_file >= 0 ? LOG_FORMAT_TEXT : log_format, "error", err->message);
}

int log_error_to(const char *path, const struct error *failure, struct error *err)
{
    AUTO_CLOSE int fd = open_log(path, err);
    if (fd < 0)
        return -1;
    emit(fd, LOG_FORMAT_JSON, "error", failure->message);
    return 0;
}

void log_remark(const char *level, const char *format, ...)
{
    char message[sizeof(struct error)];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    emit(log_file >= 0 ? log_file : STDERR_FILENO, log_format, level, message);
}
