#include <sys/param.h>

#include "http/request.h"
#include "unit.h"

#define ASK(line, fields) line " HTTP/1.1\r\nHost: a.test\r\n" fields "\r\n"
#define OK(fields) "HTTP/1.1 200 OK\r\n" fields "\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define EMPTY OK("Content-Length: 0\r\n")
#define WEBSOCKET "Connection: Upgrade\r\nUpgrade: websocket\r\n"
#define SWITCHING "HTTP/1.1 101 Switching\r\n\r\n"

/* What the server gets, and how what the job gets starts. NULL stands for "as it was sent". */
static const struct {
    const char *request, *answer, *passed, *shown;
} exchanges[] = {
    {ASK("GET /a?b=/../c", "A: b\r\n"), .answer = OK("Content-Length: 1\r\n") "x"},
    {ASK("POST /", "Content-Length: 2\r\n") "ab", .answer = "HTTP/1.1 100\r\n\r\n" EMPTY},
    {ASK("HEAD /", ""), .answer = OK("Content-Length: 9\r\n")},
    {ASK("GET /", ""), .answer = "HTTP/1.0 200 OK\r\n\r\nto the end"},
    {ASK("GET /", WEBSOCKET), .answer = SWITCHING "frames"},
    {"GET http://A.test./b/../a HTTP/1.0\r\nhost:A.test.\r\n\r\n", EMPTY,
     .passed = "GET /a HTTP/1.0\r\nHost: a.test\r\n\r\n"},
    {ASK("PUT /", CHUNKED) "1;x=y\r\na\r\n00\r\nA: b\r\n\r\n", OK(CHUNKED) "1\r\nb\r\n0\r\n\r\n",
     .passed = ASK("PUT /", CHUNKED) "1\r\na\r\n0\r\nA: b\r\n\r\n"},
    {ASK("GET /", "Connection: Upgrade\r\nUpgrade: h2c\r\nX_Original_URL: /admin\r\n"), SWITCHING,
     ASK("GET /", ""), "HTTP/1.1 502"},
    {ASK("GET /", ""), OK("Content-Length: 1\r\n" CHUNKED), .shown = "HTTP/1.1 502"},
    {ASK("GET /", ""), .answer = OK("Content-Length: 1\r\nContent-Length: 1\r\n") "x"},
    {ASK("GET /", ""), OK("Content-Length: 1\r\nContent-Length: 2\r\n"), .shown = "HTTP/1.1 502"},
    {ASK("GET /", ""), OK(CHUNKED) "1  \r\nb\r\n0 ;x\r\n\r\n",
     .shown = OK(CHUNKED) "1\r\nb\r\n0\r\n\r\n"},
    {ASK("PUT /", "Content-Length: 9\r\n") "ab", .answer = EMPTY},
    {ASK("GET /", ""), "", .shown = "HTTP/1.1 502"},
    {ASK("PUT /", CHUNKED) "1\r\nab\r\n", "", ASK("PUT /", CHUNKED) "1\r\na\r\n", "HTTP/1.1 400"},
    {ASK("GET /a/%2e%2e/admin", ""), "", "", "HTTP/1.1 403"},
    {ASK("OPTIONS *", ""), "", "", "HTTP/1.1 400"},
    {"GET / HTTP/1.1\r\nHost: b.test\r\n\r\n", "", "", "HTTP/1.1 421"},
};

static void feed(struct http_connection *connection, struct peer *peer, const char *text,
                 size_t step)
{
    for (size_t at = 0; at < strlen(text) && !connection->is_done; at += step) {
        queue_add(&peer->in, text + at, MIN(step, strlen(text) - at));
        http1.advance(connection);
    }
}

static const char *sent_to(struct peer *peer)
{
    const char *text = text_copy(arena, queue_front(&peer->out), queue_length(&peer->out));
    queue_clear(&peer->in);
    queue_clear(&peer->out);
    return text;
}

LOOP_TEST(an_exchange_is_written_afresh_or_refused_however_it_is_split, 2 * ARRAY_LENGTH(exchanges))
{
    static char *const args[] = {"{}", "[{\"http\": {\"ports\": [80], \"deny\": [\"* */admin\"]}}]",
                                 NULL};
    struct interceptor *shared = ARENA_NEW(arena, struct interceptor);
    assert_ok(settings_parse(arena, args, &shared->settings, err));
    struct http_connection connection = {
        .shared = shared,
        .is = {"a.test", subnet_of_text("192.0.2.1"), HTTP_PORT, .name_leads_there = true}};
    const __auto_type exchange = &exchanges[_i / 2];
    size_t step = _i % 2 ? 1 : SIZE_MAX / 2;
    http1.start(&connection);
    feed(&connection, &connection.job, exchange->request, step);
    feed(&connection, &connection.server, exchange->answer, step);
    connection.server.ended = true;
    if (!connection.is_done)
        http1.advance(&connection);
    http1.end(&connection);

    ck_assert(connection.is_done && !connection.is_cut_short);
    ck_assert_str_eq(sent_to(&connection.server), exchange->passed ?: exchange->request);
    const char *shown = sent_to(&connection.job);
    ck_assert_msg(text_after(shown, exchange->shown ?: exchange->answer), "%s", shown);
    ck_assert_uint_eq(queues_memory(), 0);
    arena_free(&shared->record.arena);
}
