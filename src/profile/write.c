#include "profile/write.h"

#include <inttypes.h>

#include "base/map.h"
#include "profile/credential.h"

enum {
    LONGEST_ONE_LINE_LIST = 72
};

struct writer {
    struct arena *arena;
    const char *home;
    string_list *values;
    const char *unwritable; /* the first text that has no notation */
    const char *why;
};

static void refuse(struct writer *writer, const char *text, const char *why)
{
    if (writer->unwritable)
        return;
    writer->unwritable = text;
    writer->why = why;
}

static const char *quoted(struct writer *writer, const char *text)
{
    struct arena *arena = writer->arena;
    struct buffer out = {0};
    buffer_add_text(arena, &out, "\"");
    for (const char *at = text, *end = text + strlen(text); at < end;) {
        uint32_t c = ' ';
        size_t length = 0;
        while (at[length] >= '#' && at[length] <= '~' && at[length] != '\\')
            length++;
        length = length ?: utf8_decode(at, (size_t)(end - at), &c);
        if (!length) {
            refuse(writer, text, "it is not UTF-8");
            break;
        }
        if (c == '"' || c == '\\')
            buffer_add_text(arena, &out, "\\");
        if (utf8_is_control(c))
            buffer_add_text(arena, &out, c == '\n' ? "\\n" : text_format(arena, "\\u%04X", c));
        else
            buffer_add(arena, &out, at, length);
        at += length;
    }
    buffer_add_text(arena, &out, "\"");
    return out.data;
}

/* The inverse of expansion. */
static const char *unexpanded(const struct writer *writer, const struct profile_text *path)
{
    const char *home = path->uses_home ? strstr(path->value, writer->home) : NULL;
    struct buffer out = {0};
    buffer_add_text(writer->arena, &out, *path->value == '~' ? "./" : "");
    for (const char *at = path->value; *at;) {
        if (at == home) {
            buffer_add_text(writer->arena, &out, "${HOME}");
            at += strlen(writer->home);
            continue;
        }
        if (*at == '$')
            buffer_add_text(writer->arena, &out, "$");
        buffer_add(writer->arena, &out, at++, 1);
    }
    return out.data;
}

static void add(struct writer *writer, const char *value)
{
    VECTOR_PUSH(writer->arena, writer->values, value);
}

static void add_number(struct writer *writer, uint64_t number)
{
    add(writer,
        text_format(writer->arena, number > INT64_MAX ? "\"%" PRIu64 "\"" : "%" PRIu64, number));
}

static void add_size(struct writer *writer, uint64_t bytes)
{
    for (unsigned power = 3; power > 0; power--) {
        if (bytes % (1UL << 10 * power) == 0) {
            add(writer, text_format(writer->arena, "\"%" PRIu64 "%c\"", bytes >> 10 * power,
                                    " KMG"[power]));
            return;
        }
    }
    add_number(writer, bytes);
}

static void add_text(struct writer *writer, enum profile_type type, const struct profile_text *text)
{
    uint64_t port = 0;
    if (type == PROFILE_PORTS && text_to_uint(text->value, UINT16_MAX, &port))
        add_number(writer, port);
    else if (type == PROFILE_PATH || type == PROFILE_PATHS)
        add(writer, quoted(writer, unexpanded(writer, text)));
    else
        add(writer, quoted(writer, text->value));
}

static void add_mount(struct writer *writer, const struct profile_mount *mount)
{
    const char *inside = unexpanded(writer, &mount->inside);
    if (strchr(inside, ':'))
        refuse(writer, inside, "the first colon separates the two paths");
    add(writer, quoted(writer, text_format(writer->arena, "%s:%s:%s", inside,
                                           unexpanded(writer, &mount->host),
                                           mount->writable ? "rw" : "ro")));
}

