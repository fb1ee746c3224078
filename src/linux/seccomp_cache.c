#include "linux/seccomp_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"

#define ENTRY_PREFIX "filter-"

enum {
    ENTRY_LIMIT = 256 * 1024
};

/* An entry is this, the key, and the program. */
struct entry_header {
    uint64_t key_length;
    uint64_t program_checksum;
};

/* Finds damage, not forgery: only this user can write to the folder. */
static uint64_t checksum(const char *data, size_t length)
{
    uint64_t sum = length;
    for (size_t at = 0; at < length; at += sizeof(sum)) {
        uint64_t word = 0;
        memcpy(&word, data + at, length - at < sizeof(word) ? length - at : sizeof(word));
        sum = (sum ^ word) * 0x9e3779b97f4a7c15;
        sum ^= sum >> 32;
    }
    return sum;
}

static const char *entry_name(struct arena *arena, const struct buffer *key)
{
    return text_format(arena, ENTRY_PREFIX "%016" PRIx64, checksum(key->data, key->length));
}

bool seccomp_cache_find(struct arena *arena, int cache, const struct buffer *key,
                        struct buffer *program)
{
    AUTO_CLOSE int fd =
        openat(cache, entry_name(arena, key), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return false;

    struct entry_header header;
    size_t size = (size_t)status.st_size;
    size_t program_start = sizeof(header) + key->length;
    if (size <= program_start || size > ENTRY_LIMIT)
        return false;
    char *entry = arena_alloc(arena, size, 1);
    if (read(fd, entry, size) != status.st_size)
        return false;

    memcpy(&header, entry, sizeof(header));
    *program = (struct buffer){.data = entry + program_start, .length = size - program_start};
    return header.key_length == key->length &&
           memcmp(entry + sizeof(header), key->data, key->length) == 0 &&
           header.program_checksum == checksum(program->data, program->length);
}

/* A full cache is emptied, unfinished files too, so that a hit need not record its use. */
static void make_room(struct arena *arena, int cache)
{
    folder_entries entries = folder_list_or_empty(arena, cache, ".");
    string_list names = {0};
    VECTOR_FOREACH (entry, &entries)
        if (text_after(entry->name, ENTRY_PREFIX))
            VECTOR_PUSH(arena, &names, entry->name);
    if (names.count >= SECCOMP_CACHE_ENTRIES)
        VECTOR_FOREACH (name, &names)
            unlinkat(cache, *name, 0);
}

void seccomp_cache_store(struct arena *arena, int cache, const struct buffer *key,
                         const struct buffer *program)
{
    struct entry_header header = {key->length, checksum(program->data, program->length)};
    struct buffer entry = {0};
    buffer_add(arena, &entry, &header, sizeof(header));
    buffer_add(arena, &entry, key->data, key->length);
    buffer_add(arena, &entry, program->data, program->length);
    if (entry.length > ENTRY_LIMIT)
        return;

    make_room(arena, cache);
    struct error unimportant;
    if (file_replace(cache, entry_name(arena, key), 0600, entry.data, entry.length, &unimportant))
        return; /* It is compiled again next time. */
}
