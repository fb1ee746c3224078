#include "network/inspector.h"

#include <sys/param.h>

#include "network/client_hello.h"
#include "unit.h"

/* Shows the stream `step` bytes more at a time. Returns the names, and then how it ended. */
static const char *follow(struct inspector *inspector, const char *stream, size_t length,
                          size_t step)
{
    string_list seen = {0};
    size_t passed = 0;
    for (size_t shown = MIN(step, length); passed < length;) {
        struct inspection found = {0};
        if (shown > passed)
            found = inspect_client(inspector, (const uint8_t *)stream + passed, shown - passed);
        if (*found.head.host)
            VECTOR_PUSH(arena, &seen, text_duplicate(arena, found.head.host));
        if (found.problem || (!found.length && shown == length)) {
            VECTOR_PUSH(arena, &seen, found.problem ? "refused" : "waits");
            break;
        }
        passed += MIN(found.length, length - passed);
        shown = found.length ? shown : MIN(shown + step, length);
    }
    return text_join(arena, &seen, " ");
}

#define GET(host) "GET / HTTP/1.1\r\nHost: " host "\r\n\r\n"
#define POST(fields) "POST / HTTP/1.1\r\nHost: a\r\n" fields "\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define ROW(stream, outcome)                \
    {                                       \
        stream, sizeof(stream) - 1, outcome \
    }

#define EXTENSIONS(size, list)         \
    "\x03\x03"                         \
    "0123456789abcdef0123456789abcdef" \
    "\0"                               \
    "\0\2\x13\1"                       \
    "\1\0"                             \
    "\0" size list
#define NAME(letter) "\0\0\0\6\0\4\0\0\1" letter
#define HELLO(letter) \
    "\x16\3\1\0\x39"  \
    "\1\0\0\x35" EXTENSIONS("\x0a", NAME(letter))

