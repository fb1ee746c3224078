/* Reads DNS messages: RFC 1035, and RFC 3596 for IPv6. Any bytes may be given. */
#pragma once

#include <arpa/nameser.h>

#include "base/text.h"

/*
 * Returns the offset at which the message's question ends, or 0 unless it has exactly one.
 * `name` is in lower case, and empty unless it is a plain host name, which a rule can hold.
 */
size_t dns_read_question(const uint8_t *message, size_t length, char name[NS_MAXDNAME]);

struct dns_answer {
    const char *name;      /* that was asked for, whatever aliases lie between */
    string_list addresses; /* as inet_ntop writes them */
};

/* Both members are empty unless the message is an answer about a plain host name. */
struct dns_answer dns_read_answer(struct arena *arena, const uint8_t *message, size_t length);
