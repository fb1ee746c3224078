#include "http/ca.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/file.h"

enum {
    FILE_LIMIT = 1024 * 1024,
};

struct extension {
    int id;
    const char *value;
};

/* Python's VERIFY_X509_STRICT asks for each of these, and of those in ca_issue. */
static const struct extension ca_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool added = true;
    for (const struct extension *each = extensions; each->id && added; each++) {
        X509_EXTENSION *made = X509V3_EXT_conf_nid(NULL, &context, each->id, each->value);
        added = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return added;
}

/* Without an `issuer` it signs itself. */
static X509 *certify(EVP_PKEY *key, const char *title, const struct extension *extensions,
                     X509 *issuer, EVP_PKEY *issuers_key)
{
    X509 *made = X509_new();
    uint64_t serial = 0;
    issuer = issuer ?: made;
    bool takes_digest =
        !EVP_PKEY_is_a(issuers_key, "ED25519") && !EVP_PKEY_is_a(issuers_key, "ED448");
    if (made && key && X509_set_version(made, X509_VERSION_3) &&
        RAND_bytes((uint8_t *)&serial, sizeof(serial)) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
        /* The job may have any clock, and the key ends with the run. */
        ASN1_TIME_set_string_X509(X509_getm_notBefore(made), "19700101000000Z") &&
        ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "22621231000000Z") &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
                                   (const uint8_t *)title, -1, -1, 0) &&
        X509_set_issuer_name(made, X509_get_subject_name(issuer)) && X509_set_pubkey(made, key) &&
        add_extensions(made, issuer, extensions) &&
        X509_sign(made, issuers_key, takes_digest ? EVP_sha256() : NULL))
        return made;
    X509_free(made);
    return NULL;
}

X509 *ca_issue(struct ca *ca, const char *host)
{
    AUTO_ARENA struct arena arena = {0};
    struct subnet address;
    const struct extension extensions[] = {
        {NID_subject_alt_name,
         text_format(&arena, "%s:%s", subnet_parse(host, &address) ? "IP" : "DNS", host)},
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {0},
    };
    ca->host_key = ca->host_key ?: EVP_EC_gen("P-256");
    return certify(ca->host_key, PACKAGE_NAME, extensions, sk_X509_value(ca->chain, 0), ca->key);
}

static int make_ca(struct ca *ca, struct error *err)
{
    ca->key = EVP_EC_gen("P-256");
    X509 *own = ca->key
                    ? certify(ca->key, PACKAGE_NAME " CA for one run", ca_extensions, NULL, ca->key)
                    : NULL;
    if (!own || !sk_X509_push(ca->chain, own))
        return error_set(err, "make a CA: %s",
                         ERR_reason_error_string(ERR_get_error()) ?: "failed");
    return 0;
}

static int read_ca(struct arena *arena, const struct http_layer *files, struct ca *ca,
                   struct error *err)
{
    struct buffer chain, key;
    if (file_read(arena, AT_FDCWD, files->ca, FILE_LIMIT, &chain, err) < 0)
        return error_context(err, "config.http_ca");
    if (file_read(arena, AT_FDCWD, files->key, FILE_LIMIT, &key, err) < 0)
        return error_context(err, "config.http_key");
    BIO *text = BIO_new_mem_buf(chain.data, (int)chain.length);
    for (X509 *next; (next = PEM_read_bio_X509(text, NULL, NULL, ""));)
        sk_X509_push(ca->chain, next);
    BIO_free(text);
    text = BIO_new_mem_buf(key.data, (int)key.length);
    ca->key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    BIO_free(text);

    X509 *own = sk_X509_value(ca->chain, 0);
    if (!own || !X509_check_ca(own))
        return error_set(err, "config.http_ca: %s does not start with a CA's certificate in PEM",
                         files->ca);
    if (!ca->key || !X509_check_private_key(own, ca->key))
        return error_set(err,
                         "config.http_key: %s is not the key of %s, in PEM and with no password",
                         files->key, files->ca);
    if (X509_cmp_current_time(X509_get0_notAfter(own)) < 0)
        return error_set(err, "config.http_ca: %s has expired; renew it", files->ca);
    return 0;
}

static const char *chain_as_pem(struct arena *arena, const struct ca *ca)
{
    BIO *text = BIO_new(BIO_s_mem());
    for (int i = 0; i < sk_X509_num(ca->chain); i++)
        PEM_write_bio_X509(text, sk_X509_value(ca->chain, i));
    char *bytes = NULL;
    long length = BIO_get_mem_data(text, &bytes);
    const char *pem = text_copy(arena, bytes, (size_t)length);
    BIO_free(text);
    return pem;
}

/* A link may have been planted on the way, so nothing is replaced but what an earlier run left. */
static int write_out(struct arena *arena, const char *pem, const char *path, struct error *err)
{
    static const char start[] = "-----BEGIN CERTIFICATE-----";
    struct buffer old = {0};
    if (file_read_regular(arena, AT_FDCWD, path, FILE_LIMIT, &old, err) < 0 && err->code != ENOENT)
        return -1;
    const char *rest = old.length ? text_after(old.data, start) : "";
    if (!rest || (strstr(rest, "-----BEGIN") && !text_equal(old.data, pem)))
        return error_set(err, "%s holds more than a certificate; remove it, or name another", path);
    return file_replace(AT_FDCWD, path, 0644, pem, strlen(pem), err);
}

int ca_open(struct arena *arena, const struct settings *settings, struct ca *ca, struct error *err)
{
    const struct http_layer *files = NULL;
    VECTOR_FOREACH (layer, &settings->layers)
        files = files ?: layer->http.ca ? &layer->http : NULL;
    *ca = (struct ca){.chain = sk_X509_new_null()};
    if ((files ? read_ca(arena, files, ca, err) : make_ca(ca, err)) < 0)
        return -1;
    ERR_clear_error();
    ca->pem = chain_as_pem(arena, ca);
    VECTOR_FOREACH (layer, &settings->layers)
        if (layer->http.ca_out && write_out(arena, ca->pem, layer->http.ca_out, err) < 0)
            return error_context(err, "config.http_ca_out");
    return 0;
}
