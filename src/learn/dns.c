#include "learn/dns.h"

#include <arpa/inet.h>
#include <ctype.h>

enum {
    HEADER_SIZE = 12,
    QUESTION_TAIL = 4, /* type and class */
    RECORD_HEAD = 10,  /* those, the time to live and the size of the data */
    LONGEST_LABEL = 63,
    IS_RESPONSE = 0x8000,
    TYPE_A = 1,
    TYPE_AAAA = 28,
};

static unsigned word_at(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

/* A name ends in an empty label, or in a pointer to the rest of it. */
static size_t skip_name(const uint8_t *packet, size_t length, size_t at)
{
    while (at < length && packet[at] && packet[at] <= LONGEST_LABEL)
        at += 1U + packet[at];
    return at + (at < length && packet[at] ? 2 : 1);
}

/* The first name has nothing before it to point to. Its labels must not pass for rule syntax. */
static const char *read_question(struct arena *arena, const uint8_t *labels, size_t length)
{
    char *name = arena_alloc(arena, length, 1);
    for (size_t at = 1, next_label = 1U + labels[0]; at + 1 < length; at++) {
        bool is_dot = at == next_label;
        if (!is_dot && !isalnum(labels[at]) && labels[at] != '-' && labels[at] != '_')
            return NULL;
        name[at - 1] = (char)(is_dot ? '.' : tolower(labels[at]));
        next_label += is_dot ? 1U + labels[at] : 0;
    }
    return *name && !labels[length - 1] ? name : NULL;
}

static void take_address(struct arena *arena, struct dns_answer *answer, int family,
                         const uint8_t *bytes)
{
    char *text = arena_alloc(arena, INET6_ADDRSTRLEN, 1);
    VECTOR_PUSH(arena, &answer->addresses, inet_ntop(family, bytes, text, INET6_ADDRSTRLEN));
}

struct dns_answer dns_read_answer(struct arena *arena, const uint8_t *packet, size_t length)
{
    struct dns_answer answer = {0};
    size_t at = skip_name(packet, length, HEADER_SIZE);
    if (at > length || !(word_at(packet + 2) & IS_RESPONSE) || word_at(packet + 4) != 1)
        return answer;
    answer.name = read_question(arena, packet + HEADER_SIZE, at - HEADER_SIZE);
    at += QUESTION_TAIL;

    for (unsigned left = answer.name ? word_at(packet + 6) : 0; left > 0; left--) {
        size_t data = skip_name(packet, length, at) + RECORD_HEAD;
        if (data > length)
            break;
        unsigned type = word_at(packet + data - RECORD_HEAD), size = word_at(packet + data - 2);
        at = data + size;
        if (at <= length && type == TYPE_A && size == sizeof(struct in_addr))
            take_address(arena, &answer, AF_INET, packet + data);
        if (at <= length && type == TYPE_AAAA && size == sizeof(struct in6_addr))
            take_address(arena, &answer, AF_INET6, packet + data);
    }
    return answer;
}
