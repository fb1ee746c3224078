/* What a job did with its network. network/client.h has the form in which it is saved. */
#pragma once

#include "base/map.h"
#include "format/json.h"

struct use {
    const char *destination;
    const char *rule;  /* that would allow it, if one is lacking */
    const char *cause; /* why it was refused though a rule allows it */
    uint64_t count, sent, received;
    bool is_request; /* so its rule is one for http.allow */
};

/* Starts as {0}. Past a limit, new destinations share one entry. */
struct record {
    struct arena arena;
    struct use_list {
        VECTOR(struct use *) all;
        struct map by_key;
    } allowed, blocked;
    string_list warnings;
};

/* Adds the counts to those of the same destination. The texts are copied. */
struct use *record_add(struct record *record, struct use_list *list, struct use use);
/* Copies it. Returns whether it is new. */
bool record_warn(struct record *record, const char *warning);

/* Says that it was blocked, why, and what would allow it. */
const char *use_explain(struct arena *arena, const struct use *blocked);

struct json *record_to_json(struct record *record);
