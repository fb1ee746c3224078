#include "format/protobuf.h"

#include "unit.h"

#define BYTES(text)                                        \
    {                                                      \
        .data = (char *)(text), .length = sizeof(text) - 1 \
    }

TEST(fields_are_written_in_the_wire_format)
{
    const struct buffer expected = BYTES("\x08\x96\x01\x12\x02hi\x82\x01\x02\x08\x00");
    struct buffer message = {0}, inner = {0};
    protobuf_add_number(arena, &inner, 1, 0);
    protobuf_add_number(arena, &message, 1, 150);
    protobuf_add_text(arena, &message, 2, "hi");
    protobuf_add_text(arena, &message, 3, NULL);
    protobuf_add_message(arena, &message, 16, &inner);
    ck_assert_uint_eq(message.length, expected.length);
    ck_assert_mem_eq(message.data, expected.data, expected.length);
}

TEST(a_field_is_found_behind_others)
{
    struct buffer message = {0};
    protobuf_add_text(arena, &message, 1, "\x10\x07");
    protobuf_add_number(arena, &message, 2, UINT64_MAX);
    ck_assert_uint_eq(protobuf_get(message, 1).bytes.length, 2);
    ck_assert_uint_eq(protobuf_get(protobuf_get(message, 1).bytes, 2).number, 7);
    ck_assert_uint_eq(protobuf_get(message, 2).number, UINT64_MAX);
    ck_assert_uint_eq(protobuf_get(message, 3).number, 0);
}

static const struct buffer malformed[] = {
    BYTES(""),
    BYTES("\x10"),
    BYTES("\x10\x87"),
    BYTES("\x12\x03hi"),
    BYTES("\x0d\x01\x10\x07\x00"), /* a wire type that is not read */
    BYTES("\x10\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"),
};

LOOP_TEST(a_malformed_message_has_no_field, ARRAY_LENGTH(malformed))
{
    struct protobuf_value value = protobuf_get(malformed[_i], 2);
    ck_assert(!value.number && !value.bytes.length);
}
