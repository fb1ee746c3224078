#include "profile/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "profile/credential.h"
#include "profile/instant.h"

enum {
    PATH_DEPTH_LIMIT = 128 /* each folder on the way is looked up by its whole path */
};

static const char digits[] = "0123456789";

int profile_check_path(const char *path, struct error *err)
{
    if (!*path)
        return error_set(err, "the path is empty; give one, or leave it out");
    if (strlen(path) >= PATH_MAX)
        return error_set(err, "the path is longer than the limit of %d bytes", PATH_MAX - 1);

    size_t depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at != '/' && (at == path || at[-1] == '/');
    if (depth > PATH_DEPTH_LIMIT)
        return error_set(err, "the path is deeper than the limit of %d folders; name one above it",
                         PATH_DEPTH_LIMIT);
    return 0;
}

static int parse_number(const struct profile_key *key, const char *text, uint64_t *number,
                        struct error *err)
{
    if (!text_to_uint(text, key->max, number) || *number < key->min)
        return error_set(err,
                         "expected a whole number from %" PRIu64 " to %" PRIu64 ", found \"%.60s\"",
                         key->min, key->max, text);
    return 0;
}

/* The power of two that "", "B", "m", "MB" or "MiB" stands for, or -1. */
static int unit_shift(const char *unit)
{
    static const char prefixes[] = "kmg";
    if (!*unit || strcasecmp(unit, "b") == 0)
        return 0;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    const char *rest = unit + 1;
    if (!prefix || (*rest && strcasecmp(rest, "b") != 0 && strcasecmp(rest, "ib") != 0))
        return -1;
    return 10 * (int)(prefix - prefixes + 1);
}

static int parse_size(struct arena *arena, const struct profile_key *key, const char *text,
                      uint64_t *bytes, struct error *err)
{
    size_t length = strspn(text, digits);
    int shift = unit_shift(text + length + strspn(text + length, " "));
    if (length == 0 || shift < 0)
        return error_set(err,
                         "\"%.60s\" is not a size; write a whole number of bytes, or one with K, M "
                         "or G, as in \"1536M\"",
                         text);
    if (!text_to_uint(text_copy(arena, text, length), key->max >> shift, bytes))
        return error_set(err, "the size \"%.60s\" is too large", text);
    *bytes <<= shift;
    if (*bytes < key->min)
        return error_set(err, "the size cannot be 0; for no limit, leave it out");
    return 0;
}

static int check_choice(struct arena *arena, const char *text, const char *choices,
                        struct error *err)
{
    string_list words = text_split(arena, choices, '|');
    if (string_list_has(&words, text))
        return 0;
    const char *last = words.items[--words.count];
    return error_set(err, "expected %s or %s, found \"%.60s\"", text_join(arena, &words, ", "),
                     last, text);
}

static int check_variable(const char *text, struct error *err)
{
    if (*text == '=' || !strchr(text, '='))
        return error_set(err, "expected NAME=VALUE, found \"%.60s\"", text);
    return 0;
}

/* What follows an equals sign may be a secret, so it is not repeated. */
static int check_variable_pattern(const char *text, struct error *err)
{
    const char *end = text + strcspn(text, "*?[$=, \t");
    if (*end == '=')
        return error_set(err, "expected the name of a variable; set a value with program.env");
    if (!*text || (*end && !text_equal(end, "*")))
        return error_set(err,
                         "expected the name of one variable, or a prefix with * at its end, found "
                         "\"%.60s\"",
                         text);
    return 0;
}

/* The first colon separates the two paths, so only the host's may hold another. */
static int add_mount(struct arena *arena, profile_mounts *mounts, const char *text,
                     const struct origin *origin, struct error *err)
{
    char *host = text_copy(arena, text, strlen(text));
    char *mode = strrchr(host, ':');
    bool read_only = mode && text_equal(mode, ":ro");
    if (read_only || (mode && text_equal(mode, ":rw")))
        *mode = '\0';

    const char *inside = strsep(&host, ":");
    if (!host || !*host || !*inside)
        return error_set(err, "expected VIRTUAL:HOST, with :ro or :rw if wanted, found \"%.200s\"",
                         text);
    if (profile_check_path(inside, err) < 0 || profile_check_path(host, err) < 0)
        return -1;
    VECTOR_PUSH(arena, mounts,
                (struct profile_mount){.inside = {.value = inside, .origin = *origin},
                                       .host = {.value = host, .origin = *origin},
                                       .writable = !read_only});
    return 0;
}

