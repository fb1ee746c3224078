#include "profile/http_path.h"

#include <ctype.h>

static bool is_dots(const char *part, size_t length)
{
    return length <= 2 && strspn(part, ".") >= length;
}

static const char *check_decoded(const char *part)
{
    static const char *const escapes[] = {"%2e", "%2f", "%5c"};
    for (size_t i = 0; i < ARRAY_LENGTH(escapes); i++)
        if (strcasestr(part, escapes[i]))
            return "a dot or a slash that is encoded twice";
    for (const char *at = part; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == '\\')
            return "a backslash or a control character";
    /* Some servers take %2F for a slash, and some drop what follows a ";". */
    for (const char *piece = part; piece; piece = text_after(strchrnul(piece, '/'), "/"))
        if (is_dots(piece, strcspn(piece, "/;")))
            return "an empty or a dotted part beside %2F or \";\"";
    return NULL;
}

static const char *without_parameters(struct arena *arena, const char *decoded)
{
    string_list parts = text_split(arena, decoded, '/');
    VECTOR_FOREACH (part, &parts)
        *part = text_copy(arena, *part, strcspn(*part, ";"));
    return text_join(arena, &parts, "/");
}

static const char *join(struct arena *arena, string_list *parts, bool ends_in_slash)
{
    if (ends_in_slash || parts->count == 1)
        VECTOR_PUSH(arena, parts, "");
    return text_join(arena, parts, "/");
}

const char *http_path_read(struct arena *arena, const char *text, size_t length,
                           struct http_path *path)
{
    char *rest = text_copy(arena, text, length);
    if (*rest != '/' || strlen(rest) != length || strpbrk(rest, "#? \t"))
        return "no slash at its start, or a \"#\" or a space";
    string_list decoded = {0}, sent = {0};
    VECTOR_PUSH(arena, &decoded, "");
    VECTOR_PUSH(arena, &sent, "");
    bool ends_in_slash = false;
    for (const char *spelled; (spelled = strsep(&rest, "/"));) {
        const char *part = text_percent_decode(arena, spelled);
        if (!part)
            return "a \"%\" without two digits, or %00";
        ends_in_slash = is_dots(part, strlen(part));
        if (text_equal(part, "..") && decoded.count > 1)
            sent.count = --decoded.count;
        if (ends_in_slash)
            continue;
        const char *problem = check_decoded(part);
        if (problem)
            return problem;
        VECTOR_PUSH(arena, &decoded, part);
        VECTOR_PUSH(arena, &sent, spelled);
    }
    path->decoded = join(arena, &decoded, ends_in_slash);
    path->sent = join(arena, &sent, ends_in_slash);
    path->without_parameters =
        strchr(path->decoded, ';') ? without_parameters(arena, path->decoded) : path->decoded;
    return NULL;
}
