/* The certificate authority that the job trusts, and the certificates that it gives for hosts. */
#pragma once

#include <openssl/x509.h>

#include "network/settings.h"

struct ca {
    STACK_OF(X509) * chain; /* its own certificate first */
    EVP_PKEY *key;
    EVP_PKEY *host_key; /* one for all hosts, made with the first certificate */
    const char *pem;    /* of the chain */
};

/* Reads the profile's, or makes one whose key never leaves memory. Writes it where that is asked.
 */
MUST_USE int ca_open(struct arena *arena, const struct settings *settings, struct ca *ca,
                     struct error *err);

/* `host` is a name or an address. The caller owns the result, which is NULL on failure. */
X509 *ca_issue(struct ca *ca, const char *host);
