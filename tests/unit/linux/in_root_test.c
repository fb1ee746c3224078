#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "linux/in_root.h"
#include "oci/bundle.h"
#include "unit.h"

static struct bundle_file tree[] = {
    {"root", S_IFDIR | 0755, NULL},
    {"root/etc", S_IFDIR | 0777, NULL},
    {"root/etc/text", S_IFREG | 0666, "hello"},
    {"root/etc/socket", S_IFSOCK, NULL},
    {"root/etc/absolute", S_IFLNK, "/made/a"},
    {"root/etc/relative", S_IFLNK, "../made/b"},
    {"root/etc/climbing", S_IFLNK, "../../../../made/c"},
    {"root/etc/chain", S_IFLNK, "absolute/d"},
    {"root/loop", S_IFLNK, "loop"},
    {"root/link", S_IFLNK, "etc"},
};

static int top;

static int make_root(void)
{
    top = unit_folder();
    const bundle_files files = {.items = tree, .count = ARRAY_LENGTH(tree)};
    assert_ok(bundle_files_create(top, &files, err));
    return openat(top, "root", O_PATH);
}

static struct stat status_of(int folder, const char *path)
{
    struct stat status = {0};
    ck_assert_msg(fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0,
                  "%s is missing", path);
    return status;
}

TEST(a_bundles_files_have_exactly_their_modes)
{
    umask(077);
    int root = make_root();
    ck_assert_uint_eq(status_of(root, "etc").st_mode, S_IFDIR | 0777);
    ck_assert_uint_eq(status_of(root, "etc/text").st_mode, S_IFREG | 0666);
    ck_assert_int_eq(status_of(root, "etc/text").st_size, 5);
    ck_assert_uint_eq(status_of(root, "etc/socket").st_mode, S_IFSOCK);
    ck_assert_uint_eq(umask(022), 077);
}

static const char *const landings[][2] = {
    {"/x/y/z", "x/y/z"},
    {"/../../x", "x"},
    {"/x/../y", "y"},
    {"/etc/absolute", "made/a"},
    {"/link/relative/x", "made/b/x"},
    {"/etc/climbing", "made/c"},
    {"/etc/chain/e", "made/a/d/e"},
};

LOOP_TEST(what_is_missing_is_made_inside_the_root, ARRAY_LENGTH(landings))
{
    int root = make_root();
    const struct in_root_recipe recipe = {.links = LINKS_FOLLOWED, .type = S_IFREG};
    struct stat made = status_of(in_root_make(root, landings[_i][0], &recipe), "");
    ck_assert(S_ISREG(made.st_mode));
    ck_assert_uint_eq(made.st_ino, status_of(root, landings[_i][1]).st_ino);

    folder_entries outside;
    assert_ok(folder_list(arena, top, ".", &outside, err));
    ck_assert_uint_eq(outside.count, 1);
}

static void assert_fails(int result, int code)
{
    int found = errno;
    ck_assert_int_lt(result, 0);
    ck_assert_int_eq(found, code);
}

TEST(links_are_refused_or_taken_literally_when_asked)
{
    int root = make_root();
    ck_assert(S_ISDIR(status_of(in_root_open(root, "/link", LINKS_FOLLOWED), "").st_mode));
    ck_assert(S_ISLNK(status_of(in_root_open(root, "/link", LINKS_LITERAL), "").st_mode));
    assert_fails(in_root_open(root, "/link", LINKS_REFUSED), ELOOP);
    assert_fails(in_root_open(root, "/link/text", LINKS_LITERAL), ELOOP);
}

TEST(a_loop_or_a_file_on_the_way_is_an_error)
{
    int root = make_root();
    const struct in_root_recipe recipe = {.links = LINKS_FOLLOWED, .type = S_IFDIR};
    assert_fails(in_root_make(root, "/loop/x", &recipe), ELOOP);
    assert_fails(in_root_make(root, "/etc/text/x", &recipe), ENOTDIR);
}

static bool never(const void *context, int folder)
{
    (void)context;
    (void)folder;
    return false;
}

TEST(nothing_is_made_in_a_folder_that_may_not_change)
{
    int root = make_root();
    const struct in_root_recipe recipe = {.type = S_IFDIR, .may_change = never};
    ck_assert_int_ge(in_root_make(root, "/etc", &recipe), 0);
    assert_fails(in_root_make(root, "/etc/new", &recipe), EXDEV);
    assert_fails(in_root_open(root, "/etc/new", LINKS_FOLLOWED), ENOENT);
}
