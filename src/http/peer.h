/* Moves a peer's bytes between its socket and its queues, through its TLS if it has any. */
#pragma once

#include <openssl/ssl.h>

#include "http/connection.h"

/* From now on it speaks TLS, whose handshake is the caller's to drive. */
void peer_start_tls(struct peer *peer, SSL_CTX *context);

/* These two return whether anything moved. */
bool peer_read(struct peer *peer);
/* Once a peer that is `closing` has been sent all, it is told so; by TLS only if `is_whole`. */
bool peer_write(struct peer *peer, bool is_whole);

static inline bool peer_has_unsent(const struct peer *peer)
{
    return queue_length(&peer->out) || queue_length(&peer->encrypted);
}

void peer_close(struct peer *peer);
