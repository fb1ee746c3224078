#include "linux/landlock.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/path.h"

/* The kernel's interface is spelled out here, as the build machine's headers may be older. */
enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_DIR = 1 << 3,
    REMOVE_DIR = 1 << 4,
    REMOVE_FILE = 1 << 5,
    MAKE_CHAR = 1 << 6,
    MAKE_DIR = 1 << 7,
    MAKE_REG = 1 << 8,
    MAKE_SOCK = 1 << 9,
    MAKE_FIFO = 1 << 10,
    MAKE_BLOCK = 1 << 11,
    MAKE_SYM = 1 << 12,
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    IOCTL_DEV = 1 << 15,
    RESOLVE_UNIX = 1 << 16,

    RIGHTS_TO_READ = EXECUTE | READ_FILE | READ_DIR | IOCTL_DEV,
    RIGHTS_TO_WRITE = RIGHTS_TO_READ | WRITE_FILE | TRUNCATE | REMOVE_DIR | REMOVE_FILE | MAKE_DIR |
                      MAKE_REG | MAKE_SOCK | MAKE_FIFO | MAKE_SYM | REFER,
    /* The kernel refuses the others on anything but a folder. */
    RIGHTS_OF_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX,
};

enum {
    ASK_FOR_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    RULE_PORT = 2,
    TCP_BIND_AND_CONNECT = 1 << 0 | 1 << 1,
    SCOPE_ABSTRACT_SOCKET = 1 << 0,
    SCOPE_SIGNAL = 1 << 1
};

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_beneath {
    uint64_t rights;
    int32_t fd;
};

struct layer {
    struct arena *arena;
    struct error *err;
    int ruleset;
    uint64_t handled;
    bool alone;
    string_list except;   /* in path_compare's order, and none inside another */
    string_list unlisted; /* those of them that are folders, whose names must not be listed */
    /* The folder that held the last path, as the next is likely to be in it too. */
    const char *folder_path;
    int folder;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_VERSION);
    return abi < LANDLOCK_ABI_FILES ? 0 : (int)abi;
}

static uint64_t rights_of_abi(int abi)
{
    uint64_t newest = abi >= LANDLOCK_ABI_SOCKETS    ? RESOLVE_UNIX
                      : abi >= LANDLOCK_ABI_IOCTL    ? IOCTL_DEV
                      : abi >= LANDLOCK_ABI_TRUNCATE ? TRUNCATE
                                                     : REFER;
    return newest | (newest - 1);
}

static int create_ruleset(struct ruleset_attributes attributes, struct error *err)
{
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
    return ruleset < 0 ? error_errno(err, "create a Landlock ruleset") : ruleset;
}

static int add_rule(int ruleset, int fd, uint64_t rights)
{
    struct path_beneath rule = {.rights = rights, .fd = fd};
    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

/* Allows `rights` everywhere, and puts the ruleset in force. */
static int enforce(int ruleset, uint64_t rights, struct error *err)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    if (root < 0 || (rights && add_rule(ruleset, root, rights) < 0))
        return error_errno(err, "add a Landlock rule for /");
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(err, "enforce a Landlock ruleset");
    return 0;
}

/* For a path that could not be opened: what the process cannot reach needs no rule. */
static int skip_unreachable(struct layer *layer, const char *path)
{
    if (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP)
        return 0;
    return error_errno(layer->err, "open %s for a Landlock rule", path);
}

/* The target of an ordinary link. Those of procfs lead wherever a descriptor does. */
static const char *read_plain_link(struct arena *arena, int folder, const char *name)
{
    struct statfs about;
    if (fstatfs(folder, &about) < 0)
        return NULL;
    const char *target = about.f_type == PROC_SUPER_MAGIC ? NULL : link_read(arena, folder, name);
    if (!target)
        errno = ENOTDIR;
    return target;
}

