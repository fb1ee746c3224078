#include "network/inspector.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/bytes.h"
#include "network/client_hello.h"

enum {
    TLS_FIRST_TYPE = 20,
    TLS_LAST_TYPE = 23,
    TLS_MAJOR_LIMIT = 0x10, /* Go's server takes any record version below it */
    ALERT_SIZE = 2,
};

#define BAD_TLS "TLS without one plain server name"
#define BAD_HTTP "a request whose Host cannot be checked"

enum guess {
    GUESS_UNSURE,
    GUESS_YES,
    GUESS_NO,
};

static struct inspection pass(uint64_t length)
{
    return (struct inspection){.length = length};
}

static struct inspection refuse(const char *problem)
{
    return (struct inspection){.problem = problem};
}

/* Also what a server would skip before a ClientHello, and SSL 2's nameless form of one. */
static enum guess starts_tls(const uint8_t *bytes, size_t length, bool may_be_ssl2)
{
    if (may_be_ssl2 && bytes[0] & 0x80) {
        if ((length > 2 && bytes[2] != 1) || (length > 3 && bytes[3] != 3))
            return GUESS_NO;
        return length > 3 ? GUESS_YES : GUESS_UNSURE;
    }
    if (bytes[0] < TLS_FIRST_TYPE || bytes[0] > TLS_LAST_TYPE ||
        (length > 1 && bytes[1] >= TLS_MAJOR_LIMIT))
        return GUESS_NO;
    if (length <= TLS_HEADER_SIZE)
        return GUESS_UNSURE;
    if (bytes[0] == TLS_HANDSHAKE && bytes[TLS_HEADER_SIZE] == 1)
        return GUESS_YES;
    /* MongoDB's length and first request number can look like a short record, but none follows. */
    size_t next = TLS_HEADER_SIZE + bytes_read16(bytes + 3);
    if (next > TLS_HEADER_SIZE + ALERT_SIZE)
        return GUESS_NO;
    if (length <= next)
        return GUESS_UNSURE;
    return bytes[next] >= TLS_FIRST_TYPE && bytes[next] <= TLS_LAST_TYPE ? GUESS_YES : GUESS_NO;
}

/*
 * Waits only for a line that has a usual method, since another protocol's first word may be all
 * that comes before an answer. A request that this misses is refused at the end of its first line.
 */
static enum guess starts_request(const char *bytes, size_t length)
{
    static const char *const methods[] = {"GET ",     "HEAD ",  "POST ",  "PUT ",    "DELETE ",
                                          "OPTIONS ", "PATCH ", "TRACE ", "CONNECT "};
    const char *end = memchr(bytes, '\n', length);
    size_t word = 0;
    while (word < length && http_is_token_letter(bytes[word]))
        word++;
    if (end)
        return word && bytes[word] == ' ' &&
                       memmem(bytes, (size_t)(end - bytes), " HTTP/", strlen(" HTTP/"))
                   ? GUESS_YES
                   : GUESS_NO;
    for (size_t i = 0; i < ARRAY_LENGTH(methods); i++)
        if (memcmp(bytes, methods[i], MIN(length, strlen(methods[i]))) == 0)
            return GUESS_UNSURE;
    return GUESS_NO;
}

static struct inspection read_hello(struct inspector *inspector, const uint8_t *bytes,
                                    size_t length)
{
    struct inspection result = {0};
    ssize_t size = client_hello_read(bytes, length, result.head.host);
    if (size <= 0)
        return size ? refuse(BAD_TLS) : pass(0);
    inspector->state = inspector->state == AT_SECOND_HELLO ? AT_OTHER : AT_SERVER_HELLO;
    result.length = (uint64_t)size;
    return result;
}

/* Before it may come a ChangeCipherSpec, and early data that the server skips. */
static struct inspection read_second_hello(struct inspector *inspector, const uint8_t *bytes,
                                           size_t length)
{
    if (bytes[0] == TLS_HANDSHAKE)
        return read_hello(inspector, bytes, length);
    return pass(length < TLS_HEADER_SIZE ? 0 : TLS_HEADER_SIZE + bytes_read16(bytes + 3));
}

static void end_request(struct inspector *inspector)
{
    inspector->state = inspector->leaves_http ? AT_REQUEST_OR_UPGRADE : AT_REQUEST;
}

static struct inspection read_request(struct inspector *inspector, const char *bytes, size_t length)
{
    struct inspection result = {0};
    /* Some clients end a body with an empty line, which servers skip. */
    if (length >= 2 && memcmp(bytes, "\r\n", 2) == 0)
        return pass(2);
    ssize_t size = http_read_head(bytes, length, &result.head);
    if (size <= 0)
        return size ? refuse(BAD_HTTP) : pass(0);
    inspector->leaves_http = result.head.leaves_http;
    if (result.head.chunked)
        inspector->state = AT_CHUNK;
    else
        end_request(inspector);
    result.head_length = (size_t)size;
    result.length = result.head_length + result.head.content_length;
    return result;
}

