/* Any bytes as TOML. */
#include "format/toml.h"
#include "fuzz.h"

static void require_same(const struct toml *a, const struct toml *b)
{
    REQUIRE(b && a->type == b->type && a->length == b->length);
    REQUIRE(!a->text || memcmp(a->text, b->text, a->length) == 0);
    const struct toml *other = b->first;
    TOML_FOREACH (item, a) {
        require_same(item, other);
        REQUIRE(item->key_length == other->key_length);
        REQUIRE(!item->key || memcmp(item->key, other->key, item->key_length) == 0);
        other = other->next;
    }
    REQUIRE(!other);
}

static const struct toml *reparse(const char *text)
{
    const struct toml *root = toml_parse(arena, "again", text, strlen(text), err);
    REQUIRE(root);
    return root;
}

/* An edit replaces the span of a value, so that must be the value and no more. */
static void check_spans(const struct toml *value, const char *text, size_t length)
{
    struct toml_span span = value->span;
    REQUIRE(span.start <= span.end && span.end <= length);
    if (value->form == TOML_INLINE) {
        int size = (int)(span.end - span.start);
        require_same(value, reparse(text_format(arena, "a=%.*s", size, text + span.start))->first);
        return;
    }
    TOML_FOREACH (item, value)
        check_spans(item, text, length);
}

void fuzz(char *input, size_t length)
{
    const struct toml *root = toml_parse(arena, "input", input, length, err);
    if (!root) {
        REQUIRE(text_after(err->message, "input"));
        return;
    }
    check_spans(root, input, length);
    if (!strchr(input, '\r')) {
        string_list lines = text_split(arena, input, '\n');
        require_same(root, reparse(text_join(arena, &lines, "\r\n")));
    }
}
