/* Comparing profiles, for the targets that make one. */
#include <inttypes.h>

#include "fuzz.h"
#include "profile/expand.h"
#include "profile/network_rule.h"
#include "profile/read.h"
#include "profile/write.h"

bool read_profile(const char *text, const char *home, struct profile *profile)
{
    return accepted(profile_parse(arena, "input", text, strlen(text), profile, err)) &&
           accepted(profile_expand(arena, profile, home, err));
}

static void add_line(struct buffer *lines, const char *text)
{
    buffer_add_text(arena, lines, text_format(arena, "%zu %s\n", strlen(text), text));
}

static void add_number(struct buffer *lines, uint64_t number)
{
    add_line(lines, text_format(arena, "%" PRIu64, number));
}

static void add_ports(struct buffer *lines, const char *text)
{
    port_ranges ranges = {0};
    REQUIRE(port_ranges_parse(arena, text, &ranges, err) == 0);
    VECTOR_FOREACH (range, &ranges)
        add_line(lines, text_format(arena, "%u-%u", range->first, range->last));
}

const char *describe_values(const struct profile *profile, const char *key)
{
    if (!profile_key_origin(profile, key))
        return "";
    const struct profile_key *row = profile_key_find(key);
    const void *field = (const char *)profile + row->offset;
    struct buffer lines = {0};
    string_list sources = {0};
    switch (row->type) {
    case PROFILE_SWITCH:
        return "true\n";
    case PROFILE_NUMBER:
    case PROFILE_SIZE:
        add_number(&lines, ((const struct profile_number *)field)->value);
        break;
    case PROFILE_NUMBERS:
        VECTOR_FOREACH (number, &((const struct profile_numbers *)field)->values)
            add_number(&lines, *number);
        break;
    case PROFILE_PATH:
    case PROFILE_CHOICE:
    case PROFILE_TIME:
        add_line(&lines, ((const struct profile_text *)field)->value);
        break;
    case PROFILE_TEXTS:
    case PROFILE_PATHS:
    case PROFILE_PORTS:
    case PROFILE_ENVIRONMENT:
        VECTOR_FOREACH (text, (const profile_texts *)field)
            (row->type == PROFILE_PORTS ? add_ports : add_line)(&lines, text->value);
        break;
    case PROFILE_SOURCES: /* whose order says nothing */
        VECTOR_FOREACH (text, (const profile_texts *)field)
            VECTOR_PUSH(arena, &sources, text->value);
        string_list_sort(&sources);
        return text_join(arena, &sources, "\n");
    case PROFILE_MOUNTS:
        VECTOR_FOREACH (mount, (const profile_mounts *)field) {
            add_line(&lines, mount->inside.value);
            add_line(&lines, mount->host.value);
            add_number(&lines, mount->writable);
        }
        break;
    }
    return lines.data ?: "";
}

void require_round_trip(const struct profile *profile, const char *home)
{
    const char *text = profile_write(arena, profile, home, err);
    if (!text) {
        REQUIRE(strstr(err->message, "a profile cannot hold"));
        return;
    }
    struct profile again;
    REQUIRE(read_profile(text, home, &again));
    PROFILE_KEY_FOREACH (key) {
        REQUIRE(!profile_key_origin(profile, key->name) == !profile_key_origin(&again, key->name));
        REQUIRE(
            text_equal(describe_values(profile, key->name), describe_values(&again, key->name)));
    }
    REQUIRE(profile->network.allows_all_but_denied == again.network.allows_all_but_denied);
}
