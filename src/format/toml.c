/* TOML's grammar, and its rules on which table may be defined or added to where. */
#include "format/toml.h"

#include <search.h>

#include "format/toml_scanner.h"

struct parser {
    struct toml_scanner scanner;
    void *members; /* of all tables, in one balanced tree: no choice of keys makes it slow */
    size_t values;
};

/* One part of a dotted key. */
struct key {
    struct buffer name;
    struct toml_span span;
};

static int compare_members(const void *left, const void *right)
{
    const struct toml *a = left;
    const struct toml *b = right;
    if (a->parent != b->parent)
        return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
    if (a->key_length != b->key_length)
        return a->key_length < b->key_length ? -1 : 1;
    return memcmp(a->key, b->key, a->key_length);
}

static struct toml *find_member(struct parser *parser, struct toml *table, const struct key *key)
{
    struct toml wanted = {.parent = table, .key = key->name.data, .key_length = key->name.length};
    struct toml **found = tfind(&wanted, &parser->members, compare_members);
    return found ? *found : NULL;
}

static struct toml *add_item(struct parser *parser, struct toml *parent, enum toml_form form)
{
    struct toml_scanner *scanner = &parser->scanner;
    if (parent->depth >= TOML_DEPTH_LIMIT) {
        toml_report(scanner, scanner->at, "nested deeper than the limit of %d", TOML_DEPTH_LIMIT);
        return NULL;
    }
    if (++parser->values > TOML_VALUE_LIMIT) {
        toml_report(scanner, scanner->at, "more values than the limit of %d", TOML_VALUE_LIMIT);
        return NULL;
    }

    struct toml *item = ARENA_NEW(scanner->arena, struct toml);
    *item = (struct toml){.form = form, .parent = parent, .depth = parent->depth + 1};
    *(parent->last ? &parent->last->next : &parent->first) = item;
    parent->last = item;
    return item;
}

static struct toml *add_member(struct parser *parser, struct toml *table, const struct key *key,
                               enum toml_form form)
{
    struct toml *member = add_item(parser, table, form);
    if (!member)
        return NULL;
    member->key = key->name.data;
    member->key_length = key->name.length;
    member->span = member->key_span = key->span;
    if (!tsearch(member, &parser->members, compare_members)) {
        error_errno(parser->scanner.err, "read %s", parser->scanner.name);
        return NULL;
    }
    return member;
}

static struct toml *refuse_second(struct parser *parser, const struct toml *first,
                                  const struct key *key)
{
    struct toml_scanner *scanner = &parser->scanner;
    scanner->subject = first;
    toml_report(scanner, scanner->text + key->span.start,
                "already defined on line %u; write it in one place", first->span.line);
    return NULL;
}

static int scan_key(struct toml_scanner *scanner, struct key *key)
{
    toml_skip_spaces(scanner);
    const char *start = scanner->at;
    *key = (struct key){0};
    if (*start == '"' || *start == '\'') {
        if (toml_scan_string(scanner, false, &key->name) < 0)
            return -1;
    } else {
        size_t length =
            strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");
        if (length == 0)
            return toml_expected(scanner, "a key");
        buffer_add(scanner->arena, &key->name, start, length);
        scanner->at += length;
    }
    key->span = toml_span_from(scanner, start);
    toml_skip_spaces(scanner);
    return 0;
}

/*
 * The table that `key` leads into, made in `form` if it is new. A header passes through anything
 * but an inline value; a dotted key only through tables that no header has defined.
 */
static struct toml *enter(struct parser *parser, struct toml *table, const struct key *key,
                          enum toml_form form)
{
    struct toml *member = find_member(parser, table, key);
    if (!member)
        return add_member(parser, table, key, form);
    if (member->form == TOML_INLINE || (form == TOML_DOTTED && member->form == TOML_HEADED))
        return refuse_second(parser, member, key);
    if (form == TOML_DOTTED)
        member->form = TOML_DOTTED;
    return member->type == TOML_ARRAY ? member->last : member;
}

/* Reads a.b.c, and returns the table a.b with c in `last`. */
static struct toml *parse_dotted_key(struct parser *parser, struct toml *table, enum toml_form form,
                                     struct key *last)
{
    while (table && scan_key(&parser->scanner, last) == 0) {
        if (!toml_take(&parser->scanner, "."))
            return table;
        table = enter(parser, table, last, form);
    }
    return NULL;
}

static int parse_value(struct parser *parser, struct toml *value);

static int parse_assignment(struct parser *parser, struct toml *table)
{
    struct key key;
    table = parse_dotted_key(parser, table, TOML_DOTTED, &key);
    if (!table)
        return -1;
    const struct toml *first = find_member(parser, table, &key);
    struct toml *value =
        first ? refuse_second(parser, first, &key) : add_member(parser, table, &key, TOML_INLINE);
    if (!value)
        return -1;

    parser->scanner.subject = value;
    if (!toml_take(&parser->scanner, "="))
        return toml_expected(&parser->scanner, "\"=\"");
    toml_skip_spaces(&parser->scanner);
    return parse_value(parser, value);
}

