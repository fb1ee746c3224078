#include "profile/read.h"

#include "format/toml.h"
#include "profile/credential.h"
#include "profile/suggest.h"
#include "profile/values.h"

struct reader {
    struct arena *arena;
    const struct origin *place;
    struct profile *profile;
    size_t rules;
    const char *credential; /* whose table is being read */
    struct error *err;
};

#define TYPE(type) (1U << (type))

/* How each type of key is written in TOML. */
static const struct notation {
    unsigned container; /* the type that holds the values; 0 for a single value */
    unsigned values;
    const char *value_in_words;
} notations[] = {
    [PROFILE_SWITCH] = {0, TYPE(TOML_BOOLEAN), "true or false"},
    [PROFILE_NUMBER] = {0, TYPE(TOML_INTEGER), "a whole number"},
    [PROFILE_SIZE] = {0, TYPE(TOML_INTEGER) | TYPE(TOML_STRING), "a size such as \"512M\""},
    [PROFILE_NUMBERS] = {TYPE(TOML_ARRAY), TYPE(TOML_INTEGER), "a whole number"},
    [PROFILE_PATH] = {0, TYPE(TOML_STRING), "a path in quotes"},
    [PROFILE_CHOICE] = {0, TYPE(TOML_STRING), "a word in quotes"},
    [PROFILE_TIME] = {0, ~(TYPE(TOML_TABLE) | TYPE(TOML_ARRAY) | TYPE(TOML_BOOLEAN)), "a time"},
    [PROFILE_TEXTS] = {TYPE(TOML_ARRAY), TYPE(TOML_STRING), "text in quotes"},
    [PROFILE_PATHS] = {TYPE(TOML_ARRAY), TYPE(TOML_STRING), "a path in quotes"},
    [PROFILE_PORTS] = {TYPE(TOML_ARRAY), TYPE(TOML_INTEGER) | TYPE(TOML_STRING),
                       "a port, or a range in quotes"},
    [PROFILE_ENVIRONMENT] = {TYPE(TOML_TABLE), TYPE(TOML_STRING), "text in quotes"},
    [PROFILE_SOURCES] = {0, TYPE(TOML_STRING), "\"env:VARIABLE\" or \"file:PATH\""},
    [PROFILE_MOUNTS] = {TYPE(TOML_ARRAY), TYPE(TOML_STRING), "\"VIRTUAL:HOST\""},
};

static const char *in_words(struct arena *arena, const struct toml *value)
{
    switch (value->type) {
    case TOML_TABLE:
        return "a table";
    case TOML_ARRAY:
        return "a list";
    case TOML_STRING:
        return text_format(arena, "the string \"%.60s\"", value->text);
    default:
        return text_format(arena, "%.60s", value->text);
    }
}

static struct origin origin_at(const struct reader *reader, struct toml_span span, const char *key)
{
    struct origin origin = *reader->place;
    origin.line = span.line;
    origin.column = span.column;
    origin.key = key;
    return origin;
}

static int blame(const struct reader *reader, const struct toml *value, struct toml_span span)
{
    struct origin origin = origin_at(reader, span, toml_path(reader->arena, value));
    return origin_blame(&origin, reader->err);
}

static int refuse_type(const struct reader *reader, const struct toml *value, const char *wanted)
{
    error_set(reader->err, "expected %s, found %s", wanted, in_words(reader->arena, value));
    return blame(reader, value, value->span);
}

static int refuse_name(const struct reader *reader, const struct toml *member, const char *cause,
                       const char *advice)
{
    error_set(reader->err, "%s; %s", cause, advice);
    return blame(reader, member, member->key_span);
}

/* C would take the name as ending at the NUL, and so as another name. */
static int check_name(const struct reader *reader, const struct toml *member)
{
    if (strlen(member->key) != member->key_length)
        return refuse_name(reader, member, "the name holds a NUL character", "remove it");
    return 0;
}

static const char *variable_text(const struct reader *reader, const struct toml *member)
{
    if (check_name(reader, member) < 0)
        return NULL;
    if (!*member->key || strchr(member->key, '=')) {
        refuse_name(reader, member, "a variable's name cannot be empty or hold \"=\"",
                    "write NAME = \"value\"");
        return NULL;
    }
    return text_format(reader->arena, "%s=%s", member->key, member->text);
}

static int read_value(struct reader *reader, const struct profile_key *key,
                      const struct toml *value)
{
    const struct notation *notation = &notations[key->type];
    bool may_exceed_toml = key->type == PROFILE_NUMBER && key->max > INT64_MAX;
    if (!(notation->values & TYPE(value->type)) &&
        !(may_exceed_toml && value->type == TOML_STRING)) {
        refuse_type(reader, value, notation->value_in_words);
        return value->type == TOML_STRING ? error_advise(reader->err, "write it without quotes")
                                          : -1;
    }
    if (strlen(value->text) != value->length) {
        error_set(reader->err, "the text holds a NUL character; remove it");
        return blame(reader, value, value->span);
    }

    const char *text =
        key->type == PROFILE_ENVIRONMENT ? variable_text(reader, value) : value->text;
    if (!text)
        return -1;
    if (key->type == PROFILE_SOURCES)
        text = text_format(reader->arena, "%s=%s", reader->credential, text);
    else if (profile_key_is_of_credential(key))
        text = auth_rule_add_name(reader->arena, text, reader->credential);
    struct origin origin = origin_at(reader, value->span, key->name);
    return profile_store(reader->arena, reader->profile, key, text, &origin, reader->err);
}