static int add_number(struct arena *arena, const struct profile_key *key,
                      struct profile_numbers *numbers, const char *text,
                      const struct origin *origin, struct error *err)
{
    uint64_t number = 0;
    if (parse_number(key, text, &number, err) < 0)
        return -1;
    VECTOR_PUSH(arena, &numbers->values, number);
    if (!numbers->origin.key)
        numbers->origin = *origin;
    return 0;
}

static int check_source(struct arena *arena, const char *text, struct error *err)
{
    struct credential credential;
    if (credential_parse(arena, text, &credential, err) < 0)
        return -1;
    return credential.source == SOURCE_FILE ? profile_check_path(credential.place, err) : 0;
}

static int check_list_item(const struct profile_key *key, const char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_rule rule;
    if (key->offset == offsetof(struct profile, program.pass_env))
        return check_variable_pattern(text, err);
    if (key->offset == offsetof(struct profile, network.allow))
        return network_rule_parse(&arena, text, RULE_ALLOWS, &rule, err);
    if (key->offset == offsetof(struct profile, network.deny))
        return network_rule_parse(&arena, text, RULE_DENIES, &rule, err);
    if (text_after(key->name, "http."))
        return http_rule_parse(&arena, text, &(struct http_rule){0}, err);
    if (profile_key_is_of_credential(key))
        return auth_rule_parse(&arena, text, &(struct auth_rule){0}, err);
    return 0;
}

static int check_text(struct arena *arena, const struct profile_key *key, const char *text,
                      struct error *err)
{
    switch (key->type) {
    case PROFILE_PATH:
    case PROFILE_PATHS:
        return profile_check_path(text, err);
    case PROFILE_SWITCH:
        return check_choice(arena, text, "true|false", err);
    case PROFILE_CHOICE:
        return check_choice(arena, text, key->flag.argument, err);
    case PROFILE_TIME:
        return instant_parse(text, &(int64_t){0}, err);
    case PROFILE_PORTS:
        return port_ranges_parse(arena, text, &(port_ranges){0}, err);
    case PROFILE_TEXTS:
        return check_list_item(key, text, err);
    case PROFILE_ENVIRONMENT:
        return check_variable(text, err);
    case PROFILE_SOURCES:
        return check_source(arena, text, err);
    default:
        return 0;
    }
}

static int store(struct arena *arena, const struct profile_key *key, void *field, const char *text,
                 const struct origin *origin, struct error *err)
{
    struct profile_number *number = field;
    /* This is sandlock's word for it. */
    if (key->type == PROFILE_CHOICE && text_equal(text, "defer") &&
        strstr(key->flag.argument, "keep"))
        text = "keep";
    struct profile_text value = {.value = text, .origin = *origin};
    if (check_text(arena, key, text, err) < 0)
        return -1;

    switch (key->type) {
    case PROFILE_SWITCH:
        *(struct profile_switch *)field =
            (struct profile_switch){text_equal(text, "true"), *origin};
        break;
    case PROFILE_NUMBER:
        number->origin = *origin;
        return parse_number(key, text, &number->value, err);
    case PROFILE_SIZE:
        number->origin = *origin;
        return parse_size(arena, key, text, &number->value, err);
    case PROFILE_NUMBERS:
        return add_number(arena, key, field, text, origin, err);
    case PROFILE_PATH:
    case PROFILE_CHOICE:
    case PROFILE_TIME:
        *(struct profile_text *)field = value;
        break;
    case PROFILE_TEXTS:
    case PROFILE_PATHS:
    case PROFILE_PORTS:
    case PROFILE_ENVIRONMENT:
    case PROFILE_SOURCES:
        VECTOR_PUSH(arena, (profile_texts *)field, value);
        break;
    case PROFILE_MOUNTS:
        return add_mount(arena, field, text, origin, err);
    }
    return 0;
}

int profile_store(struct arena *arena, struct profile *profile, const struct profile_key *key,
                  const char *text, const struct origin *origin, struct error *err)
{
    if (store(arena, key, profile_field(profile, key), text, origin, err) < 0)
        return origin_blame(origin, err);
    return 0;
}
