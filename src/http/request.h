/* Judges a request of either version, and makes it the one that the server is to get. */
#pragma once

#include "http/connection.h"

struct field {
    const char *name, *value;
    bool is_secret;
};
typedef VECTOR(struct field) field_list;

struct http_request {
    const char *method, *target, *authority;
    field_list fields; /* without Host, and those of the framing */
};

/* An answer of our own. A status of 0 stands for none. */
struct refusal {
    unsigned status;
    const char *text; /* one line, with its end */
};

struct refusal request_judge(struct arena *arena, struct http_connection *connection,
                             struct http_request *request);

/* For what could not be read as a request, or an answer. It is recorded. */
struct refusal request_refuse(struct arena *arena, struct http_connection *connection,
                              unsigned status, const char *cause);

/* Whether a rule could add a secret to some request on it. */
bool connection_takes_secrets(const struct http_connection *connection);
/* As the gateway names it in the record. */
const char *connection_destination(struct arena *arena, const struct http_connection *connection);

void fields_add(struct arena *arena, field_list *fields, const char *name, const char *value);
/* The value of the first field of that name, or NULL. */
const char *fields_get(const field_list *fields, const char *name);
void fields_remove(field_list *fields, const char *name);
