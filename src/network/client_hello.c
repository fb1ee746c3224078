#include "network/client_hello.h"

#include "base/bytes.h"

enum {
    CLIENT_HELLO = 1,
    MESSAGE_HEADER_SIZE = 4,
    MESSAGE_SIZE_LIMIT = 16 * 1024,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    SERVER_NAME = 0,
};

/* What is left to read. `at` becomes NULL once more was asked for than there is. */
struct cursor {
    const uint8_t *at;
    size_t left;
};

static struct cursor take(struct cursor *from, size_t size)
{
    if (!from->at || size > from->left)
        return *from = (struct cursor){0};
    struct cursor taken = {from->at, size};
    *from = (struct cursor){from->at + size, from->left - size};
    return taken;
}

static size_t take_number(struct cursor *from, size_t size)
{
    struct cursor digits = take(from, size);
    size_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

/* Bytes that follow their count. */
static struct cursor take_vector(struct cursor *from, size_t count_size)
{
    return take(from, take_number(from, count_size));
}

static bool read_name(struct cursor extension, char name[HOST_NAME_SIZE])
{
    struct cursor list = take_vector(&extension, 2);
    bool is_host = take_number(&list, 1) == 0;
    struct cursor text = take_vector(&list, 2);
    return is_host && text.at && !list.left && !extension.left &&
           host_name_normalize((const char *)text.at, text.left, name);
}

static bool find_name(struct cursor hello, char name[HOST_NAME_SIZE])
{
    take(&hello, MESSAGE_HEADER_SIZE + VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1); /* session */
    take_vector(&hello, 2); /* ciphers */
    take_vector(&hello, 1); /* compressions */
    struct cursor extensions = take_vector(&hello, 2);
    bool found = false;
    while (extensions.left) {
        size_t type = take_number(&extensions, 2);
        struct cursor data = take_vector(&extensions, 2);
        if (type == SERVER_NAME && (found || !read_name(data, name)))
            return false;
        found |= type == SERVER_NAME;
    }
    return found && extensions.at && !hello.left;
}

ssize_t client_hello_read(const uint8_t *bytes, size_t length, char name[HOST_NAME_SIZE])
{
    uint8_t message[MESSAGE_SIZE_LIMIT];
    size_t have = 0, wanted = sizeof(message);
    struct cursor records = {bytes, length};
    while (have < wanted) {
        if (records.left < TLS_HEADER_SIZE)
            return 0;
        size_t size = bytes_read16(records.at + 3);
        if (records.at[0] != TLS_HANDSHAKE || !size || size > wanted - have)
            return -1;
        struct cursor record = take(&records, TLS_HEADER_SIZE + size);
        if (!record.at)
            return 0;
        memcpy(message + have, record.at + TLS_HEADER_SIZE, size);
        have += size;
        if (have >= MESSAGE_HEADER_SIZE)
            wanted = MESSAGE_HEADER_SIZE + take_number(&(struct cursor){message + 1, 3}, 3);
        if (message[0] != CLIENT_HELLO || wanted > sizeof(message) || have > wanted)
            return -1;
    }
    return find_name((struct cursor){message, have}, name) ? (ssize_t)(length - records.left) : -1;
}

bool server_hello_is_retry(const uint8_t start[SERVER_HELLO_START])
{
    /* In place of its random bytes it has the SHA-256 of "HelloRetryRequest". */
    static const uint8_t retry[] = {0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11};
    return memcmp(start + TLS_HEADER_SIZE + MESSAGE_HEADER_SIZE + 2, retry, sizeof(retry)) == 0;
}