static int refuse_container(const struct reader *reader, const struct notation *notation,
                            const struct toml *value)
{
    if (notation->container == TYPE(TOML_TABLE))
        return refuse_type(reader, value, "a table such as { NAME = \"value\" }");
    refuse_type(reader, value, "a list");
    if (notation->values & TYPE(value->type))
        return error_advise(reader->err, "put brackets around it: %s = [...]", value->key);
    return error_advise(reader->err, "write %s = [...], each item %s", value->key,
                        notation->value_in_words);
}

static int read_key(struct reader *reader, const struct profile_key *key, const struct toml *value)
{
    const struct notation *notation = &notations[key->type];
    if (!notation->container)
        return read_value(reader, key, value);
    if (notation->container != TYPE(value->type))
        return refuse_container(reader, notation, value);

    if (key->type == PROFILE_NUMBERS) {
        struct profile_numbers *numbers = profile_field(reader->profile, key);
        numbers->origin = origin_at(reader, value->span, key->name);
    }
    if (key->offset == offsetof(struct profile, network.allow))
        reader->profile->network.allow_list = origin_at(reader, value->span, key->name);
    TOML_FOREACH (item, value) {
        if (++reader->rules > PROFILE_RULE_LIMIT) {
            error_set(reader->err, "the lists hold more than the limit of %d entries in all",
                      PROFILE_RULE_LIMIT);
            return blame(reader, item, item->span);
        }
        if (read_value(reader, key, item) < 0)
            return -1;
    }
    return 0;
}

static int read_table(struct reader *reader, const char *section, const struct toml *table)
{
    if (table->type != TOML_TABLE)
        return refuse_type(
            reader, table,
            text_format(reader->arena, "the section [%s]", toml_path(reader->arena, table)));
    TOML_FOREACH (member, table) {
        if (check_name(reader, member) < 0)
            return -1;
        const struct profile_key *key =
            profile_key_find(text_format(reader->arena, "%s.%s", section, member->key));
        if (!key)
            return refuse_name(reader, member, "unknown key",
                               profile_suggest_key(reader->arena, section, member->key));
        if (read_key(reader, key, member) < 0)
            return -1;
    }
    return 0;
}

static int read_section(struct reader *reader, const struct toml *section)
{
    if (!text_equal(section->key, "credentials") || section->type != TOML_TABLE)
        return read_table(reader, section->key, section);
    TOML_FOREACH (table, section) {
        if (table->type != TOML_TABLE)
            return refuse_name(reader, table, "a credential is a table with a name",
                               "write [credentials.NAME] above its from and auth");
        if (check_name(reader, table) < 0)
            return -1;
        if (credential_check_name(table->key, reader->err) < 0)
            return blame(reader, table, table->key_span);
        reader->credential = table->key;
        if (read_table(reader, section->key, table) < 0)
            return -1;
    }
    return 0;
}

static int refuse_top_level(const struct reader *reader, const struct toml *member)
{
    if (member->type == TOML_TABLE)
        return refuse_name(reader, member, "unknown section",
                           profile_suggest_section(reader->arena, member->key));
    return refuse_name(reader, member, "a key outside any section",
                       profile_suggest_key(reader->arena, NULL, member->key));
}

static int check_pairs(const struct profile *profile, struct error *err)
{
    PROFILE_KEY_FOREACH (key) {
        const struct origin *origin = key->needs ? profile_row_origin(profile, key) : NULL;
        if (origin && !profile_key_origin(profile, key->needs)) {
            error_set(err, "%s is missing; give both or neither", key->needs);
            return origin_blame(origin, err);
        }
    }
    return 0;
}

static int read_top_level(struct reader *reader, const string_list *sections,
                          const struct toml *member)
{
    if (check_name(reader, member) < 0)
        return -1;
    if (string_list_has(sections, member->key))
        return read_section(reader, member);
    const struct profile_key *key = strchr(member->key, '.') ? NULL : profile_key_find(member->key);
    return key ? read_key(reader, key, member) : refuse_top_level(reader, member);
}

int profile_parse_at(struct arena *arena, const struct origin *place, const char *text,
                     size_t length, struct profile *profile, struct error *err)
{
    *profile = (struct profile){0};
    const struct toml *root = toml_parse(arena, place->file, text, length, err);
    if (!root)
        return place->chain ? error_advise(err, "it is read through %s", place->chain) : -1;

    struct reader reader = {.arena = arena, .place = place, .profile = profile, .err = err};
    string_list sections = profile_sections(arena);
    TOML_FOREACH (member, root)
        if (read_top_level(&reader, &sections, member) < 0)
            return -1;
    profile->network.allows_all_but_denied =
        profile->network.deny.count && !profile->network.allow_list.key;
    return check_pairs(profile, err);
}

int profile_parse(struct arena *arena, const char *name, const char *text, size_t length,
                  struct profile *profile, struct error *err)
{
    return profile_parse_at(arena, &(struct origin){.file = name}, text, length, profile, err);
}
