#include "http/trust.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <openssl/evp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/statfs.h>

#include "base/file.h"
#include "base/mountinfo.h"
#include "linux/channel.h"
#include "linux/in_root.h"
#include "linux/mount_tree.h"
#include "translate/translate.h"

enum {
    FILE_LIMIT = 16 * 1024 * 1024,
    TRUST_SHOWN = 1,
    SHA1_SIZE = 20,
};

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

/* Where Debian, Fedora, SUSE and Alpine keep their roots. */
static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

struct trust {
    struct arena *arena;
    const char *ca_pem;
    int procfs, root, folder;
    unsigned copies;
    struct error *err;
};

/* Each runtime keeps the root elsewhere until it pivots, so the newest such mount tells where. */
static int find_folder(struct trust *trust)
{
    struct buffer text;
    mount_table mounts = {0};
    if (file_read(trust->arena, trust->procfs, "self/mountinfo", SIZE_MAX, &text, trust->err) < 0 ||
        mountinfo_parse(trust->arena, text.data, &mounts, trust->err) < 0)
        return -1;
    const struct mount_info *found = NULL;
    VECTOR_FOREACH (mount, &mounts)
        if (text_matches_any(mount->point, "?*" TRUST_FOLDER) && text_equal(mount->type, "tmpfs"))
            found = mount;
    if (!found)
        return error_set(trust->err,
                         "the runtime has not mounted " TRUST_FOLDER " before its hooks");
    trust->root = in_host_open(
        text_copy(trust->arena, found->point, strlen(found->point) - strlen(TRUST_FOLDER)),
        LINKS_REFUSED);
    trust->folder = in_root_open(trust->root, TRUST_FOLDER, LINKS_REFUSED);
    struct file_identity is;
    if (trust->folder < 0 || identify(trust->folder, &is) < 0)
        return error_errno(trust->err, "open %s", found->point);
    return is.mount_id == found->id ? 0 : error_set(trust->err, "%s is covered", found->point);
}

/* Root is nobody in a container with a user namespace of its own, and could make no file there. */
static int write_file(const struct trust *trust, const char *name, const struct buffer *content)
{
    struct stat owner;
    if (fstat(trust->folder, &owner) < 0)
        return error_errno(trust->err, "examine " TRUST_FOLDER);
    int group = setfsgid(owner.st_gid), user = setfsuid(owner.st_uid);
    AUTO_CLOSE int file = openat(trust->folder, name, O_WRONLY | O_CREAT | O_EXCL, 0444);
    setfsuid((uid_t)user);
    setfsgid((gid_t)group);
    if (file < 0 || fd_write_all(file, content->data, content->length) < 0)
        return error_errno(trust->err, "write " TRUST_FOLDER "/%s", name);
    return 0;
}

static int cover(const struct trust *trust, const char *name, int target, const char *path)
{
    AUTO_CLOSE int file = openat(trust->folder, name, O_PATH);
    AUTO_CLOSE int tree = file < 0 ? -1 : mount_tree_clone(file, false);
    if (tree < 0 || mount_tree_change(tree, MOUNT_READ_ONLY, false) < 0 ||
        mount_tree_attach(tree, target) < 0)
        return error_errno(trust->err, "show the CA in %s", path);
    return 0;
}

/* An image's link may lead to a file that the container is not to read. */
static int open_roots(const struct trust *trust, const char *path)
{
    AUTO_CLOSE int file = in_root_open(trust->root, path, LINKS_FOLLOWED);
    struct stat about;
    struct statfs system;
    if (file < 0 || fstat(file, &about) < 0 || fstatfs(file, &system) < 0)
        return error_errno(trust->err, "open %s in the job's view", path);
    if (!S_ISREG(about.st_mode) || system.f_type == PROC_SUPER_MAGIC ||
        system.f_type == SYSFS_MAGIC)
        return error_set(trust->err, "%s is no file that the job can read", path);
    return take_fd(&file);
}

/* The certificates of the file, and nothing else of it, and then the CA's. `file` may be -1. */
static int with_ca(const struct trust *trust, int file, struct buffer *bundle)
{
    struct buffer text = {.data = ""};
    if (file >= 0 &&
        file_read(trust->arena, trust->procfs, text_format(trust->arena, "self/fd/%d", file),
                  FILE_LIMIT, &text, trust->err) < 0)
        return -1;
    *bundle = (struct buffer){0};
    for (const char *at = text.data, *end; (at = strstr(at, BEGIN)) && (end = strstr(at, END));
         at = end) {
        buffer_add(trust->arena, bundle, at, (size_t)(end - at));
        buffer_add_text(trust->arena, bundle, END "\n");
    }
    buffer_add_text(trust->arena, bundle, trust->ca_pem);
    return 0;
}

static void add_number(struct arena *arena, struct buffer *store, uint64_t number, size_t size)
{
    uint64_t big_endian = htobe64(number);
    buffer_add(arena, store, (char *)&big_endian + sizeof(big_endian) - size, size);
}

static void add_string(struct arena *arena, struct buffer *store, const char *text)
{
    add_number(arena, store, strlen(text), sizeof(uint16_t));
    buffer_add_text(arena, store, text);
}

