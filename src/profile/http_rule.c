#include "profile/http_rule.h"

#include <ctype.h>
#include <strings.h>

enum {
    RULE_LENGTH_LIMIT = 4096,
};

struct profile_numbers profile_http_ports(struct arena *arena, const struct profile *policy)
{
    struct profile_numbers ports = {0};
    VECTOR_EXTEND(arena, &ports.values, &policy->http.ports.values);
    if (!ports.values.count)
        VECTOR_PUSH(arena, &ports.values, HTTP_PORT);
    /* In sandlock's profiles, naming a CA is what adds this port. */
    if (!policy->http.ports.values.count || policy->config.http_ca.value ||
        policy->config.http_inject_ca.count)
        VECTOR_PUSH(arena, &ports.values, HTTPS_PORT);
    return ports;
}

string_list http_rule_words(struct arena *arena, const char *text)
{
    string_list words = {0};
    char *rest = text_duplicate(arena, text);
    for (const char *word; (word = strsep(&rest, " \t"));)
        if (*word)
            VECTOR_PUSH(arena, &words, word);
    return words;
}

bool is_http_method(const char *text)
{
    return *text && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")];
}

static int parse_method(struct arena *arena, const char *word, struct http_rule *rule,
                        struct error *err)
{
    char *method = text_duplicate(arena, word);
    for (char *at = method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (text_equal(method, "*"))
        return 0;
    if (!is_http_method(method))
        return error_set(err, "the method is one word, such as GET, or *; write a rule for each");
    if (text_equal(method, "CONNECT"))
        return error_set(err, "CONNECT is always refused, as no rule could bind its tunnel");
    rule->method = method;
    return 0;
}

static int parse_path(struct arena *arena, const char *text, struct http_rule *rule,
                      struct error *err)
{
    if (strchr(text, '?'))
        return error_set(err, "the query takes no part, so this would never match; remove it");
    const char *star = strchr(text, '*');
    if (star && star[1])
        return error_set(err, "a * stands only at the end of a path; write %%2A for a star");
    struct http_path path;
    const char *problem = http_path_read(arena, text, strlen(text), &path);
    if (problem)
        return error_set(err, "a request whose path has %s is refused, so this would never match",
                         problem);
    size_t length = strlen(path.decoded);
    rule->is_prefix = star;
    rule->path = text_copy(arena, path.decoded, length - (star || path.decoded[length - 1] == '/'));
    return 0;
}

static int parse_rule(struct arena *arena, const char *text, struct http_rule *rule,
                      struct error *err)
{
    if (strlen(text) > RULE_LENGTH_LIMIT)
        return error_set(err, "it is longer than the limit of %d bytes", RULE_LENGTH_LIMIT);
    string_list words = http_rule_words(arena, text);
    if (words.count != 2 || strchr("/:", *words.items[1]))
        return error_set(err, "expected METHOD HOST[/PATH], as in \"GET example.com/*\"");
    const char *target = words.items[1], *path = strchrnul(target, '/');
    if (*path && path[-1] == ':')
        return error_set(err, "a rule has no scheme; write the host and the path alone");
    if (parse_method(arena, words.items[0], rule, err) < 0 ||
        network_rule_parse(arena, text_copy(arena, target, (size_t)(path - target)), RULE_ALLOWS,
                           &rule->host, err) < 0)
        return -1;
    return parse_path(arena, *path ? path : "/*", rule, err);
}

int http_rule_parse(struct arena *arena, const char *text, struct http_rule *rule,
                    struct error *err)
{
    *rule = (struct http_rule){.text = text};
    return parse_rule(arena, text, rule, err) < 0 ? error_context(err, "\"%.100s\"", text) : 0;
}

static bool covers(const struct http_rule *rule, enum rule_sense sense, const char *path)
{
    int (*compare)(const char *, const char *, size_t) =
        sense == RULE_DENIES ? strncasecmp : strncmp;
    size_t length = strlen(rule->path);
    if (compare(path, rule->path, length) == 0)
        return rule->is_prefix || !path[length] || text_equal(path + length, "/");
    /* Servers answer for a folder without its slash too. */
    return sense == RULE_DENIES && rule->path[length - 1] == '/' && strlen(path) == length - 1 &&
           compare(path, rule->path, length - 1) == 0;
}

bool http_rule_covers_path(const struct http_rule *rule, enum rule_sense sense,
                           const struct http_path *path)
{
    return covers(rule, sense, path->decoded) ||
           (sense == RULE_DENIES && covers(rule, sense, path->without_parameters));
}
