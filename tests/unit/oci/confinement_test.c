#include "oci/confinement.h"

#include "format/json_text.h"
#include "unit.h"

static int parse(const char *text, struct confinement *confinement)
{
    struct json *document = json_parse(arena, "test", text, strlen(text), err);
    ck_assert_msg(document, "%s", err->message);
    struct json_reader reader = {.arena = arena, .err = err};
    confinement_read(&reader, document, confinement);
    return reader.failed ? -1 : 0;
}

static const char *format(const struct confinement *confinement)
{
    return json_format(arena, confinement_to_json(arena, confinement), JSON_COMPACT);
}

TEST(every_member_survives_reading_and_writing)
{
    const char *text =
        "{\"fileRules\":[{\"read\":[\"/usr\"],\"write\":[\"/w\"],\"except\":[\"/usr/x\"],"
        "\"sockets\":[\"/w\"]},{}],\"filters\":[{\"defaultAction\":\"SCMP_ACT_ALLOW\"}],"
        "\"exactMounts\":true,\"noHugePages\":true,\"cpus\":[0,3],\"init\":true,\"processes\":4,"
        "\"memory\":18446744073709551615,\"memoryFolders\":[\"/tmp\"]}";
    struct confinement confinement;
    assert_ok(parse(text, &confinement));
    ck_assert_uint_eq(confinement.file_rules.count, 2);
    ck_assert_str_eq(confinement.cpus.items[1], "3");
    ck_assert_str_eq(format(&confinement), text);
}
END_TEST

TEST(what_is_empty_is_left_out)
{
    ck_assert_str_eq(format(&(struct confinement){0}), "{}");
}
END_TEST

static const char *const refused[][2] = {
    {"[]", "the document: must be an object"},
    {"null", "the document: is required"},
    {"{\"network\":1}", "network: is not a known restriction"},
    {"{\"fileRules\":[{\"deny\":[]}]}", "fileRules[0].deny: is not a known restriction"},
    {"{\"fileRules\":[null]}", "fileRules[0]: is required"},
    {"{\"fileRules\":[{\"read\":[\"usr\"]}]}", "fileRules[0].read[0]: must be an absolute path"},
    {"{\"filters\":[3]}", "filters[0]: must be an object"},
    {"{\"cpus\":[1024]}", "cpus[0]: must be a whole number"},
    {"{\"processes\":4}", "processes: is watched by the init"},
    {"{\"init\":true,\"memory\":-1}", "memory: must be a whole number"},
};

LOOP_TEST(a_wrong_document_is_refused_with_its_place, ARRAY_LENGTH(refused))
{
    struct confinement confinement;
    ck_assert_int_lt(parse(refused[_i][0], &confinement), 0);
    assert_message(refused[_i][1]);
}
END_TEST