static struct inspection read_chunk(struct inspector *inspector, const char *bytes, size_t length)
{
    if (inspector->state == AT_CHUNK_END) {
        if (memcmp(bytes, "\r\n", MIN(length, 2)) != 0)
            return refuse(BAD_HTTP);
        inspector->state = length < 2 ? AT_CHUNK_END : AT_CHUNK;
        return pass(length < 2 ? 0 : 2);
    }
    uint64_t chunk = 0;
    ssize_t size = http_read_chunk_start(bytes, length, &chunk);
    if (size <= 0)
        return size ? refuse(BAD_HTTP) : pass(0);
    if (chunk)
        inspector->state = AT_CHUNK_END;
    else
        end_request(inspector);
    return pass((uint64_t)size + chunk);
}

/* Node's server needs no version after a method in capitals and a path, "*" or a URL. */
static void follow_target(struct first_line *line, uint8_t letter)
{
    if (line->words == 1 && !isupper(letter) && letter != '-' && letter != '_')
        line->target = NO_TARGET;
    if (line->words == 1 || line->target == NO_TARGET)
        return;
    line->is_suspect |= line->target != IN_SCHEME && (letter == '/' || letter == '*');
    if (line->words > 2 || line->target == AFTER_SCHEME)
        line->target = NO_TARGET;
    else
        line->target = isalpha(letter) ? IN_SCHEME : letter == ':' ? AFTER_SCHEME : NO_TARGET;
}

/* A line is also suspect if it names HTTP's version, or is HTTP/0.9's GET of a path or a URL. */
static void follow_line(struct first_line *line, uint8_t letter)
{
    static const char version[] = " http/";
    bool is_space = isspace(letter);
    line->words += !is_space && !line->in_word && line->words < 3;
    line->in_word = !is_space;
    if (line->words == 1 && !is_space)
        line->first_word = line->first_word << 8 | letter;
    if (!is_space)
        follow_target(line, letter);
    bool goes_on = version[line->version_letters] == tolower(letter);
    line->version_letters = is_space ? 1 : goes_on ? line->version_letters + 1 : 0;
    line->is_suspect |= line->version_letters == strlen(version) ||
                        (line->first_word == ('G' << 16 | 'E' << 8 | 'T') && letter == '/');
    line->version_letters %= strlen(version);
}

/* No server acts on a request before the end of its first line, so only that end is held back. */
static struct inspection read_other_line(struct inspector *inspector, const uint8_t *bytes,
                                         size_t length)
{
    struct first_line *line = &inspector->line;
    inspector->state = IN_OTHER_LINE;
    for (size_t i = 0; i < length; i++) {
        bool ends = line->words && (bytes[i] == '\n' || bytes[i] == '\r');
        if (ends && line->is_suspect)
            return refuse(BAD_HTTP);
        follow_line(line, bytes[i]);
        bool is_no_method =
            line->words == 1 && line->in_word && !http_is_token_letter((char)bytes[i]);
        if ((line->words && bytes[i] == '\n') || is_no_method) {
            inspector->state = AT_OTHER;
            return pass(PASS_ALL);
        }
    }
    return pass(length);
}

static struct inspection read_start(struct inspector *inspector, const uint8_t *bytes,
                                    size_t length)
{
    /* A frame of WebSocket can look like SSL 2. */
    enum guess tls = starts_tls(bytes, length, inspector->state == AT_START);
    if (tls != GUESS_NO)
        return tls == GUESS_YES ? read_hello(inspector, bytes, length) : pass(0);
    enum guess http = starts_request((const char *)bytes, length);
    if (http != GUESS_NO)
        return http == GUESS_YES ? read_request(inspector, (const char *)bytes, length) : pass(0);
    return read_other_line(inspector, bytes, length);
}

static struct inspection read_next(struct inspector *inspector, const uint8_t *bytes, size_t length)
{
    switch (inspector->state) {
    case AT_START:
    case AT_REQUEST_OR_UPGRADE:
        return read_start(inspector, bytes, length);
    case AT_REQUEST:
        return read_request(inspector, (const char *)bytes, length);
    case AT_CHUNK:
    case AT_CHUNK_END:
        return read_chunk(inspector, (const char *)bytes, length);
    case IN_OTHER_LINE:
        return read_other_line(inspector, bytes, length);
    case AT_SECOND_HELLO:
        return read_second_hello(inspector, bytes, length);
    case AT_SERVER_HELLO:
        return pass(0);
    case AT_OTHER:
        return pass(PASS_ALL);
    case AT_END:
        break;
    }
    return refuse("TLS to a server that does not answer with it");
}

struct inspection inspect_client(struct inspector *inspector, const uint8_t *bytes, size_t length)
{
    struct inspection result = read_next(inspector, bytes, MIN(length, INSPECTION_LIMIT));
    if (!result.length && !result.problem && length >= INSPECTION_LIMIT)
        return refuse("a ClientHello or an HTTP head of over 32 KiB");
    return result;
}

void inspect_server(struct inspector *inspector, const uint8_t *bytes, size_t length)
{
    if (bytes[0] != TLS_HANDSHAKE)
        inspector->state = AT_END;
    else if (length >= SERVER_HELLO_START)
        inspector->state = server_hello_is_retry(bytes) ? AT_SECOND_HELLO : AT_OTHER;
}