static bool add_java_entry(struct arena *arena, struct buffer *entries, const char *base64,
                           size_t length)
{
    static const uint32_t trusted_certificate = 2;
    uint8_t *der = arena_alloc(arena, length + 1, 1);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int size = 0, rest = 0;
    if (decoder)
        EVP_DecodeInit(decoder);
    bool decoded =
        decoder &&
        EVP_DecodeUpdate(decoder, der, &size, (const uint8_t *)base64, (int)length) >= 0 &&
        EVP_DecodeFinal(decoder, der + size, &rest) > 0;
    EVP_ENCODE_CTX_free(decoder);
    if (!decoded)
        return false;
    add_number(arena, entries, trusted_certificate, sizeof(uint32_t));
    add_string(arena, entries, text_format(arena, "root-%zu", entries->length));
    add_number(arena, entries, 0, sizeof(uint64_t)); /* its date */
    add_string(arena, entries, "X.509");
    add_number(arena, entries, (unsigned)(size + rest), sizeof(uint32_t));
    buffer_add(arena, entries, der, (size_t)size + (size_t)rest);
    return true;
}

/* A JKS file, which every Java reads. Its check sum starts with the usual password, in UTF-16. */
static struct buffer java_store(struct arena *arena, const char *bundle)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    static const uint64_t magic_and_version = 0xfeedfeed00000002;
    struct buffer entries = {0}, store = {0};
    unsigned count = 0;
    for (const char *at = bundle; (at = strstr(at, BEGIN));) {
        at += strlen(BEGIN);
        count += add_java_entry(arena, &entries, at, (size_t)(strstr(at, END) - at));
    }
    buffer_add(arena, &store, salt, sizeof(salt) - 1);
    add_number(arena, &store, magic_and_version, sizeof(uint64_t));
    add_number(arena, &store, count, sizeof(uint32_t));
    buffer_add(arena, &store, entries.data, entries.length);
    uint8_t sum[SHA1_SIZE] = {0};
    EVP_Digest(store.data, store.length, sum, NULL, EVP_sha1(), NULL);
    buffer_add(arena, &store, sum, sizeof(sum));
    return (struct buffer){store.data + sizeof(salt) - 1,
                           .length = store.length - sizeof(salt) + 1};
}

static int show_bundle(const struct trust *trust, bool covers_roots)
{
    AUTO_CLOSE int file = -1;
    for (size_t i = 0; i < ARRAY_LENGTH(system_bundles) && file < 0; i++)
        file = open_roots(trust, system_bundles[i]);
    struct buffer bundle, ca = {(char *)trust->ca_pem, .length = strlen(trust->ca_pem)};
    if (with_ca(trust, file, &bundle) < 0)
        return -1;
    struct buffer java = java_store(trust->arena, bundle.data);
    if (write_file(trust, TRUST_CA, &ca) < 0 || write_file(trust, TRUST_BUNDLE, &bundle) < 0 ||
        write_file(trust, TRUST_JAVA, &java) < 0)
        return -1;
    return covers_roots && file >= 0 ? cover(trust, TRUST_BUNDLE, file, "the system's bundle") : 0;
}

static int inject(struct trust *trust, const char *path)
{
    const char *name = text_format(trust->arena, "%u.pem", ++trust->copies);
    struct buffer bundle;
    AUTO_CLOSE int file = open_roots(trust, path);
    if (file < 0 || with_ca(trust, file, &bundle) < 0 || write_file(trust, name, &bundle) < 0)
        return -1;
    return cover(trust, name, file, path);
}

static int show_layer(struct trust *trust, const struct http_layer *layer)
{
    VECTOR_FOREACH (path, &layer->inject_ca)
        if (inject(trust, *path) < 0)
            return error_context(trust->err, "config.http_inject_ca");
    if (!layer->shows_ca_out)
        return 0;
    const struct in_root_recipe recipe = {.links = LINKS_FOLLOWED, .type = S_IFREG};
    AUTO_CLOSE int file = in_root_make(trust->root, layer->ca_out, &recipe);
    return file < 0
               ? error_errno(trust->err, "config.http_ca_out: make %s in the job", layer->ca_out)
               : cover(trust, TRUST_CA, file, layer->ca_out);
}

static int show(const struct settings *settings, const char *ca_pem, int member, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct trust trust = {&arena, ca_pem, open("/proc", O_PATH), .err = err};
    umask(0022);
    if (setns(member, CLONE_NEWNS | (geteuid() == 0 ? 0 : CLONE_NEWUSER)) < 0)
        return error_errno(err, "enter the container's mounts, to show it the CA");
    if (find_folder(&trust) < 0 || show_bundle(&trust, settings->covers_roots) < 0)
        return -1;
    VECTOR_FOREACH (layer, &settings->layers)
        if (show_layer(&trust, &layer->http) < 0)
            return -1;
    return mount_tree_change(trust.folder, MOUNT_READ_ONLY, false) < 0
               ? error_errno(err, "make " TRUST_FOLDER " read-only")
               : 0;
}

int trust_show(const struct settings *settings, const char *ca_pem, int member, struct error *err)
{
    struct child child;
    pid_t pid = child_fork(&child, "the process that shows the CA", NULL, err);
    if (pid == 0) {
        if (show(settings, ca_pem, member, err) < 0)
            channel_exit(child.channel, err);
        message_send(child.channel, TRUST_SHOWN, NO_PAYLOAD, -1);
        _exit(0);
    }
    if (pid < 0)
        return -1;
    int result = message_expect(child.channel, TRUST_SHOWN, "the CA could not be shown", err);
    child_finish(&child);
    return result < 0 ? -1 : 0;
}
