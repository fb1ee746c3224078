/* HTTP/1: one request at a time, whose head and chunks are written afresh. RFC 9112. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "http/request.h"

enum {
    REQUEST_HEAD_LIMIT = 32 * 1024,
    ANSWER_HEAD_LIMIT = 64 * 1024,
    STATUS_SWITCHING = 101,
    STATUS_OK = 200,
    STATUS_NO_CONTENT = 204,
    STATUS_NOT_MODIFIED = 304,
    STATUS_BAD_REQUEST = 400,
    STATUS_HEAD_TOO_LARGE = 431,
    STATUS_BAD_GATEWAY = 502,
};

struct body {
    enum {
        BODY_DONE,
        BODY_COUNTED,
        BODY_UNTIL_CLOSED,
        BODY_AT_CHUNK,
        BODY_IN_CHUNK,
        BODY_AT_CHUNK_END,
    } state;
    uint64_t left;
    const struct secrets *masked;
    struct masker masker;
};

struct exchange {
    struct body request, answer;
    bool awaits_answer, is_head, asks_for_websocket;
    bool has_had_answer;
};

static void start_body(struct body *body, const struct http_head *head)
{
    body->left = head->content_length;
    body->state = head->chunked ? BODY_AT_CHUNK : body->left ? BODY_COUNTED : BODY_DONE;
}

static void send_piece(const struct body *body, struct queue *piece, struct queue *out)
{
    bool is_chunk = body->state >= BODY_AT_CHUNK && queue_length(piece);
    char line[sizeof("ffffffffffffffff\r\n")];
    if (is_chunk)
        queue_add(out, line, (size_t)snprintf(line, sizeof(line), "%zx\r\n", queue_length(piece)));
    queue_move(out, piece, queue_length(piece));
    if (is_chunk)
        queue_add_text(out, "\r\n");
}

static void release_body(struct body *body, struct queue *out)
{
    struct queue piece = {0};
    masker_release(&body->masker, &piece);
    send_piece(body, &piece, out);
}

static void end_body(struct body *body, struct queue *out)
{
    release_body(body, out);
    masker_clear(&body->masker);
    body->state = BODY_DONE;
}

static void pass_data(struct body *body, struct queue *in, struct queue *out)
{
    bool is_counted = body->state != BODY_UNTIL_CLOSED;
    size_t length = is_counted ? MIN(body->left, queue_length(in)) : queue_length(in);
    struct queue piece = {0};
    if (body->masked) {
        masker_add(&body->masker, body->masked, queue_front(in), length, &piece);
        queue_drop(in, length);
    } else {
        queue_move(&piece, in, length);
    }
    send_piece(body, &piece, out);
    if (!is_counted || (body->left -= length))
        return;
    if (body->state == BODY_IN_CHUNK)
        body->state = BODY_AT_CHUNK_END;
    else
        end_body(body, out);
}

/* Returns as the readers of network/http_head.h do. */
static ssize_t pass_chunk_line(struct body *body, struct queue *in, struct queue *out)
{
    char *bytes = queue_front(in);
    if (body->state == BODY_AT_CHUNK_END) {
        if (queue_length(in) < 2)
            return 0;
        body->state = BODY_AT_CHUNK;
        return memcmp(bytes, "\r\n", 2) == 0 ? 2 : -1;
    }
    size_t shown = MIN(queue_length(in), REQUEST_HEAD_LIMIT);
    ssize_t size = http_read_chunk_start(bytes, shown, &body->left);
    if (size <= 0)
        return shown == REQUEST_HEAD_LIMIT ? -1 : size;
    if (body->left) {
        body->state = BODY_IN_CHUNK;
        return size;
    }
    end_body(body, out);
    if (body->masked)
        mask_secrets(body->masked, bytes, (size_t)size);
    const char *trailer = memchr(bytes, '\r', (size_t)size);
    queue_add_text(out, "0");
    queue_add(out, trailer, (size_t)(bytes + size - trailer));
    return size;
}

/* Returns false if its framing is broken, or it ended too soon. */
static bool pass_body(struct body *body, struct peer *from, struct peer *to)
{
    while (body->state != BODY_DONE && queue_length(&from->in)) {
        if (peer_is_full(to))
            return true;
        if (body->state != BODY_AT_CHUNK && body->state != BODY_AT_CHUNK_END) {
            pass_data(body, &from->in, &to->out);
            continue;
        }
        ssize_t size = pass_chunk_line(body, &from->in, &to->out);
        if (size <= 0)
            return !size && !from->ended;
        queue_drop(&from->in, (size_t)size);
    }
    if (body->state != BODY_UNTIL_CLOSED || !from->ended)
        return body->state == BODY_DONE || !from->ended;
    release_body(body, &to->out);
    to->closing = true;
    return !from->broke;
}

