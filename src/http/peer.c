#include "http/peer.h"

#include <openssl/err.h>
#include <sys/socket.h>

enum {
    READ_SIZE = 128 * 1024,
    RECORD_SIZE = 16 * 1024,
    RECORD_OVERHEAD = 64,
};

/* Returns as recv does. After a short read the socket is empty, and the next event says when not.
 */
static ssize_t receive(struct peer *peer, char *room, size_t size)
{
    errno = EAGAIN;
    ssize_t length = peer->readable ? recv(peer->fd, room, size, 0) : -1;
    peer->readable &= length == (ssize_t)size || (length >= 0 && peer->hung_up);
    peer->received += length > 0 ? (uint64_t)length : 0;
    return length;
}

static int read_for_tls(BIO *bio, char *room, int size)
{
    ssize_t length = receive(BIO_get_data(bio), room, (size_t)size);
    BIO_clear_retry_flags(bio);
    if (length < 0 && errno == EAGAIN)
        BIO_set_retry_read(bio);
    return (int)length;
}

/* It takes all, so OpenSSL never has to repeat a write, and many records go in one call. */
static int write_for_tls(BIO *bio, const char *bytes, int size)
{
    queue_add(&((struct peer *)BIO_get_data(bio))->encrypted, bytes, (size_t)size);
    return size;
}

static long control_for_tls(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

void peer_start_tls(struct peer *peer, SSL_CTX *context)
{
    static BIO_METHOD *method;
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "peer"))) {
        BIO_meth_set_read(method, read_for_tls);
        BIO_meth_set_write(method, write_for_tls);
        BIO_meth_set_ctrl(method, control_for_tls);
    }
    BIO *bio = method ? BIO_new(method) : NULL;
    if (!bio || !(peer->tls = SSL_new(context)))
        out_of_memory();
    BIO_set_data(bio, peer);
    SSL_set_bio(peer->tls, bio, bio);
    SSL_set_read_ahead(peer->tls, 1);
    SSL_set_default_read_buffer_len(peer->tls, READ_SIZE);
    SSL_set_mode(peer->tls, SSL_MODE_RELEASE_BUFFERS);
}

/* Returns as recv does. */
static ssize_t decrypt(struct peer *peer, char *room, size_t size)
{
    size_t length = 0;
    if (SSL_read_ex(peer->tls, room, size, &length))
        return (ssize_t)length;
    int problem = SSL_get_error(peer->tls, 0);
    if (problem != SSL_ERROR_WANT_READ)
        ERR_clear_error();
    errno = problem == SSL_ERROR_WANT_READ ? EAGAIN : EPROTO;
    return problem == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

static bool may_have_more(const struct peer *peer)
{
    return !peer->ended && (peer->readable || (peer->tls && SSL_has_pending(peer->tls)));
}

bool peer_read(struct peer *peer)
{
    if (!may_have_more(peer) || queue_length(&peer->in) >= READ_SIZE)
        return false;
    char *room = queue_reserve(&peer->in, READ_SIZE);
    size_t taken = 0;
    ssize_t length = 1;
    while (length > 0 && taken < READ_SIZE && may_have_more(peer)) {
        length = (peer->tls ? decrypt : receive)(peer, room + taken, READ_SIZE - taken);
        taken += length > 0 ? (size_t)length : 0;
        peer->broke = length < 0 && errno != EAGAIN;
        peer->ended = !length || peer->broke;
    }
    queue_grow(&peer->in, taken);
    return taken || peer->ended;
}

static void encrypt_out(struct peer *peer, bool is_whole)
{
    size_t length = queue_length(&peer->out), written = 0;
    if (length) {
        queue_reserve(&peer->encrypted, length + (length / RECORD_SIZE + 1) * RECORD_OVERHEAD);
        if (!SSL_write_ex(peer->tls, queue_front(&peer->out), length, &written))
            ERR_clear_error();
        queue_grow(&peer->encrypted, 0);
        queue_clear(&peer->out);
    }
    if (peer->closing && is_whole && !(SSL_get_shutdown(peer->tls) & SSL_SENT_SHUTDOWN) &&
        SSL_shutdown(peer->tls) < 0)
        ERR_clear_error();
}

/* What a peer no longer takes is dropped: it may have answered before it read all. */
bool peer_write(struct peer *peer, bool is_whole)
{
    if (peer->tls)
        encrypt_out(peer, is_whole);
    struct queue *unsent = peer->tls ? &peer->encrypted : &peer->out;
    size_t length = queue_length(unsent);
    ssize_t sent = length ? send(peer->fd, queue_front(unsent), length, MSG_NOSIGNAL) : 0;
    if (sent < 0 && errno == EAGAIN)
        return false;
    peer->sent += sent > 0 ? (uint64_t)sent : 0;
    queue_drop(unsent, sent < 0 ? length : (size_t)sent);
    if (peer->closing && !peer->is_shut && !queue_length(unsent)) {
        peer->is_shut = true;
        if (is_whole || peer->tls)
            shutdown(peer->fd, SHUT_WR);
    }
    return length;
}

void peer_close(struct peer *peer)
{
    SSL_free(peer->tls);
    queue_clear(&peer->in);
    queue_clear(&peer->out);
    queue_clear(&peer->encrypted);
    close_fd(&peer->fd);
}
