/* A name server's answer, as `learn` sees it in a traced program's memory. */
#include "fuzz.h"
#include "learn/dns.h"

void fuzz(char *input, size_t length)
{
    const uint8_t *packet = memcpy(arena_alloc(arena, length, 1), input, length);
    struct dns_answer answer = dns_read_answer(arena, packet, length);
    REQUIRE(answer.name || !answer.addresses.count);
    /* It becomes a rule of a profile. */
    REQUIRE(!answer.name ||
            !answer.name[strspn(answer.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
}
