/*
 * Reads the head of an HTTP/1 request, and the lines of a chunked body: RFC 9112. It refuses all
 * that two servers could read differently. Any bytes may be given.
 */
#pragma once

#include "profile/network_rule.h"

struct http_head {
    char host[HOST_NAME_SIZE];
    size_t target; /* the offset of the request's target */
    size_t fields; /* and of the line after the first */
    uint64_t content_length;
    bool chunked;
    bool leaves_http; /* CONNECT or Upgrade: another protocol may follow */
};

/* Each returns how many bytes it has read, 0 if more are needed, or -1. */

ssize_t http_read_head(const char *bytes, size_t length, struct http_head *head);
/* The line before a chunk. After the last one, whose `size` is 0, it reads the trailer too. */
ssize_t http_read_chunk_start(const char *bytes, size_t length, uint64_t *size);

bool http_is_token_letter(char letter);
