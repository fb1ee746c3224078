#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void (*error_wording)(enum error_reason reason, struct error *err);

/* A message that is too long loses its middle, since the cause and the way out come last. */
static void store(struct error *err, const char *head, const char *joint, const char *tail)
{
    char whole[4 * sizeof(err->message)];
    snprintf(whole, sizeof(whole), "%s%s%s", head, joint, tail);

    size_t length = strlen(whole);
    int half = sizeof(err->message) / 2 - 4;
    if (length < sizeof(err->message))
        memcpy(err->message, whole, length + 1);
    else
        snprintf(err->message, sizeof(err->message), "%.*s...%.*s", half, whole, half,
                 whole + length - half);
}

void error_format(struct error *err, enum error_kind kind, int code, const char *format, ...)
{
    int saved = errno;
    char text[3 * sizeof(err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    err->kind = kind;
    err->code = code;
    store(err, text, code ? ": " : "", code ? strerror(code) : "");
    errno = saved;
}

void error_extend(struct error *err, bool in_front, const char *format, ...)
{
    int saved = errno;
    char text[sizeof(err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    if (in_front)
        store(err, text, ": ", err->message);
    else
        store(err, err->message, "; ", text);
    errno = saved;
}

int error_exit_status(const struct error *err, bool for_program)
{
    static const int statuses[] = {
        [ERROR_FAILED] = 1,           [ERROR_USAGE] = 2,       [ERROR_ACCOUNT] = EXIT_ACCOUNT,
        [ERROR_NOT_EXECUTABLE] = 126, [ERROR_NOT_FOUND] = 127, [ERROR_NO_NAMESPACES] = 1,
    };
    /* The other program may exit with 1 or 2 itself. */
    return for_program && statuses[err->kind] <= 2 ? 125 : statuses[err->kind];
}
