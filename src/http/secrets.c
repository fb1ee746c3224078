#include "http/secrets.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text_file.h"

static const char *percent_encode(struct arena *arena, const char *text)
{
    struct buffer encoded = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isalnum(*at) || strchr("-._~", *at))
            buffer_add(arena, &encoded, at, 1);
        else
            buffer_add_text(arena, &encoded, text_format(arena, "%%%02X", *at));
    }
    return encoded.data;
}

static int compare_lengths(const void *one, const void *other)
{
    size_t first = strlen(*(char *const *)one), second = strlen(*(char *const *)other);
    return (first < second) - (first > second);
}

static void add_form(struct arena *arena, struct secrets *secrets, const char *form)
{
    if (string_list_has(&secrets->forms, form))
        return;
    VECTOR_PUSH(arena, &secrets->forms, form);
    qsort(secrets->forms.items, secrets->forms.count, sizeof(form), compare_lengths);
    secrets->longest = strlen(secrets->forms.items[0]);
}

void secrets_add(struct arena *arena, struct secrets *secrets, const struct auth_rule *rule,
                 const char *value)
{
    const char *form = rule->shape == SHAPE_QUERY ? percent_encode(arena, value) : value;
    if (rule->shape == SHAPE_BASIC) {
        char *login = text_format(arena, "%s:%s", rule->argument, value);
        form = text_base64(arena, &(struct buffer){login, .length = strlen(login)});
    }
    VECTOR_PUSH(arena, &secrets->by_rule, (struct secret){rule, form});
    add_form(arena, secrets, value);
    add_form(arena, secrets, form);
}

static int read_source(struct arena *arena, const struct credential *credential, bool engine,
                       struct buffer *text, struct error *err)
{
    const char *place = credential->place;
    const size_t limit = SECRET_SIZE_LIMIT + strlen("\xef\xbb\xbf\r\n");
    if (credential->source == SOURCE_FILE)
        return file_read(arena, AT_FDCWD, place, limit, text, err);
    if (credential->source == SOURCE_DESCRIPTOR)
        return fd_read_all(arena, credential->descriptor,
                           text_format(arena, "descriptor %s", place), limit, text, err);
    if (!getenv(place))
        return error_set(err, "%s is not set; %s", place,
                         engine ? "an engine passes few variables to its runtime, so use file:"
                                : "export it");
    buffer_add_text(arena, text, getenv(place));
    return 0;
}

static char *read_secret(struct arena *arena, const struct credential *credential, bool engine,
                         struct error *err)
{
    struct buffer text = {0};
    if (read_source(arena, credential, engine, &text, err) < 0)
        return NULL;
    size_t start = text_mark_length(text.data, text.length), end = text.length;
    if (end > start && text.data[end - 1] == '\n')
        end -= end > start + 1 && text.data[end - 2] == '\r' ? 2 : 1;
    size_t plain = start;
    while (plain < end && !iscntrl((unsigned char)text.data[plain]))
        plain++;
    if (end == start)
        error_set(err, "the secret is empty");
    else if (end - start > SECRET_SIZE_LIMIT)
        error_set(err, "the secret is longer than the limit of 64 KiB");
    else if (plain < end)
        error_set(err, "the secret holds a line end or another control character, which no request "
                       "can carry; save it alone on one line, as UTF-8");
    else if (text.data[start] == ' ' || text.data[end - 1] == ' ')
        error_set(err, "the secret starts or ends with a space, which a server drops; remove it");
    else
        return text_copy(arena, text.data + start, end - start);
    return NULL;
}

int secrets_read(struct arena *arena, const struct settings *settings, struct secrets *secrets,
                 struct error *err)
{
    VECTOR_FOREACH (layer, &settings->layers) {
        struct map values = {0};
        VECTOR_FOREACH (credential, &layer->http.credentials) {
            char *value = read_secret(arena, credential, settings->engine, err);
            if (!value)
                return error_context(err, "credential %s", credential->name);
            map_put(arena, &values, credential->name, value);
        }
        VECTOR_FOREACH (rule, &layer->http.auth) {
            const char *value = map_get(&values, rule->credential);
            if (!value)
                return error_set(err, "credential %s has no source", rule->credential);
            secrets_add(arena, secrets, rule, value);
        }
    }
    return 0;
}