static int parse_item(struct parser *parser, struct toml *array)
{
    struct toml *item = add_item(parser, array, TOML_INLINE);
    return item ? parse_value(parser, item) : -1;
}

/* What follows the opening bracket of an array or the opening brace of a table. */
static int parse_contents(struct parser *parser, struct toml *container, enum toml_type type)
{
    struct toml_scanner *scanner = &parser->scanner;
    bool is_array = type == TOML_ARRAY;
    const char *closer = is_array ? "]" : "}";
    container->type = type;
    do {
        toml_skip_blank_lines(scanner);
        if (*scanner->at == *closer)
            break;
        if ((is_array ? parse_item : parse_assignment)(parser, container) < 0)
            return -1;
        scanner->subject = container;
        toml_skip_blank_lines(scanner);
    } while (toml_take(scanner, ","));

    if (!toml_take(scanner, closer))
        return toml_expected(scanner, is_array ? "\",\" or \"]\"" : "\",\" or \"}\"");
    return 0;
}

static int parse_string(struct toml_scanner *scanner, struct toml *value)
{
    struct buffer content;
    if (toml_scan_string(scanner, true, &content) < 0)
        return -1;
    value->type = TOML_STRING;
    value->text = content.data;
    value->length = content.length;
    return 0;
}

static int parse_value(struct parser *parser, struct toml *value)
{
    struct toml_scanner *scanner = &parser->scanner;
    value->span = toml_span_from(scanner, scanner->at);

    int result = 0;
    if (toml_take(scanner, "["))
        result = parse_contents(parser, value, TOML_ARRAY);
    else if (toml_take(scanner, "{"))
        result = parse_contents(parser, value, TOML_TABLE);
    else if (*scanner->at == '"' || *scanner->at == '\'')
        result = parse_string(scanner, value);
    else
        result = toml_scan_scalar(scanner, value);
    value->span.end = (uint32_t)(scanner->at - scanner->text);
    return result;
}

static struct toml *define_table(struct parser *parser, struct toml *parent, const struct key *key)
{
    struct toml *table = find_member(parser, parent, key);
    if (!table)
        return add_member(parser, parent, key, TOML_HEADED);
    if (table->form != TOML_IMPLIED)
        return refuse_second(parser, table, key);
    table->form = TOML_HEADED;
    return table;
}

static struct toml *append_table(struct parser *parser, struct toml *parent, const struct key *key)
{
    struct toml *array = find_member(parser, parent, key);
    if (array && (array->type != TOML_ARRAY || array->form != TOML_HEADED))
        return refuse_second(parser, array, key);
    if (!array)
        array = add_member(parser, parent, key, TOML_HEADED);
    if (!array)
        return NULL;
    array->type = TOML_ARRAY;
    return add_item(parser, array, TOML_HEADED);
}

/* Returns the table that the following lines belong to. */
static struct toml *parse_header(struct parser *parser, struct toml *root)
{
    struct toml_scanner *scanner = &parser->scanner;
    struct toml_span span = toml_span_from(scanner, scanner->at);
    bool is_array = text_after(scanner->at, "[[");
    scanner->at += is_array ? 2 : 1;

    struct key key;
    struct toml *parent = parse_dotted_key(parser, root, TOML_IMPLIED, &key);
    if (!parent)
        return NULL;
    if (!toml_take(scanner, is_array ? "]]" : "]")) {
        toml_report_unexpected(scanner, is_array ? "\"]]\"" : "\"]\"");
        return NULL;
    }

    struct toml *table = (is_array ? append_table : define_table)(parser, parent, &key);
    span.end = (uint32_t)(scanner->at - scanner->text);
    if (table)
        table->span = span;
    return table;
}

static int parse_document(struct parser *parser, struct toml *root)
{
    struct toml_scanner *scanner = &parser->scanner;
    struct toml *table = root;
    for (toml_skip_blank_lines(scanner); *scanner->at; toml_skip_blank_lines(scanner)) {
        scanner->subject = NULL;
        if (*scanner->at == '[')
            table = parse_header(parser, root);
        else if (parse_assignment(parser, table) < 0)
            return -1;
        if (!table)
            return -1;

        toml_skip_comment(scanner);
        if (*scanner->at && !toml_take_newline(scanner))
            return toml_expected(scanner, "the end of the line");
    }
    return 0;
}

static void leave_in_arena(void *member)
{
    (void)member;
}

const struct toml *toml_parse(struct arena *arena, const char *name, const char *text,
                              size_t length, struct error *err)
{
    struct parser parser = {.scanner = {.arena = arena, .err = err, .name = name}};
    if (toml_scanner_start(&parser.scanner, text, length) < 0)
        return NULL;

    struct toml *root = ARENA_NEW(arena, struct toml);
    root->form = TOML_HEADED;
    int result = parse_document(&parser, root);
    tdestroy(parser.members, leave_in_arena);
    return result < 0 ? NULL : root;
}
