/*
 * HTTP/2: nghttp2 is the server of the job and the client of the server, and each stream of the one
 * has a stream of the other. A sender's window opens again only as its data is passed on.
 */
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <sys/param.h>

#include "http/request.h"

enum {
    STREAM_LIMIT = 128,
    STREAM_WINDOW = 1024 * 1024,
    CONNECTION_WINDOW = 2 * STREAM_LIMIT * STREAM_WINDOW, /* so no stream holds up another */
    WIDE_WINDOW = 3 * STREAM_WINDOW,
    WIDE_STREAM_LIMIT = 2,
    HEAD_LIMIT = 64 * 1024,
    FIELD_OVERHEAD = 32, /* as RFC 9113 counts */
    FRAME_HEADER_SIZE = 9,
    STATUS_BAD_REQUEST = 400,
    STATUS_HEAD_TOO_LARGE = 431,
};

enum side_index {
    JOB,
    SERVER,
    SIDE_COUNT,
};

struct head {
    struct arena arena;
    field_list fields;
    size_t size;
};

/* A stream as one side has it, and what that side has sent on it. */
struct half {
    int32_t id; /* 0 while it is not open */
    struct queue data;
    size_t unconsumed; /* of the sender's window */
    struct head trailer;
    bool has_head, has_length, ended;
};

struct stream {
    LIST_ENTRY(stream) link;
    struct half halves[SIDE_COUNT];
    struct masker masker;
    size_t downloaded;
    bool is_wide;
};

struct side {
    struct sessions *both;
    enum side_index index;
    nghttp2_session *session; /* NULL once the server has gone */
    struct head head;         /* that is being read; no other frame can come in between */
};

struct sessions {
    struct http_connection *connection;
    struct side sides[SIDE_COUNT];
    LIST_HEAD(, stream) streams;
    size_t stream_count;
};

static size_t wide_streams; /* in all connections */

static void consume(struct sessions *both, struct stream *stream, enum side_index from, size_t size)
{
    struct half *half = &stream->halves[from];
    nghttp2_session *session = both->sides[from].session;
    size = MIN(size, half->unconsumed);
    half->unconsumed -= size;
    if (session && half->id)
        nghttp2_session_consume(session, half->id, size);
    else if (session)
        nghttp2_session_consume_connection(session, size);
}

static void free_stream(struct sessions *both, struct stream *stream)
{
    for (enum side_index i = JOB; i < SIDE_COUNT; i++) {
        consume(both, stream, i, SIZE_MAX);
        queue_clear(&stream->halves[i].data);
        arena_free(&stream->halves[i].trailer.arena);
    }
    masker_clear(&stream->masker);
    wide_streams -= stream->is_wide;
    LIST_REMOVE(stream, link);
    both->stream_count--;
    free(stream);
}

static nghttp2_nv *pairs_of(struct arena *arena, const field_list *fields)
{
    nghttp2_nv *pairs = arena_alloc(arena, fields->count, sizeof(*pairs)), *pair = pairs;
    VECTOR_FOREACH (field, fields)
        *pair++ =
            (nghttp2_nv){(uint8_t *)field->name, (uint8_t *)field->value, strlen(field->name),
                         strlen(field->value), field->is_secret ? NGHTTP2_NV_FLAG_NO_INDEX : 0};
    return pairs;
}

// NOLINTNEXTLINE(readability-non-const-parameter): nghttp2 fixes the type
static ssize_t provide_data(nghttp2_session *session, int32_t id, uint8_t *room, size_t size,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)room;
    const struct side *to = context;
    struct stream *stream = source->ptr;
    struct half *from = &stream->halves[!to->index];
    size = MIN(size, queue_length(&from->data));
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY; /* send_data takes it */
    if (size < queue_length(&from->data) || !from->ended)
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    struct head *trailer = &from->trailer;
    if (trailer->fields.count) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, id, pairs_of(&trailer->arena, &trailer->fields),
                               trailer->fields.count);
    }
    return (ssize_t)size;
}