/* Walks by hand, because a container's filter may deny openat2. Returns -1 with errno set. */
static int open_folder(struct arena *arena, int start, const char *path, int *links)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int folder = openat(start, path[0] == '/' ? "/" : ".", flags);
    string_list names = text_split(arena, path, '/');
    for (size_t i = 0; i < names.count && folder >= 0; i++) {
        if (!*names.items[i])
            continue;
        AUTO_CLOSE int parent = take_fd(&folder);
        folder = openat(parent, names.items[i], flags);
        if (folder >= 0 || errno != ENOTDIR || ++*links > LINK_LIMIT)
            continue;
        const char *target = read_plain_link(arena, parent, names.items[i]);
        if (target)
            folder = open_folder(arena, parent, target, links);
    }
    return take_fd(&folder);
}

/* A link at the end is not followed. Returns -1 with errno set. */
static int open_path(struct layer *layer, const char *path)
{
    const char *parent = path_parent(layer->arena, path);
    if (layer->folder < 0 || !text_equal(parent, layer->folder_path)) {
        int links = layer->alone ? LINK_LIMIT : 0;
        close_fd(&layer->folder);
        layer->folder = open_folder(layer->arena, AT_FDCWD, parent, &links);
        layer->folder_path = parent;
    }
    if (layer->folder < 0)
        return -1;
    const char *name = text_equal(path, "/") ? "." : path_name(path);
    return openat(layer->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

/* Returns -1 with errno set. */
static int allow_as(struct layer *layer, int fd, mode_t type, uint64_t rights)
{
    if (!S_ISDIR(type))
        rights &= RIGHTS_OF_FILES;
    if (!S_ISSOCK(type))
        rights &= ~(uint64_t)RESOLVE_UNIX;
    rights &= layer->handled;
    /* EBADFD: a pipe, a memfd or a namespace, which Landlock leaves alone. */
    return S_ISLNK(type) || !rights || add_rule(layer->ruleset, fd, rights) == 0 || errno == EBADFD
               ? 0
               : -1;
}

static int allow(struct layer *layer, int fd, const char *path, uint64_t rights)
{
    struct stat about;
    if (file_examine_cached(fd, "", &about) < 0) /* such as another user's FUSE mount */
        return errno == EACCES ? 0 : error_errno(layer->err, "examine %s", path);
    if (allow_as(layer, fd, about.st_mode, rights) < 0)
        return error_errno(layer->err, "add a Landlock rule for %s", path);
    return 0;
}

static int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

static string_list outermost_paths(struct arena *arena, const string_list *paths)
{
    string_list sorted = {0}, outermost = {0};
    VECTOR_FOREACH (path, paths)
        VECTOR_PUSH(arena, &sorted, path_join(arena, "/", *path));
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof(sorted.items[0]), compare_paths);
    VECTOR_FOREACH (path, &sorted)
        if (!outermost.count || !path_below(*path, outermost.items[outermost.count - 1]))
            VECTOR_PUSH(arena, &outermost, *path);
    return outermost;
}

enum exception {
    NO_EXCEPTION,
    HOLDS_EXCEPTION,
    EXCEPTED
};

static enum exception find_exception(const string_list *except, const char *path)
{
    size_t after = 0;
    for (size_t end = except->count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (path_compare(except->items[middle], path) <= 0)
            after = middle + 1;
        else
            end = middle;
    }
    if (after > 0 && path_below(path, except->items[after - 1]))
        return EXCEPTED;
    if (after < except->count && path_below(except->items[after], path))
        return HOLDS_EXCEPTION;
    return NO_EXCEPTION;
}

/* `type` is the one in its folder's listing, or 0. */
typedef int grant_function(struct layer *layer, int fd, const char *path, mode_t type);

/* In a folder that can be entered but not listed, only names that lead to exceptions are known. */
static folder_entries entries_toward_exceptions(struct layer *layer, const char *path)
{
    folder_entries entries = {0};
    VECTOR_FOREACH (excepted, &layer->except) {
        const char *rest = path_below(*excepted, path) ?: "";
        const char *name = text_copy(layer->arena, rest, strcspn(rest, "/"));
        if (*name && !(entries.count && text_equal(entries.items[entries.count - 1].name, name)))
            VECTOR_PUSH(layer->arena, &entries, (struct folder_entry){name, S_IFDIR});
    }
    return entries;
}

/* Grants each entry of one `type`, or of any if that is 0. */
static int grant_entries(struct layer *layer, int folder, const char *path, mode_t type,
                         grant_function *grant)
{
    folder_entries entries = {0};
    if (folder_list(layer->arena, folder, ".", &entries, layer->err) < 0) {
        errno = layer->err->code;
        if (errno != EACCES || type)
            return skip_unreachable(layer, path);
        entries = entries_toward_exceptions(layer, path);
    }
    VECTOR_FOREACH (entry, &entries) {
        if (S_ISLNK(entry->type) || (type && entry->type != type))
            continue;
        const char *inner = path_join(layer->arena, path, entry->name);
        AUTO_CLOSE int fd = openat(folder, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if ((fd < 0 ? skip_unreachable(layer, inner) : grant(layer, fd, inner, entry->type)) < 0)
            return -1;
    }
    return 0;
}

static int grant_read(struct layer *layer, int fd, const char *path, mode_t type)
{
    enum exception exception = find_exception(&layer->except, path);
    /* Linux refuses a folder's rights if a file has taken its place since. */
    if (exception == NO_EXCEPTION && type && allow_as(layer, fd, type, RIGHTS_TO_READ) == 0)
        return 0;
    struct stat about;
    if (exception == HOLDS_EXCEPTION && fstat(fd, &about) == 0 && !S_ISDIR(about.st_mode))
        exception = NO_EXCEPTION; /* A folder that took its place would not have this rule. */
    if (exception != HOLDS_EXCEPTION)
        return exception == EXCEPTED ? 0 : allow(layer, fd, path, RIGHTS_TO_READ);
    if (layer->alone && find_exception(&layer->unlisted, path) == NO_EXCEPTION &&
        allow(layer, fd, path, READ_DIR) < 0)
        return -1;
    return grant_entries(layer, fd, path, 0, grant_read);
}

static int grant_write(struct layer *layer, int fd, const char *path, mode_t type)
{
    (void)type;
    return allow(layer, fd, path, RIGHTS_TO_WRITE);
}

static int grant_socket(struct layer *layer, int fd, const char *path, mode_t type)
{
    (void)type;
    return allow(layer, fd, path, RESOLVE_UNIX);
}

/* Grants the socket `fd`, or each one directly in it: a rule on a folder would reach all below. */
static int grant_sockets(struct layer *layer, int fd, const char *path, mode_t type)
{
    if (!(layer->handled & RESOLVE_UNIX))
        return 0;
    if (grant_socket(layer, fd, path, type) < 0)
        return -1;
    return grant_entries(layer, fd, path, S_IFSOCK, grant_socket);
}

static int grant_paths(struct layer *layer, const string_list *paths, grant_function *grant)
{
    VECTOR_FOREACH (written, paths) {
        const char *path = path_join(layer->arena, "/", *written);
        AUTO_CLOSE int fd = open_path(layer, path);
        if ((fd < 0 ? skip_unreachable(layer, path) : grant(layer, fd, path, 0)) < 0)
            return -1;
    }
    return 0;
}

/* Allows reopening the standard streams' files, as through /dev/stdout, with their access mode. */
static int grant_streams(struct layer *layer)
{
    static const uint64_t rights[O_ACCMODE + 1] = {
        [O_RDONLY] = IOCTL_DEV | READ_FILE,
        [O_WRONLY] = IOCTL_DEV | WRITE_FILE | TRUNCATE,
        [O_RDWR] = IOCTL_DEV | READ_FILE | WRITE_FILE | TRUNCATE,
    };
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat about;
        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 || (flags & O_PATH) || fstat(fd, &about) < 0 || S_ISDIR(about.st_mode))
            continue;
        if (allow(layer, fd, "a standard stream", rights[flags & O_ACCMODE]) < 0)
            return -1;
    }
    return 0;
}

