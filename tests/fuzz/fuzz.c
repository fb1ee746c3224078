#include "fuzz.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/json_text.h"

static struct arena input_arena;
static struct error input_error;
struct arena *const arena = &input_arena;
struct error *const err = &input_error;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void __asan_poison_memory_region(const volatile void *start, size_t size);
void *__real_arena_alloc(struct arena *owner, size_t count, size_t size);
void *__wrap_arena_alloc(struct arena *owner, size_t count, size_t size);

/* An overrun by one byte would otherwise end unseen in the arena's padding. */
void *__wrap_arena_alloc(struct arena *owner, size_t count, size_t size)
{
    char *object = __real_arena_alloc(owner, count, size);
    __asan_poison_memory_region(object + count * size, -(count * size) % alignof(max_align_t));
    return object;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    *err->message = '\0';
    fuzz(text_copy(arena, (const char *)data, size), size);
    arena_free(arena);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *promise)
{
    fprintf(stderr, "%s:%d: %s does not hold; the last error was \"%s\"\n", file, line, promise,
            err->message);
    abort();
}

bool accepted(int result)
{
    REQUIRE(result >= 0 || *err->message);
    return result >= 0;
}

struct json *parse_json(const char *text, size_t length)
{
    struct json *document = json_parse(arena, "input", text, length, err);
    REQUIRE(document || text_after(err->message, "input"));
    return document;
}