static int send_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header,
                     size_t size, nghttp2_data_source *source, void *context)
{
    (void)session, (void)frame;
    const struct side *to = context;
    struct stream *stream = source->ptr;
    struct queue *data = &stream->halves[!to->index].data;
    struct peer *peer =
        to->index == JOB ? &to->both->connection->job : &to->both->connection->server;
    /* Room for the frames that will follow, so that none is copied as the queue grows. */
    if (!queue_length(&peer->out))
        queue_reserve(&peer->out, MIN(queue_length(data), BACKLOG_LIMIT) + 2 * size);
    queue_add(&peer->out, header, FRAME_HEADER_SIZE);
    queue_add(&peer->out, queue_front(data), size);
    queue_drop(data, size);
    consume(to->both, stream, !to->index, size);
    return peer_is_full(peer) ? NGHTTP2_ERR_PAUSE : 0;
}

static void resume(struct sessions *both, const struct stream *stream, enum side_index to)
{
    if (stream->halves[to].id)
        nghttp2_session_resume_data(both->sides[to].session, stream->halves[to].id);
}

static void reset(struct sessions *both, const struct stream *stream, enum side_index to,
                  uint32_t code)
{
    if (stream->halves[to].id)
        nghttp2_submit_rst_stream(both->sides[to].session, 0, stream->halves[to].id, code);
}

static void answer(struct sessions *both, struct stream *stream, struct arena *arena,
                   const field_list *fields, bool has_body)
{
    const nghttp2_data_provider body = {{.ptr = stream}, provide_data};
    stream->halves[SERVER].has_head = true;
    if (stream->halves[JOB].id)
        nghttp2_submit_response(both->sides[JOB].session, stream->halves[JOB].id,
                                pairs_of(arena, fields), fields->count, has_body ? &body : NULL);
}

static void refuse(struct sessions *both, struct stream *stream, struct arena *arena,
                   struct refusal refusal, bool has_body)
{
    field_list fields = {0};
    fields_add(arena, &fields, ":status", text_format(arena, "%u", refusal.status));
    fields_add(arena, &fields, "content-type", "text/plain");
    queue_add_text(&stream->halves[SERVER].data, refusal.text);
    stream->halves[SERVER].ended = true;
    answer(both, stream, arena, &fields, has_body);
}

static struct refusal judge(struct http_connection *connection, struct head *head,
                            struct http_request *request)
{
    const char *host = fields_get(&head->fields, "host");
    *request = (struct http_request){fields_get(&head->fields, ":method") ?: "",
                                     fields_get(&head->fields, ":path") ?: "",
                                     .authority = fields_get(&head->fields, ":authority") ?: host ?: ""};
    VECTOR_FOREACH (field, &head->fields)
        if (*field->name != ':' && !text_equal(field->name, "host"))
            VECTOR_PUSH(&head->arena, &request->fields, *field);
    if (head->size > HEAD_LIMIT)
        return request_refuse(&head->arena, connection, STATUS_HEAD_TOO_LARGE,
                              "a request's head was over the limit of 64 KiB");
    if (host && !text_equal(host, request->authority))
        return request_refuse(&head->arena, connection, STATUS_BAD_REQUEST,
                              "a request named two hosts");
    return request_judge(&head->arena, connection, request);
}

static void pass_request(struct sessions *both, struct stream *stream, struct head *head)
{
    struct arena *arena = &head->arena;
    struct http_request request;
    struct refusal refusal = judge(both->connection, head, &request);
    stream->halves[JOB].has_head = true;
    if (refusal.status) {
        refuse(both, stream, arena, refusal, !text_equal(request.method, "HEAD"));
        return;
    }
    field_list fields = {0};
    fields_add(arena, &fields, ":method", request.method);
    fields_add(arena, &fields, ":scheme", both->connection->is_tls ? "https" : "http");
    fields_add(arena, &fields, ":authority", request.authority);
    VECTOR_PUSH(arena, &fields,
                (struct field){":path", request.target, both->connection->masked != NULL});
    VECTOR_EXTEND(arena, &fields, &request.fields);
    const nghttp2_data_provider body = {{.ptr = stream}, provide_data};
    nghttp2_session *server = both->sides[SERVER].session;
    int32_t id = server
                     ? nghttp2_submit_request(server, NULL, pairs_of(arena, &fields), fields.count,
                                              stream->halves[JOB].ended ? NULL : &body, stream)
                     : -1;
    stream->halves[SERVER].id = MAX(id, 0);
    if (id < 0)
        reset(both, stream, JOB, NGHTTP2_REFUSED_STREAM);
}

