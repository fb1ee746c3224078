#include "trace/listed_names.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "network/inspector.h"
#include "network/names.h"

enum {
    FILE_LIMIT = 64 * 1024 * 1024
};

static void add_once(struct arena *arena, string_list *list, const char *name)
{
    if (!string_list_has(list, name))
        VECTOR_PUSH(arena, list, text_duplicate(arena, name));
}

static void note_mentioned(struct arena *arena, const struct task *task,
                           struct listed_address *listed)
{
    AUTO_ARENA struct arena scratch = {0};
    struct buffer line = file_read_or_empty(
        &scratch, AT_FDCWD, text_format(&scratch, "/proc/%d/cmdline", task->id), FILE_LIMIT);
    for (size_t start = 0, end; start < line.length; start = end + 1) {
        for (end = start; isalnum((unsigned char)line.data[end]) ||
                          (line.data[end] && strchr("-_.", line.data[end]));)
            end++;
        char word[HOST_NAME_SIZE];
        if (host_name_normalize(line.data + start, end - start, word) &&
            string_list_has(listed->all, word))
            add_once(arena, &listed->mentioned, word);
    }
}

struct listed_address *listed_names_connect(struct listed_names *names, const struct task *task,
                                            const struct subnet *address)
{
    struct arena *arena = names->arena;
    if (!names->is_read)
        names->hosts =
            hosts_parse(arena, file_read_or_empty(arena, AT_FDCWD, "/etc/hosts", FILE_LIMIT).data);
    names->is_read = true;
    AUTO_ARENA struct arena scratch = {0};
    const char *text = subnet_address(&scratch, address);
    const string_list *all = map_get(&names->hosts, text);
    if (!all || !all->count || subnet_is_loopback(address))
        return NULL;
    struct listed_address *listed = NULL;
    VECTOR_FOREACH (each, &names->reached)
        listed = (*each)->all == all ? *each : listed;
    if (!listed) {
        listed = ARENA_NEW(arena, struct listed_address);
        *listed = (struct listed_address){text_duplicate(arena, text), .all = all};
        VECTOR_PUSH(arena, &names->reached, listed);
    }
    if (all->count == 1)
        return NULL;
    note_mentioned(arena, task, listed);
    return listed;
}

void listed_names_write(struct listed_names *names, struct listed_address *listed,
                        const uint8_t *bytes, size_t length)
{
    struct inspection found = inspect_client(&(struct inspector){0}, bytes, length);
    if (string_list_has(listed->all, found.head.host))
        add_once(names->arena, &listed->sent, found.head.host);
    listed->sent_no_name |= found.length && !*found.head.host;
}

string_list listed_names_used(const struct listed_address *listed)
{
    if (listed->sent.count || listed->mentioned.count)
        return listed->sent.count ? listed->sent : listed->mentioned;
    return (string_list){listed->all->items,
                         .count = listed->sent_no_name ? 1 : listed->all->count};
}
