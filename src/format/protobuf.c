#include "format/protobuf.h"

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
    WIRE_BITS = 3,
    MORE_FOLLOWS = 0x80,
};

static void add_varint(struct arena *arena, struct buffer *message, uint64_t value)
{
    do {
        uint8_t byte = value % MORE_FOLLOWS;
        value /= MORE_FOLLOWS;
        byte |= value ? MORE_FOLLOWS : 0;
        buffer_add(arena, message, &byte, 1);
    } while (value);
}

void protobuf_add_number(struct arena *arena, struct buffer *message, unsigned field,
                         uint64_t value)
{
    add_varint(arena, message, field << WIRE_BITS | WIRE_NUMBER);
    add_varint(arena, message, value);
}

void protobuf_add_message(struct arena *arena, struct buffer *message, unsigned field,
                          const struct buffer *inner)
{
    add_varint(arena, message, field << WIRE_BITS | WIRE_BYTES);
    add_varint(arena, message, inner->length);
    buffer_add(arena, message, inner->data, inner->length);
}

void protobuf_add_text(struct arena *arena, struct buffer *message, unsigned field,
                       const char *text)
{
    if (text)
        protobuf_add_message(arena, message, field,
                             &(struct buffer){.data = (char *)text, .length = strlen(text)});
}

static bool take_varint(struct buffer *rest, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->length; shift += 7) {
        uint8_t byte = (uint8_t)*rest->data++;
        rest->length--;
        *value |= (uint64_t)(byte % MORE_FOLLOWS) << shift;
        if (byte < MORE_FOLLOWS)
            return true;
    }
    return false;
}

struct protobuf_value protobuf_get(struct buffer message, unsigned field)
{
    for (uint64_t tag = 0, number = 0;
         take_varint(&message, &tag) && take_varint(&message, &number);) {
        uint64_t wire = tag % (1 << WIRE_BITS), length = wire == WIRE_BYTES ? number : 0;
        if ((wire != WIRE_NUMBER && wire != WIRE_BYTES) || length > message.length)
            break;
        if (tag >> WIRE_BITS == field)
            return (struct protobuf_value){number, {.data = message.data, .length = length}};
        message.data += length;
        message.length -= length;
    }
    return (struct protobuf_value){0};
}