static void pass_answer(struct sessions *both, struct stream *stream, struct head *head)
{
    stream->halves[SERVER].has_length = fields_get(&head->fields, "content-length");
    if (*(fields_get(&head->fields, ":status") ?: "") != '1')
        answer(both, stream, &head->arena, &head->fields, !stream->halves[SERVER].ended);
    else if (stream->halves[JOB].id)
        nghttp2_submit_headers(both->sides[JOB].session, 0, stream->halves[JOB].id, NULL,
                               pairs_of(&head->arena, &head->fields), head->fields.count, NULL);
}

static void take_head(struct side *side, struct stream *stream)
{
    struct half *half = &stream->halves[side->index];
    if (side->index == JOB && !half->has_head) {
        pass_request(side->both, stream, &side->head);
    } else if (side->head.size > HEAD_LIMIT) {
        half->ended = false;
        reset(side->both, stream, JOB, NGHTTP2_INTERNAL_ERROR);
    } else if (!half->has_head) {
        pass_answer(side->both, stream, &side->head);
    } else {
        half->trailer = side->head;
        side->head = (struct head){0};
    }
}

static void clear_head(struct head *head)
{
    arena_free(&head->arena);
    *head = (struct head){0};
}

static int on_head_start(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct side *side = context;
    struct sessions *both = side->both;
    clear_head(&side->head);
    if (side->index != JOB || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    /* The server's half of a stream can outlast the job's. */
    struct stream *stream =
        both->stream_count / 2 < STREAM_LIMIT ? calloc(1, sizeof(*stream)) : NULL;
    if (!stream)
        return nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
    stream->halves[JOB].id = frame->hd.stream_id;
    LIST_INSERT_HEAD(&both->streams, stream, link);
    both->stream_count++;
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, stream);
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t length, uint8_t flags,
                    void *context)
{
    (void)session, (void)frame;
    struct side *side = context;
    struct head *head = &side->head;
    if ((head->size += name_length + length + FIELD_OVERHEAD) > HEAD_LIMIT)
        return head->size / 4 > HEAD_LIMIT ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
    char *copy = text_copy(&head->arena, (const char *)value, length);
    if (side->index == SERVER && side->both->connection->masked)
        mask_secrets(side->both->connection->masked, copy, length);
    VECTOR_PUSH(&head->arena, &head->fields,
                (struct field){text_copy(&head->arena, (const char *)name, name_length), copy,
                               flags & NGHTTP2_NV_FLAG_NO_INDEX});
    return 0;
}

static void send_goaway(struct sessions *both)
{
    nghttp2_session *job = both->sides[JOB].session;
    nghttp2_submit_goaway(job, 0, nghttp2_session_get_last_proc_stream_id(job), 0, NULL, 0);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct side *side = context;
    if (frame->hd.type == NGHTTP2_GOAWAY && side->index == SERVER)
        send_goaway(side->both);
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    struct half *half = &stream->halves[side->index];
    half->ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (half->ended && side->index == SERVER)
        masker_release(&stream->masker, &half->data);
    if (frame->hd.type == NGHTTP2_HEADERS) {
        take_head(side, stream);
        clear_head(&side->head);
    }
    resume(side->both, stream, !side->index);
    return 0;
}

/* A long download stalls in the usual window. A wide one can take memory, so few get it. */
static void widen_window(nghttp2_session *server, struct stream *stream, size_t length)
{
    stream->downloaded += length;
    if (stream->is_wide || stream->downloaded < WIDE_WINDOW || wide_streams == WIDE_STREAM_LIMIT)
        return;
    stream->is_wide = true;
    wide_streams++;
    nghttp2_session_set_local_window_size(server, 0, stream->halves[SERVER].id, WIDE_WINDOW);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t length, void *context)
{
    (void)flags;
    struct side *side = context;
    struct http_connection *connection = side->both->connection;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (!stream || !stream->halves[!side->index].id)
        return nghttp2_session_consume(session, id, length);
    struct half *half = &stream->halves[side->index];
    half->unconsumed += length;
    if (side->index == SERVER)
        widen_window(session, stream, length);
    masker_add(&stream->masker, side->index == SERVER ? connection->masked : NULL, bytes, length,
               &half->data);
    connection->holds_back |= masker_holds(&stream->masker);
    resume(side->both, stream, !side->index);
    return 0;
}

