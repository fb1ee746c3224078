#include "git/index.h"

#include "base/path.h"

#include <sys/stat.h>

enum {
    INDEX_LIMIT = 1024 * 1024 * 1024,
    GITLINK_TYPE = 0160000,
    BEFORE_MODE = 24,
    AFTER_MODE = 12, /* up to the object's id */
    LONG_NAME = 0xfff,
    EXTENDED_FLAGS = 0x4000,
    ASSUME_UNCHANGED = 0x8000,
    SKIP_WORKTREE = 0x4000, /* among the extended flags */
    PATH_LIMIT = 8192,      /* twice what can be checked out */
};

/* Reading past the end sets `damaged`, and gives zeros. */
struct cursor {
    const char *next, *end;
    bool damaged;
};

struct index {
    struct arena *arena;
    struct cursor bytes;
    size_t id_size;
    uint64_t version, count;
    struct buffer name;    /* of the last entry, which version 4 builds on */
    struct cursor meaning; /* its id and flags */
    uint64_t mode;
    bool is_passed_over;
};

/* What a split index does to an entry of its shared one. */
enum change {
    UNCHANGED,
    NO_GITLINK,
    GITLINK,
};
typedef VECTOR(enum change) change_list;

static size_t left(const struct cursor *bytes)
{
    return (size_t)(bytes->end - bytes->next);
}

static struct cursor take_bytes(struct cursor *bytes, uint64_t count)
{
    bytes->damaged |= count > left(bytes);
    struct cursor taken = {bytes->next, bytes->next + (bytes->damaged ? 0 : count), bytes->damaged};
    bytes->next = taken.end;
    return taken;
}

static uint64_t take_number(struct cursor *bytes, size_t size)
{
    uint64_t number = 0;
    for (struct cursor taken = take_bytes(bytes, size); taken.next < taken.end; taken.next++)
        number = number << 8 | (unsigned char)*taken.next;
    return number;
}

static bool take_signature(struct cursor *bytes, const char *signature)
{
    struct cursor taken = take_bytes(bytes, 4);
    return !taken.damaged && memcmp(taken.next, signature, 4) == 0;
}

