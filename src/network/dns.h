/* Reads and writes DNS messages: RFC 1035, and RFC 3596 for IPv6. Any bytes may be given. */
#pragma once

#include <arpa/nameser.h>

#include "base/subnet.h"

/*
 * Returns the offset at which the message's question ends, or 0 unless it has exactly one.
 * `name` is in lower case, and empty unless it is a plain host name, which a rule can hold.
 */
size_t dns_read_question(const uint8_t *message, size_t length, char name[NS_MAXDNAME]);

struct dns_answer {
    const char *name; /* that was asked for, whatever aliases lie between */
    subnet_list addresses;
};

/* Both members are empty unless the message is an answer about a plain host name. */
struct dns_answer dns_read_answer(struct arena *arena, const uint8_t *message, size_t length);

/* The start of a message, up to the end of its one question. */
struct dns_query {
    uint8_t bytes[NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ];
    size_t length;
    unsigned type;
    bool has_edns;
};

/* False unless it is a standard query of the Internet's class. `name` is as above. */
MUST_USE bool dns_read_query(const uint8_t *message, size_t length, struct dns_query *query,
                             char name[NS_MAXDNAME]);
/* `name` is a plain host name. */
struct dns_query dns_make_query(const char *name, unsigned type, uint16_t id);

struct buffer dns_write_answer(struct arena *arena, const struct dns_query *query, unsigned code,
                               const subnet_list *addresses);
/* Makes an answer to the same question one to this very query, in at most `room` bytes. */
void dns_fit_answer(const struct dns_query *query, struct buffer *answer, size_t room);

/* Of a message that has a whole header: its ns_rcode, and whether it was cut short. */
unsigned dns_code(const uint8_t *message);
bool dns_is_truncated(const uint8_t *message);
