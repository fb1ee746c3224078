#include "network/dns.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <resolv.h>

#include "profile/network_rule.h"

enum {
    FLAGS_OFFSET = 2,
    QUESTION_COUNT_OFFSET = 4,
    ANSWER_COUNT_OFFSET = 6,
    IS_RESPONSE = 0x8000,
};

static unsigned word_at(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

size_t dns_read_question(const uint8_t *message, size_t length, char name[NS_MAXDNAME])
{
    if (length < NS_HFIXEDSZ || word_at(message + QUESTION_COUNT_OFFSET) != 1)
        return 0;
    int size = dn_expand(message, message + length, message + NS_HFIXEDSZ, name, NS_MAXDNAME);
    size_t end = NS_HFIXEDSZ + (size_t)size + NS_QFIXEDSZ;
    if (size <= 0 || end > length)
        return 0;
    if (!is_host_name(name))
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
    if (!at || !*name || !(word_at(message + FLAGS_OFFSET) & IS_RESPONSE))
        return (struct dns_answer){0};

    struct dns_answer answer = {.name = text_duplicate(arena, name)};
    for (unsigned left = word_at(message + ANSWER_COUNT_OFFSET); left > 0; left--) {
        int name_size = dn_skipname(message + at, message + length);
        size_t data = at + (size_t)name_size + NS_RRFIXEDSZ;
        if (name_size < 0 || data > length)
            break;
        unsigned type = word_at(message + data - NS_RRFIXEDSZ), size = word_at(message + data - 2);
        at = data + size;
        if (at > length)
            break;
        if ((type == ns_t_a && size == NS_INADDRSZ) || (type == ns_t_aaaa && size == NS_IN6ADDRSZ))
            VECTOR_PUSH(arena, &answer.addresses,
                        inet_ntop(type == ns_t_a ? AF_INET : AF_INET6, message + data,
                                  arena_alloc(arena, INET6_ADDRSTRLEN, 1), INET6_ADDRSTRLEN));
    }
    return answer;
}