/* Seven bits a byte, in the form that gitformat-pack(5) gives for offsets. */
static uint64_t take_offset(struct cursor *bytes)
{
    uint64_t byte = take_number(bytes, 1), number = byte & 0x7f;
    while (byte & 0x80 && number < PATH_LIMIT) {
        byte = take_number(bytes, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

/* Returns whether it is a gitlink, and leaves its name in the index. */
static bool take_entry(struct index *index)
{
    struct cursor *bytes = &index->bytes;
    const char *start = bytes->next;
    take_bytes(bytes, BEFORE_MODE);
    index->mode = take_number(bytes, 4);
    bool is_gitlink = (index->mode & S_IFMT) == GITLINK_TYPE;
    take_bytes(bytes, AFTER_MODE);
    index->meaning = take_bytes(bytes, index->id_size);
    uint64_t flags = take_number(bytes, 2);
    uint64_t extended = take_number(bytes, flags & EXTENDED_FLAGS ? 2 : 0);
    index->meaning.end = bytes->next;
    index->is_passed_over = flags & ASSUME_UNCHANGED || extended & SKIP_WORKTREE;

    uint64_t dropped = index->version == 4 ? take_offset(bytes) : index->name.length;
    bytes->damaged |= dropped > index->name.length;
    struct cursor added = take_bytes(bytes, strnlen(bytes->next, left(bytes)));
    take_bytes(bytes, index->version == 4 ? 1 : 8 - (size_t)(bytes->next - start) % 8);
    if (bytes->damaged)
        return false;
    index->name.length -= dropped;
    buffer_add(index->arena, &index->name, added.next, left(&added));

    /* git goes by the length in the flags, so another one would show it other entries. */
    size_t length = index->name.length;
    bytes->damaged = (flags & LONG_NAME) != (length < LONG_NAME ? length : LONG_NAME);
    bytes->damaged |= length > PATH_LIMIT;
    return is_gitlink;
}

static void add_path(struct index *index, string_list *paths, size_t length)
{
    const char *path = text_copy(index->arena, index->name.data, length);
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    index->bytes.damaged |= !*name || text_equal(name, ".") || text_equal(name, "..");
    VECTOR_PUSH(index->arena, paths, path);
}

/* Entries are sorted, so a folder is new unless the last one added is it, or lies in it. */
static void add_entry(struct index *index, bool is_gitlink, struct git_index *paths)
{
    const char *name = index->name.data;
    const char *last = paths->folders.count ? paths->folders.items[paths->folders.count - 1] : "";
    size_t known = strlen(last);
    for (const char *end = name; !index->bytes.damaged && (end = strchr(end, '/')); end++) {
        size_t length = (size_t)(end - name);
        if (!length || length > known || memcmp(last, name, length) != 0 ||
            (last[length] && last[length] != '/'))
            add_path(index, &paths->folders, length);
    }
    if (is_gitlink)
        add_path(index, &paths->gitlinks, index->name.length);
    if (!paths->in_detail)
        return;
    if (!index->is_passed_over)
        VECTOR_PUSH(index->arena, &paths->files, text_duplicate(index->arena, name));
    const uint64_t parts[] = {paths->digest, index->mode, text_hash(name, index->name.length),
                              text_hash(index->meaning.next, left(&index->meaning))};
    paths->digest = text_hash((const char *)parts, sizeof(parts));
}

static int open_index(struct index *index, git_file_reader *read, const void *context,
                      const char *name, struct error *err)
{
    struct buffer content;
    if (read(context, index->arena, name, INDEX_LIMIT, &content, err) < 0)
        return -1;
    index->bytes = (struct cursor){content.data, content.data + content.length, false};
    bool signed_right = take_signature(&index->bytes, "DIRC");
    index->version = take_number(&index->bytes, 4);
    index->count = take_number(&index->bytes, 4);
    if (!signed_right || index->version < 2 || index->version > 4 || index->count > content.length)
        return error_set(err, "%s is no git index of version 2, 3 or 4", name);
    return 0;
}

/* The content of the extension that names a shared index; empty without one. */
static struct cursor take_link(struct index *index)
{
    struct cursor *bytes = &index->bytes, link = {bytes->end, bytes->end, false};
    while (!bytes->damaged && left(bytes) > index->id_size) {
        bool is_link = take_signature(bytes, "link");
        struct cursor content = take_bytes(bytes, take_number(bytes, 4));
        if (is_link)
            link = content;
    }
    return link;
}

/*
 * An EWAH bitmap of positions in the shared index. Each set bit takes the next of `replacements`,
 * or stands for a removal where that is NULL.
 */
static void take_bitmap(struct cursor *bytes, const change_list *replacements, change_list *changes)
{
    take_bytes(bytes, 4);
    struct cursor words = take_bytes(bytes, 8 * take_number(bytes, 4));
    take_bytes(bytes, 4);

    uint64_t run = 0, literals = 0, filler = 0;
    size_t used = 0;
    for (size_t position = 0; position < changes->count; position += 64) {
        while (!run && !literals && left(&words)) {
            uint64_t marker = take_number(&words, 8);
            filler = marker & 1 ? UINT64_MAX : 0;
            run = marker >> 1 & UINT32_MAX;
            literals = marker >> 33;
        }
        if (!run && !literals)
            break;
        uint64_t word = run ? filler : take_number(&words, 8);
        --*(run ? &run : &literals);
        for (size_t i = position; word && i < changes->count; i++, word >>= 1)
            if (word & 1)
                changes->items[i] = replacements && used < replacements->count
                                        ? replacements->items[used++]
                                        : NO_GITLINK;
    }
}

static const char *take_shared_name(struct index *index, struct cursor *link)
{
    const char *name = "sharedindex.";
    bool is_null = true;
    for (size_t i = 0; i < index->id_size; i++) {
        uint64_t byte = take_number(link, 1);
        is_null &= !byte;
        name = text_format(index->arena, "%s%02x", name, (unsigned)byte);
    }
    return is_null ? NULL : name;
}

int git_index_read(struct arena *arena, const char *folder, size_t id_size, git_file_reader *read,
                   const void *context, struct git_index *paths, struct error *err)
{
    struct index index = {.arena = arena, .id_size = id_size}, shared = index;
    change_list replacements = {0};
    *paths = (struct git_index){.in_detail = paths->in_detail, .digest = paths->in_detail};
    if (open_index(&index, read, context, path_join(arena, folder, "index"), err) < 0)
        return err->code == ENOENT ? 0 : -1;
    for (uint64_t i = 0; i < index.count && !index.bytes.damaged; i++) {
        bool is_gitlink = take_entry(&index);
        if (!index.name.length)
            VECTOR_PUSH(arena, &replacements, is_gitlink ? GITLINK : NO_GITLINK);
        else if (!index.bytes.damaged)
            add_entry(&index, is_gitlink, paths);
    }

    struct cursor link = take_link(&index);
    const char *shared_name = take_shared_name(&index, &link);
    if (shared_name &&
        open_index(&shared, read, context, path_join(arena, folder, shared_name), err) < 0)
        return -1;
    change_list changes = {arena_alloc(arena, shared.count, sizeof(enum change)), shared.count, 0};
    take_bitmap(&link, NULL, &changes);
    take_bitmap(&link, &replacements, &changes);
    for (size_t i = 0; i < changes.count && !shared.bytes.damaged; i++) {
        bool was_gitlink = take_entry(&shared);
        if (!shared.bytes.damaged && shared.name.length)
            add_entry(&shared, changes.items[i] ? changes.items[i] == GITLINK : was_gitlink, paths);
    }

    if (index.bytes.damaged || shared.bytes.damaged)
        return error_set(err, "the index is damaged");
    if (shared_name)
        paths->digest = 0;
    string_list_sort(&paths->gitlinks);
    string_list_sort(&paths->folders);
    return 0;
}
