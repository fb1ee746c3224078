/* Ends the job's TLS, and begins our own with the server, whose choice of HTTP the job then gets.
 */
#pragma once

#include "http/ca.h"
#include "http/connection.h"

/* Returns the files by which servers are verified, which are read only once one is. */
string_list tls_prepare(struct arena *arena, struct ca *ca);

/* Goes on with both handshakes. At their end the connection has its `version`, or is done. */
void tls_shake_hands(struct http_connection *connection);
