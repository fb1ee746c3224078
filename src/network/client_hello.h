/* Finds the server name at the start of a TLS connection: RFC 8446, and RFC 6066 for the name. */
#pragma once

#include "profile/network_rule.h"

enum {
    TLS_HEADER_SIZE = 5,
    TLS_HANDSHAKE = 22,
    SERVER_HELLO_START = 43, /* the bytes that say whether it asks for another ClientHello */
};

/*
 * Returns how many of the bytes are the records of one ClientHello, and fills in `name`. Returns 0
 * if more are needed, and -1 if it is malformed or has not exactly one name. Any bytes may be
 * given.
 */
ssize_t client_hello_read(const uint8_t *bytes, size_t length, char name[HOST_NAME_SIZE]);

bool server_hello_is_retry(const uint8_t start[SERVER_HELLO_START]);