/* A server may reset a stream once its answer is whole, and that answer is still passed on. */
static void close_half(struct sessions *both, struct stream *stream, enum side_index side,
                       uint32_t code)
{
    struct half *job = &stream->halves[JOB], *server = &stream->halves[SERVER];
    stream->halves[side].id = 0;
    if (side == SERVER) {
        queue_clear(&job->data);
        consume(both, stream, JOB, SIZE_MAX);
    }
    if (!server->ended || (side == JOB && !job->ended))
        reset(both, stream, !side, code ?: NGHTTP2_CANCEL);
    if (!job->id && !server->id)
        free_stream(both, stream);
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    struct side *side = context;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream)
        close_half(side->both, stream, side->index, code);
    return 0;
}

static void open_session(struct side *side)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
        out_of_memory();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_start);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_data);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    /* Servers do pad their fields, and clients accept that. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options,
                                                                     side->index == SERVER);
    nghttp2_option_set_max_send_header_block_length(options, HEAD_LIMIT + 4UL * SECRET_SIZE_LIMIT);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAM_LIMIT},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    if ((side->index == JOB ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
            &side->session, callbacks, side, options) != 0)
        out_of_memory();
    nghttp2_submit_settings(side->session, 0, settings, ARRAY_LENGTH(settings));
    nghttp2_session_set_local_window_size(side->session, 0, 0, CONNECTION_WINDOW);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
}

static void close_server(struct sessions *both)
{
    nghttp2_session_del(both->sides[SERVER].session);
    both->sides[SERVER].session = NULL;
    both->connection->server.closing = true;
    for (struct stream *each = LIST_FIRST(&both->streams), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->halves[SERVER].id)
            close_half(both, each, SERVER, NGHTTP2_INTERNAL_ERROR);
    }
    send_goaway(both);
}

/* These two return false once the session is over. */

static bool receive(nghttp2_session *session, struct peer *peer)
{
    ssize_t result = nghttp2_session_mem_recv(session, (uint8_t *)queue_front(&peer->in),
                                              queue_length(&peer->in));
    queue_clear(&peer->in);
    return result >= 0 && !peer->ended;
}

static bool transmit(nghttp2_session *session, struct peer *peer)
{
    const uint8_t *bytes = NULL;
    ssize_t length = 0;
    while (!peer_is_full(peer) && (length = nghttp2_session_mem_send(session, &bytes)) > 0)
        queue_add(&peer->out, bytes, (size_t)length);
    return length >= 0 &&
           (nghttp2_session_want_read(session) || nghttp2_session_want_write(session));
}

static void advance(struct http_connection *connection)
{
    struct sessions *both = connection->state;
    struct side *job = &both->sides[JOB], *server = &both->sides[SERVER];
    /* A job that does not read could otherwise pile up our answers. */
    bool goes_on = peer_is_full(&connection->job) || receive(job->session, &connection->job);
    if (server->session && !(receive(server->session, &connection->server) &&
                             transmit(server->session, &connection->server)))
        close_server(both);
    goes_on &= transmit(job->session, &connection->job);
    /* What went to the job has opened the server's window. */
    if (server->session && !transmit(server->session, &connection->server))
        close_server(both);
    connection->is_done = !goes_on;
}

static void release(struct http_connection *connection)
{
    struct sessions *both = connection->state;
    struct stream *stream;
    LIST_FOREACH(stream, &both->streams, link)
    {
        struct half *server = &stream->halves[SERVER];
        if (server->has_length || !masker_holds(&stream->masker))
            continue;
        if (queue_length(&server->data)) {
            connection->holds_back = true; /* The pause may be for the job, which has not read. */
            continue;
        }
        masker_release(&stream->masker, &server->data);
        resume(both, stream, JOB);
    }
}

static void start(struct http_connection *connection)
{
    struct sessions *both = connection->state = calloc(1, sizeof(*both));
    if (!both)
        out_of_memory();
    both->connection = connection;
    for (enum side_index i = JOB; i < SIDE_COUNT; i++) {
        both->sides[i] = (struct side){both, .index = i};
        if (i == JOB || !*connection->failure)
            open_session(&both->sides[i]);
    }
}

static void end(struct http_connection *connection)
{
    struct sessions *both = connection->state;
    for (enum side_index i = JOB; i < SIDE_COUNT; i++) {
        nghttp2_session_del(both->sides[i].session);
        both->sides[i].session = NULL;
        clear_head(&both->sides[i].head);
    }
    for (struct stream *each = LIST_FIRST(&both->streams), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free_stream(both, each);
    }
    free(both);
}

const struct http_version http2 = {start, advance, release, end};
