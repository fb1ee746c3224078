#include "network/record.h"

enum {
    ENTRY_LIMIT = 4096,
};

static const char *copy(struct arena *arena, const char *text)
{
    return text ? text_duplicate(arena, text) : NULL;
}

struct use *record_add(struct record *record, struct use_list *list, struct use use)
{
    AUTO_ARENA struct arena scratch = {0};
    struct arena *arena = &record->arena;
    const char *key = text_format(&scratch, "%s %s", use.destination, use.cause ?: "");
    if (list->all.count >= ENTRY_LIMIT && !map_get(&list->by_key, key)) {
        key = use.destination = "others";
        use.rule = NULL;
        use.cause = "past the limit of the record";
    }
    struct use *kept = map_ensure(arena, &list->by_key, key, sizeof(*kept));
    if (!kept->destination) {
        *kept = (struct use){copy(arena, use.destination), copy(arena, use.rule),
                             .cause = copy(arena, use.cause), .is_request = use.is_request};
        VECTOR_PUSH(arena, &list->all, kept);
    }
    kept->count += use.count;
    kept->sent += use.sent;
    kept->received += use.received;
    return kept;
}

bool record_warn(struct record *record, const char *warning)
{
    if (string_list_has(&record->warnings, warning))
        return false;
    VECTOR_PUSH(&record->arena, &record->warnings, text_duplicate(&record->arena, warning));
    return true;
}

const char *use_explain(struct arena *arena, const struct use *blocked)
{
    const char *destination = blocked->destination, *rule = blocked->rule, *cause = blocked->cause;
    if (cause && rule)
        return text_format(
            arena, "blocked %s: it was sent %s; only a rule for the address, \"%s\", allows that",
            destination, cause, rule);
    if (cause)
        return text_format(arena, "blocked %s: %s", destination, cause);
    if (rule)
        return text_format(arena, "blocked %s; to allow it, add \"%s\" to %s", destination, rule,
                           blocked->is_request ? "http.allow (--http-allow)"
                                               : "network.allow (--net-allow)");
    return text_format(arena, "blocked %s, which network.deny covers", destination);
}

static struct json *list_to_json(struct arena *arena, const struct use_list *list, bool has_bytes)
{
    struct json *array = json_array(arena);
    VECTOR_FOREACH (each, &list->all) {
        const struct use *use = *each;
        struct json *entry = json_append(array, json_object(arena));
        json_add(entry, "destination", json_string(arena, use->destination));
        if (use->rule)
            json_add(entry, "rule", json_string(arena, use->rule));
        if (use->is_request)
            json_add(entry, "request", json_bool(arena, true));
        if (use->cause)
            json_add(entry, "cause", json_string(arena, use->cause));
        json_add(entry, "count", json_uint(arena, use->count));
        if (has_bytes) {
            json_add(entry, "sent_bytes", json_uint(arena, use->sent));
            json_add(entry, "received_bytes", json_uint(arena, use->received));
        }
    }
    return array;
}

struct json *record_to_json(struct record *record)
{
    struct arena *arena = &record->arena;
    struct json *document = json_object(arena);
    json_add(document, "allowed", list_to_json(arena, &record->allowed, true));
    json_add(document, "blocked", list_to_json(arena, &record->blocked, false));
    json_add(document, "warnings", json_strings(arena, &record->warnings));
    return document;
}
