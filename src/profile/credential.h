/* The grammar of [credentials]. A profile holds each entry as the flag for it is written. */
#pragma once

#include "profile/http_rule.h"

enum {
    SECRET_SIZE_LIMIT = 64 * 1024,
};

struct credential {
    const char *name;
    enum {
        SOURCE_VARIABLE,
        SOURCE_FILE,
        SOURCE_DESCRIPTOR,
    } source;
    const char *place; /* the variable's name, the file's path or the descriptor's number */
    int descriptor;
};

/* NAME=env:VARIABLE, NAME=file:PATH or NAME=fd:N. No error quotes it, as it may be the secret. */
MUST_USE int credential_parse(struct arena *arena, const char *text, struct credential *credential,
                              struct error *err);
MUST_USE int credential_check_name(const char *name, struct error *err);
/* The path after "NAME=file:", or NULL; and the text with another path there. */
const char *credential_file(const char *text);
const char *credential_with_file(struct arena *arena, const char *text, const char *path);

struct auth_rule {
    struct http_rule requests;
    enum {
        SHAPE_BEARER,
        SHAPE_BASIC,
        SHAPE_HEADER,
        SHAPE_QUERY,
    } shape;
    const char *argument; /* the user, the field or the parameter */
    const char *credential;
    bool add_only;
};

/* METHOD HOST[/PATH] SHAPE NAME [replace|add-only] */
MUST_USE int auth_rule_parse(struct arena *arena, const char *text, struct auth_rule *rule,
                             struct error *err);

/* In a file, the table gives the name. These two turn its rule into the flag's, and back. */
const char *auth_rule_add_name(struct arena *arena, const char *text, const char *name);
const char *auth_rule_drop_name(struct arena *arena, const char *text, const char **name);

/* Writes what the job has in place of a secret of this length, with no NUL. */
void credential_write_dummy(char *dummy, size_t length);
