/*
 * Reads the head of an HTTP/1 message, and the lines of a chunked body: RFC 9112. It refuses all
 * that two servers could read differently. Any bytes may be given.
 */
#pragma once

#include "profile/network_rule.h"

struct span {
    const char *at;
    size_t length;
};

struct http_head {
    char host[HOST_NAME_SIZE];
    struct span method;
    struct span path; /* the target, with its query, less any scheme and host */
    size_t target;    /* the offset of the whole target */
    size_t fields;    /* and of the line after the first */
    unsigned status;  /* of an answer, which has none of those above but `fields` */
    uint64_t content_length;
    bool has_framing, chunked;
    bool is_old;      /* HTTP/1.0 */
    bool leaves_http; /* CONNECT or Upgrade: another protocol may follow */
};

/* Each returns how many bytes it has read, 0 if more are needed, or -1. */

ssize_t http_read_head(const char *bytes, size_t length, struct http_head *head);
ssize_t http_read_answer_head(const char *bytes, size_t length, struct http_head *head);
/* The line before a chunk. After the last one, whose `size` is 0, it reads the trailer too. */
ssize_t http_read_chunk_start(const char *bytes, size_t length, uint64_t *size);

/* Takes a field from the lines of a head that has been read. Returns false at their end. */
bool http_next_field(struct span *lines, struct span *name, struct span *value);
/* HOST[:PORT]. `*port` is 0 for none. An address counts as a name that no rule for a name matches.
 */
bool http_read_authority(struct span text, char host[HOST_NAME_SIZE], unsigned *port);

bool http_is_token_letter(char letter);
