#include "http/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/map.h"
#include "http/peer.h"
#include "http/request.h"
#include "translate/translate.h"

enum {
    HOST_LIMIT = 1024,
};

/* In ALPN's form. */
#define HTTP1 "\x08http/1.1"
#define HTTP2 "\x02h2"

/* What later connections to the same host and port use again. */
struct host_memory {
    X509 *certificate;
    SSL_SESSION *session;
};

static struct {
    struct ca *ca;
    const char *roots_file, *roots_folders;
    SSL_CTX *to_job, *to_server;
    struct arena arena;
    struct map hosts;
} tls;

string_list tls_prepare(struct arena *arena, struct ca *ca)
{
    tls.ca = ca;
    tls.roots_file = text_duplicate(arena, getenv(X509_get_default_cert_file_env())
                                               ?: X509_get_default_cert_file());
    tls.roots_folders = text_duplicate(arena, getenv(X509_get_default_cert_dir_env())
                                                  ?: X509_get_default_cert_dir());
    string_list named = text_split(arena, tls.roots_folders, ':'), files = {0};
    VECTOR_PUSH(arena, &named, tls.roots_file);
    /* The links in those folders lead here. */
    VECTOR_PUSH(arena, &named, "/usr/share/ca-certificates");
    VECTOR_PUSH(arena, &named, "/usr/local/share/ca-certificates");
    char real[PATH_MAX];
    VECTOR_FOREACH (path, &named)
        if (realpath(*path, real))
            VECTOR_PUSH(arena, &files, text_duplicate(arena, real));
    if (realpath(tls.roots_file, real))
        tls.roots_file = text_duplicate(arena, real);
    return files;
}

static bool offers(const uint8_t *list, size_t length, const char *protocol)
{
    for (size_t at = 0; at < length; at += list[at] + 1U)
        if (length - at >= strlen(protocol) && memcmp(list + at, protocol, strlen(protocol)) == 0)
            return true;
    return false;
}

static bool speaks_http2(const SSL *ssl)
{
    const uint8_t *protocol = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &length);
    return length == strlen(HTTP2) - 1 && memcmp(protocol, &HTTP2[1], length) == 0;
}

static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    struct host_memory *memory = SSL_get_app_data(ssl);
    if (!memory)
        return 0;
    SSL_SESSION_free(memory->session);
    memory->session = session;
    return 1;
}

static struct host_memory *memory_of(const char *host, unsigned port)
{
    AUTO_ARENA struct arena scratch = {0};
    const char *key = text_format(&scratch, "%s %u", host, port);
    return tls.hosts.count < HOST_LIMIT
               ? map_ensure(&tls.arena, &tls.hosts, key, sizeof(struct host_memory))
               : map_get(&tls.hosts, key);
}

static bool give_certificate(SSL *job, const char *host, struct host_memory *memory)
{
    X509 *certificate =
        memory && memory->certificate ? memory->certificate : ca_issue(tls.ca, host);
    bool given = certificate &&
                 SSL_use_cert_and_key(job, certificate, tls.ca->host_key, tls.ca->chain, 1) == 1;
    if (memory)
        memory->certificate = certificate;
    else
        X509_free(certificate);
    return given;
}

static bool greet_server(struct http_connection *connection, const char *host, bool is_name,
                         struct host_memory *memory)
{
    const uint8_t *list = NULL;
    size_t length = 0;
    char ours[sizeof(HTTP2 HTTP1)] = "";
    if (SSL_client_hello_get0_ext(connection->job.tls,
                                  TLSEXT_TYPE_application_layer_protocol_negotiation, &list,
                                  &length) &&
        length > 2)
        snprintf(ours, sizeof(ours), "%s%s", offers(list + 2, length - 2, HTTP2) ? HTTP2 : "",
                 offers(list + 2, length - 2, HTTP1) ? HTTP1 : "");

    peer_start_tls(&connection->server, tls.to_server);
    SSL *ssl = connection->server.tls;
    SSL_set_connect_state(ssl);
    SSL_set_app_data(ssl, memory);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_alpn_protos(ssl, (uint8_t *)ours, (unsigned)strlen(ours)) == 0 &&
           SSL_set_session(ssl, memory ? memory->session : NULL) &&
           (is_name ? SSL_set_tlsext_host_name(ssl, host) && SSL_set1_host(ssl, host)
                    : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host));
}

