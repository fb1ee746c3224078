#include "profile/credential.h"

#include <ctype.h>
#include <fnmatch.h>

enum {
    NAME_POSITION = 3,
    FIRST_FREE_DESCRIPTOR = 3,
};

static bool is_made_of(const char *text, const char *signs)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || (*at && strchr(signs, *at)))
        at++;
    return *text && !*at;
}

int credential_check_name(const char *name, struct error *err)
{
    return is_made_of(name, "-_")
               ? 0
               : error_set(err, "a credential's name has only letters, digits, \"-\" and \"_\"");
}

/* The number of the descriptor that the source names, or NULL. */
static const char *descriptor_in(const char *source)
{
    if (text_equal(source, "file:/dev/stdin"))
        return "0";
    /* The paths are how bash and zsh name the output of <(COMMAND). */
    return text_after(source, "fd:")
               ?: text_after(source, "file:/dev/fd/") ?: text_after(source, "file:/proc/self/fd/");
}

int credential_parse(struct arena *arena, const char *text, struct credential *credential,
                     struct error *err)
{
    const char *source = text_after(strchrnul(text, '='), "=") ?: "";
    *credential = (struct credential){.name = text_copy(arena, text, strcspn(text, "="))};
    uint64_t number = 0;
    if ((credential->place = descriptor_in(source))) {
        if (!text_to_uint(credential->place, INT32_MAX, &number) || number < FIRST_FREE_DESCRIPTOR)
            return error_set(err, "use a descriptor from 3 up, as the job has the others");
        credential->source = SOURCE_DESCRIPTOR;
        credential->descriptor = (int)number;
    } else if ((credential->place = text_after(source, "file:")) && *credential->place) {
        credential->source = SOURCE_FILE;
    } else if (!(credential->place = text_after(source, "env:")) ||
               !is_made_of(credential->place, "_")) {
        return error_set(err, "expected where the secret is: env:VARIABLE, file:PATH or fd:N");
    }
    return credential_check_name(credential->name, err);
}

const char *credential_file(const char *text)
{
    return text_after(strchrnul(text, '='), "=file:");
}

const char *credential_with_file(struct arena *arena, const char *text, const char *path)
{
    return text_format(arena, "%.*s=file:%s", (int)strcspn(text, "="), text, path);
}

static int parse_shape(const char *word, struct auth_rule *rule, struct error *err)
{
    if (text_equal(word, "bearer"))
        return 0;
    if ((rule->argument = text_after(word, "basic:"))) {
        rule->shape = SHAPE_BASIC;
        return strchr(rule->argument, ':') ? error_set(err, "a user's name cannot hold \":\"") : 0;
    }
    rule->shape = text_after(word, "query:") ? SHAPE_QUERY : SHAPE_HEADER;
    rule->argument =
        text_after(word, "query:") ?: text_after(word, "header:") ?: text_after(word, "apikey:");
    if (!rule->argument || !is_made_of(rule->argument, "-_."))
        return error_set(err, "the shape is bearer, basic:USER, header:FIELD or query:NAME");
    static const char *const framing[] = {"host",    "content-length", "transfer-encoding",
                                          "upgrade", "connection",     "proxy-*"};
    for (size_t i = 0; i < ARRAY_LENGTH(framing) && rule->shape == SHAPE_HEADER; i++)
        if (fnmatch(framing[i], rule->argument, FNM_CASEFOLD) == 0)
            return error_set(err, "%s says where a request goes or ends; name another field",
                             rule->argument);
    return 0;
}

int auth_rule_parse(struct arena *arena, const char *text, struct auth_rule *rule,
                    struct error *err)
{
    string_list words = http_rule_words(arena, text);
    const char *mode = words.count > NAME_POSITION + 1 ? words.items[NAME_POSITION + 1] : "replace";
    *rule = (struct auth_rule){.add_only = text_equal(mode, "add-only")};
    if (words.count <= NAME_POSITION || words.count > NAME_POSITION + 2 ||
        !(rule->add_only || text_equal(mode, "replace")))
        return error_set(err, "expected METHOD HOST[/PATH] SHAPE, as in \"* example.com bearer\"; "
                              "after the flag then the credential's name; then perhaps add-only");
    rule->credential = words.items[NAME_POSITION];
    const char *requests = text_format(arena, "%s %s", words.items[0], words.items[1]);
    if (http_rule_parse(arena, requests, &rule->requests, err) < 0 ||
        parse_shape(words.items[2], rule, err) < 0)
        return -1;
    if (network_rule_is_wide(&rule->requests.host))
        return error_set(err, "the secret would go to every host; name the one that it is for");
    return credential_check_name(rule->credential, err);
}

const char *auth_rule_add_name(struct arena *arena, const char *text, const char *name)
{
    string_list words = http_rule_words(arena, text);
    if (words.count >= NAME_POSITION)
        words.items[2] = text_format(arena, "%s %s", words.items[2], name);
    return text_join(arena, &words, " ");
}

const char *auth_rule_drop_name(struct arena *arena, const char *text, const char **name)
{
    string_list words = http_rule_words(arena, text);
    *name = words.items[NAME_POSITION];
    words.items[NAME_POSITION] = words.items[NAME_POSITION + 1];
    words.count--;
    return text_join(arena, &words, " ");
}

void credential_write_dummy(char *dummy, size_t length)
{
    static const char pattern[] = "sandlock-dummy-";
    for (size_t i = 0; i < length; i++)
        dummy[i] = pattern[i % strlen(pattern)];
}
