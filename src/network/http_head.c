#include "network/http_head.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum {
    DECIMAL_DIGITS_LIMIT = 18,
    HEX_DIGITS_LIMIT = 15,
    LEAST_STATUS = 100,
};

bool http_is_token_letter(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("!#$%&'*+-.^_`|~", letter));
}

static bool is_word(struct span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.at, word, span.length) == 0;
}

static struct span take(struct span *from, size_t length)
{
    struct span taken = {from->at, length};
    *from = (struct span){from->at + length, from->length - length};
    return taken;
}

/* Takes what comes before the first of `stops`, or all. */
static struct span take_until(struct span *from, const char *stops)
{
    size_t length = 0;
    while (length < from->length && !strchr(stops, from->at[length]))
        length++;
    return take(from, length);
}

static bool skip(struct span *from, const char *text)
{
    size_t length = strlen(text);
    return from->length >= length && strncasecmp(from->at, text, length) == 0 &&
           take(from, length).at;
}

static struct span take_token(struct span *from)
{
    size_t length = 0;
    while (length < from->length && http_is_token_letter(from->at[length]))
        length++;
    return take(from, length);
}

/* Returns 1, 0 if the line has no end yet, or -1 for a bare CR or LF or another control. */
static int take_line(struct span *from, struct span *line)
{
    for (size_t i = 0; i < from->length; i++) {
        if (!iscntrl((unsigned char)from->at[i]) || from->at[i] == '\t')
            continue;
        if (from->at[i] == '\r' && i + 1 == from->length)
            return 0;
        *line = take(from, i);
        return skip(from, "\r\n") ? 1 : -1;
    }
    return 0;
}

static struct span without_final_blanks(struct span text)
{
    while (text.length && isblank((unsigned char)text.at[text.length - 1]))
        text.length--;
    return text;
}

static bool split_field(struct span line, struct span *name, struct span *value)
{
    *name = take_token(&line);
    if (!name->length || !skip(&line, ":"))
        return false;
    while (skip(&line, " ") || skip(&line, "\t"))
        continue;
    *value = without_final_blanks(line);
    return true;
}

static bool read_number(struct span digits, bool hex, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits.length; i++) {
        int digit = tolower((unsigned char)digits.at[i]);
        if (!(hex ? isxdigit(digit) : isdigit(digit)))
            return false;
        *number =
            *number * (hex ? 16 : 10) + (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return digits.length && digits.length <= (hex ? HEX_DIGITS_LIMIT : DECIMAL_DIGITS_LIMIT);
}

static bool read_host(struct span *text, char host[HOST_NAME_SIZE])
{
    bool is_six = skip(text, "[");
    struct span name = take_until(text, is_six ? "]" : ":");
    if (!is_six)
        return host_name_normalize(name.at, name.length, host);
    snprintf(host, HOST_NAME_SIZE, "%.*s", (int)name.length, name.at);
    return skip(text, "]") && inet_pton(AF_INET6, host, &(struct in6_addr){0}) == 1;
}

bool http_read_authority(struct span text, char host[HOST_NAME_SIZE], unsigned *port)
{
    uint64_t number = 0;
    bool is_sound = read_host(&text, host) &&
                    (!text.length || (skip(&text, ":") && read_number(text, false, &number) &&
                                      number && number <= UINT16_MAX));
    *port = (unsigned)number;
    return is_sound;
}

/* A server takes the host from the target where that has one. Cuts it off the head's `path`. */
static bool target_agrees(struct http_head *head)
{
    struct span *target = &head->path;
    if (!is_word(head->method, "CONNECT")) {
        if (is_word(*target, "*") || (target->length && *target->at == '/'))
            return true;
        if (!skip(target, "http://") && !skip(target, "https://"))
            return false;
    }
    char named[HOST_NAME_SIZE];
    return http_read_authority(take_until(target, "/?"), named, &(unsigned){0}) &&
           text_equal(named, head->host);
}

static bool read_field(struct span line, struct http_head *head)
{
    struct span name, value;
    if (!split_field(line, &name, &value))
        return false;
    if (is_word(name, "Host") && !head->status)
        return !*head->host && http_read_authority(value, head->host, &(unsigned){0});
    head->leaves_http |= is_word(name, "Upgrade");
    bool is_length = is_word(name, "Content-Length");
    if (!is_length && !is_word(name, "Transfer-Encoding"))
        return true;
    /* Some servers give a length twice. */
    uint64_t again = 0;
    if (head->has_framing)
        return head->status && is_length && !head->chunked && read_number(value, false, &again) &&
               again == head->content_length;
    head->has_framing = true;
    head->chunked = !is_length;
    return is_length ? read_number(value, false, &head->content_length) : is_word(value, "chunked");
}

/* `rest` starts after the first line of `length` bytes. */
static ssize_t read_fields(struct span rest, size_t length, struct http_head *head)
{
    struct span line;
    int found = 0;
    head->fields = length - rest.length;
    while ((found = take_line(&rest, &line)) > 0 && line.length)
        if (!read_field(line, head))
            return -1;
    if (found <= 0)
        return found;
    return head->is_old && head->chunked ? -1 : (ssize_t)(length - rest.length);
}

ssize_t http_read_head(const char *bytes, size_t length, struct http_head *head)
{
    *head = (struct http_head){0};
    struct span rest = {bytes, length}, line;
    int found = take_line(&rest, &line);
    if (found <= 0)
        return found;
    head->method = take_token(&line);
    bool spaced = skip(&line, " ");
    head->path = take_until(&line, " \t");
    head->is_old = is_word(line, " HTTP/1.0");
    if (!head->method.length || !spaced || !(head->is_old || is_word(line, " HTTP/1.1")))
        return -1;
    head->target = (size_t)(head->path.at - bytes);
    head->leaves_http = is_word(head->method, "CONNECT");
    ssize_t size = read_fields(rest, length, head);
    return size > 0 && !(*head->host && target_agrees(head)) ? -1 : size;
}

ssize_t http_read_answer_head(const char *bytes, size_t length, struct http_head *head)
{
    *head = (struct http_head){0};
    struct span rest = {bytes, length}, line;
    int found = take_line(&rest, &line);
    if (found <= 0)
        return found;
    uint64_t status = 0;
    head->is_old = skip(&line, "HTTP/1.0 ");
    if (!(head->is_old || skip(&line, "HTTP/1.1 ")) ||
        !read_number(take_until(&line, " "), false, &status) || status < LEAST_STATUS ||
        status >= 10UL * LEAST_STATUS)
        return -1;
    head->status = (unsigned)status;
    return read_fields(rest, length, head);
}

bool http_next_field(struct span *lines, struct span *name, struct span *value)
{
    struct span line;
    return take_line(lines, &line) > 0 && split_field(line, name, value);
}

ssize_t http_read_chunk_start(const char *bytes, size_t length, uint64_t *size)
{
    struct span rest = {bytes, length}, line, name, value;
    int found = take_line(&rest, &line);
    if (found > 0 && !read_number(without_final_blanks(take_until(&line, ";")), true, size))
        return -1;
    while (found > 0 && !*size && (found = take_line(&rest, &line)) > 0 && line.length)
        if (!split_field(line, &name, &value) || is_word(name, "Host"))
            return -1;
    return found > 0 ? (ssize_t)(length - rest.length) : found;
}
