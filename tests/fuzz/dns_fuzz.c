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

    struct dns_query query;
    if (!dns_read_query(packet, length, &query, name))
        return;
    struct buffer reply = dns_write_answer(arena, &query, ns_r_noerror, &answer.addresses);
    dns_fit_answer(&query, &reply, NS_PACKETSZ);
    REQUIRE(reply.length <= NS_PACKETSZ);
    char again[NS_MAXDNAME];
    query = dns_make_query(*name ? name : "a", query.type, 1);
    REQUIRE(dns_read_question(query.bytes, query.length, again) == query.length);
    REQUIRE(!*name || text_equal(name, again));
}
