/* What a job sends on a connection that a name opened: ClientHellos, HTTP heads and chunks. */
#include <sys/param.h>

#include "fuzz.h"
#include "network/client_hello.h"
#include "network/inspector.h"
#include "network/proxy.h"

static const uint8_t *exact_copy(const char *bytes, size_t length)
{
    return memcpy(arena_alloc(arena, length, 1), bytes, length);
}

/* Returns the names that were passed, or NULL if it was refused. */
static const char *follow(const char *stream, size_t length, size_t step)
{
    static const uint8_t retry[SERVER_HELLO_START] = {TLS_HANDSHAKE, [11] = 0xcf, 0x21, 0xad, 0x74,
                                                      0xe5,          0x9a,        0x61, 0x11};
    struct inspector inspector = {0};
    string_list names = {0};
    for (size_t passed = 0, shown = 0; passed < length;) {
        struct inspection found = {0};
        if (shown > passed)
            found = inspect_client(&inspector, exact_copy(stream + passed, shown - passed),
                                   shown - passed);
        if (found.problem)
            return NULL;
        if (!found.length && shown == length)
            break;
        REQUIRE(!*found.head.host || is_host_name(found.head.host) || strchr(found.head.host, ':'));
        REQUIRE(found.head_length <= shown - MIN(passed, shown));
        if (*found.head.host)
            VECTOR_PUSH(arena, &names, text_duplicate(arena, found.head.host));
        if (found.head_length)
            proxy_rewrite_head(arena, "", "a", stream + passed, found.head_length, &found.head);
        if (inspector_awaits_server(&inspector))
            inspect_server(&inspector, retry, sizeof(retry));
        passed += MIN(found.length, length - passed);
        shown = found.length ? shown : MIN(shown + step, length);
    }
    return text_join(arena, &names, " ");
}

void fuzz(char *input, size_t length)
{
    /* No way of splitting the bytes gets a name past unseen. */
    const char *whole = follow(input, length, length);
    const char *split = follow(input, length, 1 + length / 64);
    REQUIRE(!whole || !split || text_equal(whole, split));

    unsigned status = 0;
    REQUIRE(proxy_read_answer((const char *)exact_copy(input, length), length, &status) <=
            (ssize_t)length);
}
