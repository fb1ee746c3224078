/* Changing bytes of JSON mostly gives a syntax error, so half of the mutations change its tree. */
#include <stdlib.h>

#include "format/json_text.h"
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

typedef VECTOR(struct json *) value_list;

static size_t pick(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

static void collect(struct arena *memory, struct json *value, value_list *values)
{
    VECTOR_PUSH(memory, values, value);
    JSON_FOREACH (item, value)
        collect(memory, item, values);
}

static void change_one_value(struct arena *memory, struct json *document, unsigned *seed)
{
    static const char odd[] = "[null, true, 0, -1, 1.5, 4294967296, 18446744073709551615, \"\","
                              " \"/\", \"..\", [], {}, [null], [{}], [1]]";
    value_list values = {0};
    collect(memory, document, &values);
    struct json *changed = values.items[pick(seed, values.count)];
    if (pick(seed, 2)) {
        values.count = 0;
        collect(memory, json_parse(memory, "odd", odd, strlen(odd), err), &values);
    }
    struct json *other = json_copy(memory, values.items[pick(seed, values.count)]);

    if (changed->key && pick(seed, 4) == 0) {
        json_remove(changed->parent, changed->key);
    } else if (changed->type == JSON_ARRAY && pick(seed, 2)) {
        json_append(changed, changed->first ? json_copy(memory, changed->first) : other);
    } else {
        other->key = changed->key;
        other->next = changed->next;
        *changed = *other;
    }
}

/* The document is the whole input, or what follows its last NUL. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    AUTO_ARENA struct arena memory = {0};
    const uint8_t *nul = memrchr(data, '\0', size);
    size_t start = nul ? (size_t)(nul + 1 - data) : 0;
    struct json *document =
        pick(&seed, 2) ? json_parse(&memory, "input", (char *)data + start, size - start, err)
                       : NULL;
    if (!json_first(document))
        return LLVMFuzzerMutate(data, size, room);

    change_one_value(&memory, document, &seed);
    const char *text = json_format(&memory, document, JSON_COMPACT);
    size_t length = strlen(text);
    if (start + length > room)
        return size;
    memcpy(data + start, text, length); // NOLINT(bugprone-not-null-terminated-result)
    return start + length;
}