/* The job's handshake waits here until the server's is over. */
static int on_client_hello(SSL *job, int *alert, void *context)
{
    (void)context;
    struct http_connection *connection = SSL_get_app_data(job);
    if (connection->server.tls)
        return connection->server_is_verified || *connection->failure ? SSL_CLIENT_HELLO_SUCCESS
                                                                      : SSL_CLIENT_HELLO_RETRY;
    AUTO_ARENA struct arena arena = {0};
    const struct handover *is = &connection->is;
    bool is_name = *is->name || is->asks_for_localhost;
    const char *host = *is->name ? is->name
                       : is_name ? "localhost"
                                 : subnet_address(&arena, &is->address);
    struct host_memory *memory = memory_of(host, is->port);
    *alert = SSL_AD_INTERNAL_ERROR;
    return give_certificate(job, host, memory) && greet_server(connection, host, is_name, memory)
               ? SSL_CLIENT_HELLO_RETRY
               : SSL_CLIENT_HELLO_ERROR;
}

static int choose_protocol(SSL *job, const uint8_t **chosen, uint8_t *size, const uint8_t *list,
                           unsigned length, void *context)
{
    (void)context;
    const struct http_connection *connection = SSL_get_app_data(job);
    bool is_second =
        *connection->failure ? !offers(list, length, HTTP1) : speaks_http2(connection->server.tls);
    const char *protocol = is_second ? HTTP2 : HTTP1;
    *chosen = (const uint8_t *)protocol + 1;
    *size = (uint8_t)*protocol;
    return offers(list, length, protocol) ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* Where no root can be read, no server is verified. */
static void make_contexts(void)
{
    tls.to_job = SSL_CTX_new(TLS_server_method());
    tls.to_server = SSL_CTX_new(TLS_client_method());
    if (!tls.to_job || !tls.to_server)
        abort();
    SSL_CTX_set_client_hello_cb(tls.to_job, on_client_hello, NULL);
    SSL_CTX_set_alpn_select_cb(tls.to_job, choose_protocol, NULL);
    SSL_CTX_set_session_cache_mode(tls.to_job, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls.to_job, 1);
    /* These bytes never leave the machine, so the fastest cipher will do. */
    SSL_CTX_set_ciphersuites(tls.to_job, "TLS_AES_128_GCM_SHA256:" TLS_DEFAULT_CIPHERSUITES);
    SSL_CTX_set_options(tls.to_job, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA |
                                        SSL_OP_NO_RENEGOTIATION);

    SSL_CTX_set_verify(tls.to_server, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(tls.to_server, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(tls.to_server,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(tls.to_server, keep_session);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls.to_server), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_load_verify_file(tls.to_server, tls.roots_file);
    SSL_CTX_load_verify_dir(tls.to_server, tls.roots_folders);
    ERR_clear_error();
}

/* Returns 1 once it is over, 0 while it goes on, and -1 with a reason in OpenSSL's queue. */
static int go_on(SSL *ssl)
{
    int result = SSL_do_handshake(ssl), problem = SSL_get_error(ssl, result);
    if (problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_CLIENT_HELLO_CB)
        return 0;
    return result == 1 ? 1 : -1;
}

static const char *take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ?: "the connection was closed";
}

static void go_on_with_server(struct http_connection *connection)
{
    int result = go_on(connection->server.tls);
    connection->server_is_verified = result > 0;
    if (result >= 0)
        return;
    long verdict = SSL_get_verify_result(connection->server.tls);
    const char *reason = take_reason();
    snprintf(connection->failure, sizeof(connection->failure), "%s: %s",
             verdict == X509_V_OK ? "TLS with the server failed"
                                  : "the host does not trust the server's certificate",
             verdict == X509_V_OK ? reason : X509_verify_cert_error_string(verdict));
    connection->server.ended = true;
}

static void note_jobs_failure(struct http_connection *connection)
{
    AUTO_ARENA struct arena arena = {0};
    request_refuse(&arena, connection, 0,
                   text_format(&arena,
                               "the job's TLS failed (%s); a program with roots of its own needs "
                               "the CA, " TRUST_FOLDER "/" TRUST_CA
                               ", or its file of roots in config.http_inject_ca",
                               take_reason()));
    connection->is_done = connection->is_cut_short = connection->job.ended = true;
}

void tls_shake_hands(struct http_connection *connection)
{
    if (!tls.to_job)
        make_contexts();
    if (!connection->job.tls) {
        peer_start_tls(&connection->job, tls.to_job);
        SSL_set_accept_state(connection->job.tls);
        SSL_set_app_data(connection->job.tls, connection);
    }
    int result = go_on(connection->job.tls);
    if (!result && connection->server.tls && !connection->server_is_verified &&
        !*connection->failure) {
        go_on_with_server(connection);
        result = go_on(connection->job.tls);
    }
    if (result < 0)
        note_jobs_failure(connection);
    else if (result > 0)
        connection->version = speaks_http2(connection->job.tls) ? &http2 : &http1;
    else if (connection->job.hung_up && !connection->server_is_verified)
        connection->is_done = connection->is_cut_short = connection->job.ended = true;
}