/* TOML takes a name only once, and of two the later holds. */
static void add_variables(struct writer *writer, const profile_texts *variables)
{
    static const char bare[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    struct map last = {0};
    string_list names = {0};
    VECTOR_FOREACH (variable, variables) {
        const char *name = text_copy(writer->arena, variable->value, strcspn(variable->value, "="));
        if (!map_get(&last, name))
            VECTOR_PUSH(writer->arena, &names, name);
        map_put(writer->arena, &last, name, variable);
    }
    VECTOR_FOREACH (name, &names) {
        const struct profile_text *variable = map_get(&last, *name);
        add(writer, text_format(writer->arena, "%s = %s",
                                (*name)[strspn(*name, bare)] ? quoted(writer, *name) : *name,
                                quoted(writer, variable->value + strlen(*name) + 1)));
    }
}

static void add_source(struct writer *writer, const struct profile_text *source)
{
    const struct profile_text path = {credential_file(source->value),
                                      .uses_home = source->uses_home};
    const char *text =
        path.value ? credential_with_file(writer->arena, source->value, unexpanded(writer, &path))
                   : source->value;
    add(writer, quoted(writer, strchr(text, '=') + 1));
}

static void add_field(struct writer *writer, enum profile_type type, const void *field)
{
    const struct profile_number *number = field;
    const struct profile_numbers *numbers = field;

    switch (type) {
    case PROFILE_SWITCH:
        add(writer, ((const struct profile_switch *)field)->value ? "true" : "false");
        break;
    case PROFILE_NUMBER:
        add_number(writer, number->value);
        break;
    case PROFILE_SIZE:
        add_size(writer, number->value);
        break;
    case PROFILE_NUMBERS:
        VECTOR_FOREACH (value, &numbers->values)
            add_number(writer, *value);
        break;
    case PROFILE_PATH:
    case PROFILE_CHOICE:
    case PROFILE_TIME:
        add_text(writer, type, field);
        break;
    case PROFILE_TEXTS:
    case PROFILE_PATHS:
    case PROFILE_PORTS:
        VECTOR_FOREACH (text, (const profile_texts *)field)
            add_text(writer, type, text);
        break;
    case PROFILE_ENVIRONMENT:
        add_variables(writer, field);
        break;
    case PROFILE_SOURCES:
        VECTOR_FOREACH (source, (const profile_texts *)field)
            add_source(writer, source);
        break;
    case PROFILE_MOUNTS:
        VECTOR_FOREACH (mount, (const profile_mounts *)field)
            add_mount(writer, mount);
        break;
    }
}

int profile_write_values(struct arena *arena, const struct profile *profile,
                         const struct profile_key *key, const char *home, string_list *values,
                         struct error *err)
{
    *values = (string_list){0};
    struct writer writer = {.arena = arena, .home = home, .values = values};
    /* Beside an `allow`, a `deny` no longer says that all else is open. */
    if (text_equal(key->name, "network.allow") && profile->network.allow.count &&
        profile->network.allows_all_but_denied) {
        add(&writer, "\"*\"");
        add(&writer, "\"icmp://*\"");
    }
    if (profile_row_origin(profile, key))
        add_field(&writer, key->type, (const char *)profile + key->offset);
    if (writer.unwritable)
        return error_set(err, "%s: a profile cannot hold \"%.200s\": %s", key->name,
                         writer.unwritable, writer.why);
    return 0;
}

const char *profile_write_assigned(struct arena *arena, const struct profile_key *key,
                                   const string_list *values)
{
    const char *line = text_join(arena, values, ", ");
    if (key->type == PROFILE_ENVIRONMENT)
        return text_format(arena, "{ %s }", line);
    if (!profile_key_is_list(key))
        return line;
    if (strlen(line) <= LONGEST_ONE_LINE_LIST)
        return text_format(arena, "[%s]", line);
    return text_format(arena, "[\n  %s,\n]", text_join(arena, values, ",\n  "));
}

/* Without its `allow = []`, a profile that reaches nothing would read as one that reaches more. */
static bool is_written(const struct profile *profile, const struct profile_key *key)
{
    bool closes = profile->network.allow_list.key ||
                  (profile->network.deny.count && !profile->network.allows_all_but_denied);
    return profile_row_origin(profile, key) || (closes && text_equal(key->name, "network.allow"));
}

static int write_key(struct arena *arena, const struct profile *profile,
                     const struct profile_key *key, const char *home, string_list *lines,
                     struct error *err)
{
    string_list values;
    if (profile_write_values(arena, profile, key, home, &values, err) < 0)
        return -1;
    VECTOR_PUSH(arena, lines,
                text_format(arena, "%s = %s\n", profile_key_short_name(key),
                            profile_write_assigned(arena, key, &values)));
    return 0;
}

struct table {
    const char *name;
    profile_texts from, auth;
};
typedef VECTOR(struct table *) table_list;

static struct table *table_of(struct arena *arena, struct map *known, table_list *tables,
                              const char *name)
{
    struct table *table = map_ensure(arena, known, name, sizeof(*table));
    if (!table->name)
        VECTOR_PUSH(arena, tables, table);
    table->name = name;
    return table;
}

/* In the order of their rules, of which the first that matches applies. */
static table_list credential_tables(struct arena *arena, const struct profile *profile)
{
    struct map known = {0};
    table_list tables = {0};
    VECTOR_FOREACH (rule, &profile->credentials.auth) {
        struct profile_text own = *rule;
        const char *name = NULL;
        own.value = auth_rule_drop_name(arena, rule->value, &name);
        struct table *table = table_of(arena, &known, &tables, name);
        VECTOR_PUSH(arena, &table->auth, own);
    }
    VECTOR_FOREACH (source, &profile->credentials.from) {
        const char *name = text_copy(arena, source->value, strcspn(source->value, "="));
        table_of(arena, &known, &tables, name)->from = (profile_texts){source, 1, 1};
    }
    return tables;
}

static int write_credentials(struct arena *arena, const struct profile *profile, const char *home,
                             string_list *lines, struct error *err)
{
    table_list tables = credential_tables(arena, profile);
    VECTOR_FOREACH (table, &tables) {
        const struct profile alone = {.credentials = {(*table)->from, (*table)->auth}};
        VECTOR_PUSH(
            arena, lines,
            text_format(arena, "%s[credentials.%s]\n", lines->count ? "\n" : "", (*table)->name));
        PROFILE_KEY_FOREACH (key)
            if (profile_row_origin(&alone, key) &&
                write_key(arena, &alone, key, home, lines, err) < 0)
                return -1;
    }
    return 0;
}

const char *profile_write(struct arena *arena, const struct profile *profile, const char *home,
                          struct error *err)
{
    string_list lines = {0};
    const char *open_section = "";
    PROFILE_KEY_FOREACH (key) {
        if (!is_written(profile, key) || profile_key_is_of_credential(key))
            continue;
        const char *section = profile_key_section(arena, key);
        if (!text_equal(section, open_section))
            VECTOR_PUSH(arena, &lines,
                        text_format(arena, "%s[%s]\n", lines.count ? "\n" : "", section));
        open_section = section;
        if (write_key(arena, profile, key, home, &lines, err) < 0)
            return NULL;
    }
    return write_credentials(arena, profile, home, &lines, err) < 0 ? NULL
                                                                    : text_join(arena, &lines, "");
}
