/* The addresses in a name server's answer: RFC 1035, and RFC 3596 for IPv6. */
#pragma once

#include "base/text.h"

struct dns_answer {
    const char *name;      /* that was asked for, whatever aliases lie between */
    string_list addresses; /* as inet_ntop writes them */
};

/* Takes any bytes. What is no answer about a plain host name has no addresses. */
struct dns_answer dns_read_answer(struct arena *arena, const uint8_t *packet, size_t length);