static void answer_and_close(struct http_connection *connection, struct refusal refusal)
{
    const struct exchange *exchange = connection->state;
    AUTO_ARENA struct arena arena = {0};
    queue_add_text(&connection->job.out,
                   text_format(&arena,
                               "HTTP/1.1 %u Refused by " PACKAGE_NAME "\r\n"
                               "Content-Type: text/plain\r\nContent-Length: %zu\r\n"
                               "Connection: close\r\n\r\n%s",
                               refusal.status, strlen(refusal.text),
                               exchange->is_head ? "" : refusal.text));
    connection->is_done = true;
}

static void refuse(struct http_connection *connection, unsigned status, const char *cause)
{
    AUTO_ARENA struct arena arena = {0};
    answer_and_close(connection, request_refuse(&arena, connection, status, cause));
}

static const char *copy(struct arena *arena, struct span span)
{
    return text_copy(arena, span.at, span.length);
}

static struct http_request read_request(struct arena *arena, const char *bytes, size_t length,
                                        const struct http_head *head)
{
    struct http_request request = {copy(arena, head->method), .target = copy(arena, head->path)};
    struct span rest = {bytes + head->fields, length - head->fields}, name, value;
    while (http_next_field(&rest, &name, &value)) {
        const struct field field = {copy(arena, name), copy(arena, value), false};
        if (strcasecmp(field.name, "host") == 0)
            request.authority = field.value;
        else
            VECTOR_PUSH(arena, &request.fields, field);
    }
    return request;
}

