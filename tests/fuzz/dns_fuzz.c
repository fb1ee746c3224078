/* A DNS message: a query to a job's resolver, or an answer that `learn` sees. */
#include "fuzz.h"
#include "network/dns.h"

void fuzz(char *input, size_t length)
{
    const uint8_t *packet = memcpy(arena_alloc(arena, length, 1), input, length);
    char name[NS_MAXDNAME];
    REQUIRE(dns_read_question(packet, length, name) <= length);
    struct dns_answer answer = dns_read_answer(arena, packet, length);
    REQUIRE(answer.name || !answer.addresses.count);
    /* It becomes a rule of a profile. */
    REQUIRE(!answer.name ||
            !answer.name[strspn(answer.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
}