static const struct {
    const char *stream;
    size_t length;
    const char *outcome;
} streams[] = {
    ROW(GET("A.test.:80") GET("b"), "a.test b"),
    ROW("GET http://a/x HTTP/1.0\r\nhost:\ta \r\n\r\n", "a"),
    ROW(POST("Content-Length: 27\r\n") GET("x") "\r\n" GET("b"), "a b"),
    ROW(POST(CHUNKED) "1B;x\r\n" GET("x") "\r\n0\r\nT: v\r\n\r\n" GET("b"), "a b"),
    ROW(POST("Upgrade: websocket\r\n") "\x81\x85\1\3abcdefg", "a"),
    ROW(POST("Upgrade: websocket\r\n") GET("b"), "a b"),
    ROW("CONNECT a:443 HTTP/1.1\r\nHost: a:443\r\n\r\n" HELLO("b"), "a b"),
    ROW(GET("[2001:db8::1]:80"), "2001:db8::1"),
    ROW("GET / HTTP/1.1\r\nHost: a\r\n", "waits"),

    ROW("GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n", "refused"),
    ROW("GET http://a@b/ HTTP/1.1\r\nHost: a\r\n\r\n", "refused"),
    ROW("GET / HTTP/1.0\r\n\r\n", "refused"),
    ROW("GET /\r\n", "refused"),
    ROW("GET http://b/\r\n", "refused"),
    ROW("POST /\r\nHost: b\r\n\r\n", "refused"),
    ROW("M-SEARCH  *\r\nHost: b\r\n\r\n", "refused"),
    ROW("PUT http://b/\r\n\r\n", "refused"),
    ROW("POST / RTSP/1.0\r\nHost: b\r\n\r\n", "refused"),
    ROW("GET / HTTP/1.1\nHost: a\n\n", "refused"),
    ROW("GET  / HTTP/1.1\r\nHost: a\r\n\r\n", "refused"),
    ROW("get\t/\thttp/1.1\r\nHost: a\r\n\r\n", "refused"),
    ROW("\n" GET("a"), "refused"),
    ROW(" " GET("a"), "refused"),
    ROW("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "refused"),
    ROW(GET("[a.test]"), "refused"),
    ROW(GET("[::1]a"), "refused"),
    ROW(POST("Host: b\r\n"), "refused"),
    ROW(POST("Host : b\r\n"), "refused"),
    ROW(POST(" folded\r\n"), "refused"),
    ROW(POST("A: b\rHost: c\r\n"), "refused"),
    ROW(POST("Content-Length: 1\r\nContent-Length: 1\r\n"), "refused"),
    ROW(POST("Content-Length: +1\r\n"), "refused"),
    ROW(POST("Content-Length: 99999999999999999999\r\n"), "refused"),
    ROW(POST("Content-Length: 1\r\n" CHUNKED), "refused"),
    ROW(POST("Transfer-Encoding: gzip, chunked\r\n"), "refused"),
    ROW(POST(CHUNKED) "1\r\nxyz\r\n", "a refused"),
    ROW(POST(CHUNKED) "0x1\r\n", "a refused"),
    ROW(GET("a") "\x81junk\r\n", "a refused"),

    ROW(HELLO("A"), "a"),
    ROW("\x16\3\1\0\2\1\0"
        "\x16\3\1\0\x37\0\x35" EXTENSIONS("\x0a", NAME("a")),
        "a"),
    ROW("\x16\3\1\0\x2f"
        "\1\0\0\x2b" EXTENSIONS("\0", ""),
        "refused"),
    ROW("\x16\3\1\0\x43"
        "\1\0\0\x3f" EXTENSIONS("\x14", NAME("a") NAME("b")),
        "refused"),
    ROW(HELLO("\0"), "refused"),
    ROW("\x15\3\1\0\2\1\x5a" HELLO("a"), "refused"),
    ROW("\x16\3\1\0\0" HELLO("a"), "refused"),
    ROW("\x16\3\1\0\4\1\xff\xff\xff", "refused"),
    ROW("\x80\x2e\1\3\3\0\x15", "refused"),

    ROW("SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n\0\0\1 HTTP/1.1\n", ""),
    ROW("\0\0\0\x08\x04\xd2\x16\x2f GET / HTTP/1.1\r\n", ""),
    ROW("*1\r\n$4\r\nPING\r\n", ""),
    ROW("PING", ""),
    ROW("USER domain/ann\r\n", ""),
    ROW("CONNECT {\"name\":\"http://a\"}\r\n", ""),
    ROW("get /key\r\n", ""),
    ROW("\x16\1\0\1\x8d\xa6\xff\1", ""),
    ROW("\x16\1\0\0\1\0\0\0\0\0\0\0\xd4\7\0\0", ""), /* MongoDB's, of 278 bytes */
    ROW("\x14\1\0\0\0\0\0\0\0\0\0\0\xd4\7\0\0", ""),
    ROW("0032git-upload-pack /a.git\0host=a\0"
        "0009done\n",
        ""),
};

LOOP_TEST(each_name_is_found_however_the_bytes_are_split, ARRAY_LENGTH(streams))
{
    for (size_t step = 1; step <= streams[_i].length; step++) {
        const char *outcome =
            follow(&(struct inspector){0}, streams[_i].stream, streams[_i].length, step);
        ck_assert_msg(text_equal(outcome, streams[_i].outcome), "by %zu: \"%s\"", step, outcome);
    }
}

LOOP_TEST(a_second_client_hello_is_read_only_if_the_server_asks_for_one, 3)
{
    static const char first[] = HELLO("a"), second[] = "\x14\3\3\0\1\1" HELLO("b");
    static const char *const outcomes[] = {"b", "", "refused"};
    uint8_t answer[SERVER_HELLO_START] =
        "\x16\3\3\0\x58\2\0\0\x54\3\3\xcf\x21\xad\x74\xe5\x9a\x61\x11";
    answer[_i == 1 ? 11 : 0] ^= _i != 0;
    struct inspector inspector = {0};
    follow(&inspector, first, sizeof(first) - 1, 1);
    ck_assert_str_eq(follow(&inspector, second, sizeof(second) - 1, 1), "waits");
    inspect_server(&inspector, answer, sizeof(answer));
    ck_assert_str_eq(follow(&inspector, second, sizeof(second) - 1, 1), outcomes[_i]);
}

TEST(an_endless_head_is_refused_at_the_limit)
{
    struct buffer head = {0};
    buffer_add_text(arena, &head, "GET / HTTP/1.1\r\n");
    while (head.length < INSPECTION_LIMIT)
        buffer_add_text(arena, &head, "A: b\r\n");
    ck_assert_str_eq(follow(&(struct inspector){0}, head.data, INSPECTION_LIMIT - 1, 999), "waits");
    ck_assert_str_eq(follow(&(struct inspector){0}, head.data, head.length, 999), "refused");
}