/* No upgrade but WebSocket's is passed on, since after one to HTTP/2 no rule would hold. */
static void write_framing(struct arena *arena, struct exchange *exchange,
                          const struct http_head *head, field_list *fields)
{
    const char *options = fields_get(fields, "connection") ?: "";
    exchange->asks_for_websocket =
        strcasecmp(fields_get(fields, "upgrade") ?: "", "websocket") == 0;
    static const char *const names[] = {"connection", "upgrade", "content-length",
                                        "transfer-encoding"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        fields_remove(fields, names[i]);
    const char *option = exchange->asks_for_websocket        ? "Upgrade"
                         : strcasestr(options, "close")      ? "close"
                         : strcasestr(options, "keep-alive") ? "keep-alive"
                                                             : NULL;
    if (option)
        fields_add(arena, fields, "Connection", option);
    if (exchange->asks_for_websocket)
        fields_add(arena, fields, "Upgrade", "websocket");
    if (head->chunked)
        fields_add(arena, fields, "Transfer-Encoding", "chunked");
    else if (head->has_framing)
        fields_add(arena, fields, "Content-Length",
                   text_format(arena, "%ju", (uintmax_t)head->content_length));
}

static void write_request(struct http_connection *connection, const struct http_request *request,
                          bool is_old)
{
    struct queue *out = &connection->server.out;
    bool to_proxy = connection->is.is_proxys;
    const char *const start[] = {request->method,
                                 to_proxy ? " http://" : " ",
                                 to_proxy ? request->authority : "",
                                 request->target,
                                 is_old ? " HTTP/1.0\r\nHost: " : " HTTP/1.1\r\nHost: ",
                                 request->authority,
                                 "\r\n",
                                 to_proxy ? connection->shared->proxies.plain.login : ""};
    for (size_t i = 0; i < ARRAY_LENGTH(start); i++)
        queue_add_text(out, start[i]);
    VECTOR_FOREACH (field, &request->fields) {
        const char *const line[] = {field->name, ": ", field->value, "\r\n"};
        for (size_t i = 0; i < ARRAY_LENGTH(line); i++)
            queue_add_text(out, line[i]);
    }
    queue_add_text(out, "\r\n");
}

static void pass_request(struct http_connection *connection, const struct http_head *head,
                         size_t size)
{
    struct exchange *exchange = connection->state;
    AUTO_ARENA struct arena arena = {0};
    struct http_request request =
        read_request(&arena, queue_front(&connection->job.in), size, head);
    exchange->is_head = text_equal(request.method, "HEAD");
    struct refusal refusal = request_judge(&arena, connection, &request);
    if (refusal.status) {
        answer_and_close(connection, refusal);
        return;
    }
    write_framing(&arena, exchange, head, &request.fields);
    write_request(connection, &request, head->is_old);
    start_body(&exchange->request, head);
    exchange->awaits_answer = true;
    queue_drop(&connection->job.in, size);
}

/* These two return whether they took a head. */

static bool take_request(struct http_connection *connection)
{
    struct queue *in = &connection->job.in;
    /* Some clients end a body with an empty line. */
    while (queue_length(in) >= 2 && memcmp(queue_front(in), "\r\n", 2) == 0)
        queue_drop(in, 2);
    /* A server that has closed, or speaks unasked, is done with the connection. */
    if (!*connection->failure &&
        (connection->server.ended || queue_length(&connection->server.in))) {
        connection->is_done = true;
        return false;
    }
    struct http_head head;
    size_t shown = MIN(queue_length(in), REQUEST_HEAD_LIMIT);
    ssize_t size = http_read_head(queue_front(in), shown, &head);
    if (size > 0)
        pass_request(connection, &head, (size_t)size);
    else if (size < 0)
        refuse(connection, STATUS_BAD_REQUEST,
               "a request was not HTTP, or had framing that two servers could read differently");
    else if (shown == REQUEST_HEAD_LIMIT)
        refuse(connection, STATUS_HEAD_TOO_LARGE, "a request's head was over the limit of 32 KiB");
    else
        connection->is_done = connection->job.ended;
    return size > 0;
}

static void start_answer(struct exchange *exchange, const struct http_head *head)
{
    exchange->awaits_answer = false;
    exchange->has_had_answer = true;
    if (head->status == STATUS_SWITCHING)
        exchange->request.state = exchange->answer.state = BODY_UNTIL_CLOSED;
    else if (exchange->is_head || head->status == STATUS_NO_CONTENT ||
             head->status == STATUS_NOT_MODIFIED)
        exchange->answer.state = BODY_DONE;
    else if (head->has_framing)
        start_body(&exchange->answer, head);
    else
        exchange->answer.state = BODY_UNTIL_CLOSED;
}

static bool take_answer(struct http_connection *connection)
{
    struct exchange *exchange = connection->state;
    struct queue *in = &connection->server.in;
    struct http_head head;
    size_t shown = MIN(queue_length(in), ANSWER_HEAD_LIMIT);
    ssize_t size = http_read_answer_head(queue_front(in), shown, &head);
    if (!size && shown < ANSWER_HEAD_LIMIT && !connection->server.ended)
        return false;
    /* A client tries again where a used connection closes without a word. */
    if (!shown && exchange->has_had_answer) {
        connection->is_done = true;
        return false;
    }
    bool may_switch = exchange->asks_for_websocket && exchange->request.state == BODY_DONE;
    if (size <= 0 || (head.status == STATUS_SWITCHING && !may_switch)) {
        refuse(connection, STATUS_BAD_GATEWAY,
               shown ? "the server's answer had a malformed head, or one over 64 KiB"
                     : "the server closed the connection without an answer");
        return false;
    }
    if (connection->masked)
        mask_secrets(connection->masked, queue_front(in), (size_t)size);
    queue_move(&connection->job.out, in, (size_t)size);
    if (head.status >= STATUS_OK || head.status == STATUS_SWITCHING)
        start_answer(exchange, &head);
    return true;
}

/* Returns whether it is worth another look. */
static bool step(struct http_connection *connection)
{
    struct exchange *exchange = connection->state;
    struct peer *job = &connection->job, *server = &connection->server;
    if (!pass_body(&exchange->request, job, server)) {
        if (exchange->awaits_answer && !job->ended)
            refuse(connection, STATUS_BAD_REQUEST, "a request's body had a malformed chunk");
        connection->is_done = true;
        return false;
    }
    if (peer_is_full(job))
        return false;
    if (exchange->awaits_answer) {
        server->closing |= job->ended && !queue_length(&job->in);
        return take_answer(connection);
    }
    connection->is_cut_short = !pass_body(&exchange->answer, server, job);
    connection->holds_back = masker_holds(&exchange->answer.masker);
    connection->is_done = connection->is_cut_short || job->closing;
    if (exchange->answer.state != BODY_DONE)
        server->closing |= job->ended && !queue_length(&job->in);
    else if (exchange->request.state != BODY_DONE)
        connection->is_done = server->ended; /* It has answered without reading all. */
    return !connection->is_done && exchange->request.state == BODY_DONE &&
           exchange->answer.state == BODY_DONE && take_request(connection);
}

static void advance(struct http_connection *connection)
{
    while (step(connection) && !connection->is_done)
        continue;
}

/* Elsewhere the framing says that more is on its way. */
static void release(struct http_connection *connection)
{
    struct body *answer = &((struct exchange *)connection->state)->answer;
    if (answer->state == BODY_UNTIL_CLOSED || answer->state == BODY_AT_CHUNK)
        release_body(answer, &connection->job.out);
}

static void start(struct http_connection *connection)
{
    struct exchange *exchange = connection->state = calloc(1, sizeof(*exchange));
    if (!exchange)
        out_of_memory();
    exchange->answer.masked = connection->masked;
}

static void end(struct http_connection *connection)
{
    masker_clear(&((struct exchange *)connection->state)->answer.masker);
    free(connection->state);
}

const struct http_version http1 = {start, advance, release, end};