static int grant_spares(struct layer *layer)
{
    AUTO_CLOSE int folder = open_path(layer, SPARES_FOLDER);
    for (unsigned number = 0; folder >= 0 && number < SPARE_FILES; number++) {
        const char *name = text_format(layer->arena, "%u", number);
        AUTO_CLOSE int spare =
            openat(folder, name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        if (spare >= 0 && add_rule(layer->ruleset, spare, READ_FILE | EXECUTE) < 0)
            return error_errno(layer->err, "add a Landlock rule for " SPARES_FOLDER);
    }
    return 0;
}

static int grant_ports(struct layer *layer, const port_ranges *ranges)
{
    VECTOR_FOREACH (range, ranges) {
        for (uint64_t port = range->first; port <= range->last; port++) {
            const uint64_t rule[] = {TCP_BIND_AND_CONNECT, port};
            if (syscall(SYS_landlock_add_rule, layer->ruleset, RULE_PORT, rule, 0) < 0)
                return error_errno(layer->err, "add a Landlock rule for a port");
        }
    }
    return 0;
}

static int grant_all(struct layer *layer, const struct file_rules *rules)
{
    if (grant_streams(layer) < 0 || (rules->has_spares && grant_spares(layer) < 0) ||
        grant_paths(layer, &rules->read, grant_read) < 0 ||
        grant_paths(layer, &rules->write, grant_write) < 0)
        return -1;
    return grant_paths(layer, &rules->sockets, grant_sockets);
}

/* What cannot be examined may be a folder. */
static string_list folders_among(struct arena *arena, const string_list *paths)
{
    string_list folders = {0};
    struct stat about;
    VECTOR_FOREACH (path, paths)
        if (lstat(*path, &about) == 0 ? S_ISDIR(about.st_mode)
                                      : errno != ENOENT && errno != ENOTDIR)
            VECTOR_PUSH(arena, &folders, *path);
    return folders;
}

int landlock_restrict_files(struct arena *arena, const struct file_rules *rules, struct error *err)
{
    int abi = landlock_abi();
    if (!abi && rules->except.count)
        return error_set(err,
                         "keeping %s closed needs Landlock, which is not available here; use Linux "
                         "5.19 or later with Landlock enabled, or convert the bundle again on "
                         "this machine",
                         rules->except.items[0]);
    if (abi < rules->least_abi)
        return error_set(err,
                         "these file rules need Landlock ABI %d, and %s; let the seccomp filter "
                         "allow the landlock_* calls, or convert the bundle again on this machine",
                         rules->least_abi,
                         abi ? text_format(arena, "this kernel has %d", abi)
                             : "Landlock is not available here");
    if (!abi)
        return rules->alone ? error_set(err, "Landlock is not available here") : 0;

    const struct ruleset_attributes attributes = {
        .files = rights_of_abi(abi),
        .network = rules->alone && abi >= LANDLOCK_ABI_TCP && !port_ranges_hold_all(&rules->ports)
                       ? TCP_BIND_AND_CONNECT
                       : 0,
        .scopes =
            rules->alone && abi >= LANDLOCK_ABI_SIGNALS ? SCOPE_ABSTRACT_SOCKET | SCOPE_SIGNAL : 0,
    };
    AUTO_CLOSE int ruleset = create_ruleset(attributes, err);
    if (ruleset < 0)
        return -1;
    struct layer layer = {
        .arena = arena,
        .err = err,
        .ruleset = ruleset,
        .handled = attributes.files,
        .alone = rules->alone,
        .except = outermost_paths(arena, &rules->except),
        .folder = -1,
    };
    if (rules->alone)
        layer.unlisted = folders_among(arena, &layer.except);
    int result = attributes.network && grant_ports(&layer, &rules->ports) < 0
                     ? -1
                     : grant_all(&layer, rules);
    close_fd(&layer.folder);
    return result < 0 ? -1 : enforce(ruleset, rules->alone ? 0 : READ_DIR, err);
}

int landlock_scope_signals(bool may_mount, struct error *err)
{
    if (landlock_abi() < LANDLOCK_ABI_SIGNALS)
        return 0;
    /* On some kernels a layer that says nothing of REFER denies it. */
    const uint64_t files = may_mount ? 0 : REFER;
    AUTO_CLOSE int ruleset =
        create_ruleset((struct ruleset_attributes){.files = files, .scopes = SCOPE_SIGNAL}, err);
    return ruleset < 0 ? -1 : enforce(ruleset, files, err);
}
