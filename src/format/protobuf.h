/* The wire format of Protocol Buffers, as far as CRIU's requests and answers use it. */
#pragma once

#include "base/text.h"

void protobuf_add_number(struct arena *arena, struct buffer *message, unsigned field,
                         uint64_t value);
/* Adds nothing where `text` is NULL. */
void protobuf_add_text(struct arena *arena, struct buffer *message, unsigned field,
                       const char *text);
void protobuf_add_message(struct arena *arena, struct buffer *message, unsigned field,
                          const struct buffer *inner);

struct protobuf_value {
    uint64_t number;
    struct buffer bytes; /* within the message, with no NUL after them */
};

/* All zeros where the field is absent, or comes after anything malformed. */
struct protobuf_value protobuf_get(struct buffer message, unsigned field);
