#include "network/names.h"

#include "profile/network_rule.h"

enum {
    GENERATION_SIZE = 16384,
    NAMES_OF_ONE_ADDRESS = 256,
    STAND_IN_COUNT = 1 << 17,
};

static const struct subnet stand_in_range = {AF_INET, 15, {198, 18}};

static void make_room(struct names *names)
{
    if (names->newer.entries < GENERATION_SIZE)
        return;
    arena_free(&names->older.arena);
    names->older = names->newer;
    names->newer = (struct generation){0};
}

void names_add(struct names *names, const struct subnet *address, const char *name)
{
    make_room(names);
    AUTO_ARENA struct arena scratch = {0};
    struct generation *newer = &names->newer;
    string_list *list = map_ensure(&newer->arena, &newer->by_address,
                                   subnet_address(&scratch, address), sizeof(*list));
    size_t at = 0;
    while (at < list->count && !text_equal(list->items[at], name))
        at++;
    if (at == list->count) {
        newer->entries++;
        VECTOR_PUSH(&newer->arena, list, text_duplicate(&newer->arena, name));
    }
    const char *kept = list->items[at];
    memmove(list->items + 1, list->items, at * sizeof(*list->items));
    list->items[0] = kept;
    if (list->count > NAMES_OF_ONE_ADDRESS)
        list->count--;
}

void names_find(struct arena *arena, const struct names *names, const struct subnet *address,
                string_list *found)
{
    const char *key = subnet_address(arena, address);
    const string_list *lists[] = {map_get(&names->newer.by_address, key),
                                  map_get(&names->older.by_address, key)};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        if (lists[i])
            VECTOR_EXTEND(arena, found, lists[i]);
}

struct subnet names_stand_in(struct names *names, const char *name)
{
    make_room(names);
    struct generation *newer = &names->newer;
    struct subnet *address = map_ensure(&newer->arena, &newer->stand_ins, name, sizeof(*address));
    if (!address->family) {
        uint32_t number = ++names->stand_ins_given % STAND_IN_COUNT;
        *address = (struct subnet){
            AF_INET, 32, {198, 18 + (number >> 16), (uint8_t)(number >> 8), (uint8_t)number}};
    }
    names_add(names, address, name);
    return *address;
}

bool names_is_stand_in(const struct names *names, const struct subnet *address)
{
    return names->stand_ins_given && subnet_contains(&stand_in_range, address);
}

static string_list words_before_comment(struct arena *arena, char *line)
{
    string_list words = {0};
    line = strsep(&line, "#;");
    for (char *word; (word = strsep(&line, " \t\r"));)
        if (*word)
            VECTOR_PUSH(arena, &words, word);
    return words;
}

static void add_host_names(struct arena *arena, const string_list *words, string_list *names)
{
    for (size_t i = 1; i < words->count; i++) {
        char name[HOST_NAME_SIZE];
        if (host_name_normalize(words->items[i], strlen(words->items[i]), name))
            VECTOR_PUSH(arena, names, text_duplicate(arena, name));
    }
}

struct map hosts_parse(struct arena *arena, char *text)
{
    struct map by_address = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        AUTO_ARENA struct arena scratch = {0};
        string_list words = words_before_comment(&scratch, line);
        struct subnet address;
        if (words.count && subnet_parse(words.items[0], &address) && *address.bytes)
            add_host_names(arena, &words,
                           map_ensure(arena, &by_address, subnet_address(&scratch, &address),
                                      sizeof(string_list)));
    }
    return by_address;
}

struct resolver_file resolver_file_parse(struct arena *arena, char *text)
{
    struct resolver_file file = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        string_list words = words_before_comment(arena, line);
        struct subnet server;
        if (words.count < 2)
            continue;
        const char *key = words.items[0], *value = words.items[1];
        if (text_equal(key, "search") || text_equal(key, "domain"))
            add_host_names(arena, &words, &file.search);
        else if (text_equal(key, "nameserver") &&
                 subnet_parse(text_copy(arena, value, strcspn(value, "%/")), &server))
            VECTOR_PUSH(arena, &file.nameservers, server);
    }
    return file;
}
