#include "network/dns.h"

#include <ctype.h>
#include <resolv.h>

#include "base/bytes.h"
#include "profile/network_rule.h"

enum {
    FLAGS_OFFSET = 2,
    QUESTION_COUNT_OFFSET = 4,
    ANSWER_COUNT_OFFSET = 6,
    ADDITIONAL_COUNT_OFFSET = 10,
    IS_RESPONSE = 0x8000,
    OPCODE = 0x7800,
    IS_TRUNCATED = 0x0200,
    WANTS_RECURSION = 0x0100,
    HAS_RECURSION = 0x0080,
    CODE = 0x000f,
    NAME_OF_QUESTION = 0xc000 | NS_HFIXEDSZ, /* a pointer to it */
    TIME_TO_LIVE = 5,
    ADDRESS_LIMIT = 1024,
};

/* musl's dn_expand lets a dot or a zero within a label pass for the end of one. */
static bool is_written_as(const char *name, const uint8_t *labels, int size)
{
    uint8_t written[NS_MAXCDNAME];
    return dn_comp(name, written, sizeof(written), NULL, NULL) == size &&
           memcmp(written, labels, (size_t)size) == 0;
}

size_t dns_read_question(const uint8_t *message, size_t length, char name[NS_MAXDNAME])
{
    if (length < NS_HFIXEDSZ || bytes_read16(message + QUESTION_COUNT_OFFSET) != 1)
        return 0;
    int size = dn_expand(message, message + length, message + NS_HFIXEDSZ, name, NS_MAXDNAME);
    size_t end = NS_HFIXEDSZ + (size_t)size + NS_QFIXEDSZ;
    if (size <= 0 || end > length)
        return 0;
    if (!is_host_name(name) || !is_written_as(name, message + NS_HFIXEDSZ, size))
        *name = '\0';
    for (; *name; name++)
        *name = (char)tolower(*name);
    return end;
}

/* A record is a name, a fixed part that starts with the type and ends with the size, and data. */
struct dns_answer dns_read_answer(struct arena *arena, const uint8_t *message, size_t length)
{
    char name[NS_MAXDNAME];
    size_t at = dns_read_question(message, length, name);
    if (!at || !*name || !(bytes_read16(message + FLAGS_OFFSET) & IS_RESPONSE))
        return (struct dns_answer){0};

    struct dns_answer answer = {.name = text_duplicate(arena, name)};
    for (unsigned left = bytes_read16(message + ANSWER_COUNT_OFFSET); left > 0; left--) {
        int name_size = dn_skipname(message + at, message + length);
        size_t data = at + (size_t)name_size + NS_RRFIXEDSZ;
        if (name_size < 0 || data > length)
            break;
        unsigned type = bytes_read16(message + data - NS_RRFIXEDSZ),
                 size = bytes_read16(message + data - 2);
        at = data + size;
        if (at > length)
            break;
        if ((type == ns_t_a && size == NS_INADDRSZ) ||
            (type == ns_t_aaaa && size == NS_IN6ADDRSZ)) {
            struct subnet address = {type == ns_t_a ? AF_INET : AF_INET6, size * 8, {0}};
            memcpy(address.bytes, message + data, size);
            VECTOR_PUSH(arena, &answer.addresses, address);
        }
    }
    return answer;
}

bool dns_read_query(const uint8_t *message, size_t length, struct dns_query *query,
                    char name[NS_MAXDNAME])
{
    size_t end = dns_read_question(message, length, name);
    if (!end || end > sizeof(query->bytes) ||
        bytes_read16(message + FLAGS_OFFSET) & (IS_RESPONSE | OPCODE) ||
        bytes_read16(message + end - 2) != ns_c_in)
        return false;
    *query = (struct dns_query){.length = end,
                                .type = bytes_read16(message + end - NS_QFIXEDSZ),
                                .has_edns = bytes_read16(message + ADDITIONAL_COUNT_OFFSET)};
    memcpy(query->bytes, message, end);
    memset(query->bytes + ANSWER_COUNT_OFFSET, 0, NS_HFIXEDSZ - ANSWER_COUNT_OFFSET);
    return true;
}

struct dns_query dns_make_query(const char *name, unsigned type, uint16_t id)
{
    struct dns_query query = {.type = type};
    bytes_write16(query.bytes, id);
    bytes_write16(query.bytes + FLAGS_OFFSET, WANTS_RECURSION);
    bytes_write16(query.bytes + QUESTION_COUNT_OFFSET, 1);
    int size = dn_comp(name, query.bytes + NS_HFIXEDSZ, NS_MAXCDNAME, NULL, NULL);
    query.length = NS_HFIXEDSZ + (size > 0 ? (size_t)size : 1) + NS_QFIXEDSZ;
    bytes_write16(query.bytes + query.length - NS_QFIXEDSZ, (uint16_t)type);
    bytes_write16(query.bytes + query.length - 2, ns_c_in);
    return query;
}

struct buffer dns_write_answer(struct arena *arena, const struct dns_query *query, unsigned code,
                               const subnet_list *addresses)
{
    struct buffer answer = {0};
    uint16_t count = 0;
    buffer_add(arena, &answer, query->bytes, query->length);
    for (; addresses && count < addresses->count && count < ADDRESS_LIMIT; count++) {
        const struct subnet *address = &addresses->items[count];
        uint8_t fixed[2 + NS_RRFIXEDSZ] = {[5] = ns_c_in, [9] = TIME_TO_LIVE};
        bytes_write16(fixed, NAME_OF_QUESTION);
        bytes_write16(fixed + 2, address->family == AF_INET ? ns_t_a : ns_t_aaaa);
        bytes_write16(fixed + sizeof(fixed) - 2, (uint16_t)(address->length / 8));
        buffer_add(arena, &answer, fixed, sizeof(fixed));
        buffer_add(arena, &answer, address->bytes, address->length / 8);
    }
    uint8_t *header = (uint8_t *)answer.data;
    unsigned asked = bytes_read16(header + FLAGS_OFFSET) & WANTS_RECURSION;
    bytes_write16(header + FLAGS_OFFSET, (uint16_t)(IS_RESPONSE | HAS_RECURSION | asked | code));
    bytes_write16(header + ANSWER_COUNT_OFFSET, count);
    return answer;
}

void dns_fit_answer(const struct dns_query *query, struct buffer *answer, size_t room)
{
    uint8_t *bytes = (uint8_t *)answer->data;
    /* Some clients vary the case of the name, and expect it back. */
    memcpy(bytes, query->bytes, FLAGS_OFFSET);
    memcpy(bytes + NS_HFIXEDSZ, query->bytes + NS_HFIXEDSZ, query->length - NS_HFIXEDSZ);
    if (answer->length <= room)
        return;
    bytes_write16(bytes + FLAGS_OFFSET, bytes_read16(bytes + FLAGS_OFFSET) | IS_TRUNCATED);
    memset(bytes + ANSWER_COUNT_OFFSET, 0, NS_HFIXEDSZ - ANSWER_COUNT_OFFSET);
    answer->length = query->length;
}

unsigned dns_code(const uint8_t *message)
{
    return bytes_read16(message + FLAGS_OFFSET) & CODE;
}

bool dns_is_truncated(const uint8_t *message)
{
    return bytes_read16(message + FLAGS_OFFSET) & IS_TRUNCATED;
}
