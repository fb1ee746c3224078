#include "network/dns.h"

#include "unit.h"

/* Www.example is an alias of cdn.example, which has one address of each family. */
static const uint8_t answer[] = "\x12\x34\x81\x80\0\1\0\3\0\0\0\0"
                                "\3Www\7example\0"
                                "\0\1\0\1"
                                "\xc0\x0c\0\5\0\1\0\0\0\1\0\6"
                                "\3cdn\xc0\x10"
                                "\3cdn\xc0\x10\0\1\0\1\0\0\0\1\0\4"
                                "\xc0\0\2\1"
                                "\xc0\x29\0\x1c\0\1\0\0\0\1\0\x10"
                                "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1";
enum {
    LENGTH = sizeof(answer) - 1,
    QUESTION_END = 29,
};

static uint8_t *copy_of_answer(size_t length)
{
    return memcpy(arena_alloc(arena, length, 1), answer, length);
}

TEST(addresses_belong_to_the_name_that_was_asked_for)
{
    struct dns_answer read = dns_read_answer(arena, answer, LENGTH);
    ck_assert_str_eq(read.name, "www.example");
    ck_assert_uint_eq(read.addresses.count, 2);
    ck_assert_str_eq(subnet_address(arena, &read.addresses.items[0]), "192.0.2.1");
    ck_assert_str_eq(subnet_address(arena, &read.addresses.items[1]), "2001:db8::1");
}

TEST(a_packet_that_is_cut_short_gives_only_whole_addresses)
{
    for (size_t length = 0; length < LENGTH; length++)
        ck_assert_uint_eq(dns_read_answer(arena, copy_of_answer(length), length).addresses.count,
                          length >= LENGTH - 28);
}

TEST(a_name_cannot_bring_rule_syntax_into_a_profile)
{
    uint8_t *packet = copy_of_answer(LENGTH);
    packet[13] = '*';
    ck_assert_uint_eq(dns_read_answer(arena, packet, LENGTH).addresses.count, 0);
}

TEST(a_question_ends_after_its_type_and_class)
{
    char name[NS_MAXDNAME];
    for (size_t length = 0; length <= LENGTH; length++)
        ck_assert_uint_eq(dns_read_question(copy_of_answer(length), length, name),
                          length < QUESTION_END ? 0 : QUESTION_END);
    ck_assert_str_eq(name, "www.example");
}

LOOP_TEST(a_question_about_no_host_name_can_still_be_answered, 3)
{
    char name[NS_MAXDNAME];
    uint8_t *packet = copy_of_answer(LENGTH);
    packet[14] = (const uint8_t[]){'.', '\0', ' '}[_i];
    ck_assert_uint_eq(dns_read_question(packet, LENGTH, name), QUESTION_END);
    ck_assert_str_eq(name, "");
}

TEST(a_name_that_points_to_itself_is_refused)
{
    char name[NS_MAXDNAME];
    uint8_t *packet = copy_of_answer(LENGTH);
    packet[12] = 0xc0;
    packet[13] = 12;
    ck_assert_uint_eq(dns_read_question(packet, LENGTH, name), 0);
}
