#include "base/path.h"
#include "unit.h"

TEST(joining_drops_empty_and_dot_components)
{
    ck_assert_str_eq(path_join(arena, "/a//", "./b/../c/"), "/a/b/../c");
    ck_assert_str_eq(path_join(arena, "/", "/"), "/");
    ck_assert_str_eq(path_join(arena, "rootfs", "/usr"), "rootfs/usr");
    ck_assert_str_eq(path_absolute(arena, "/a", "//b"), "/b");
}

TEST(a_longer_name_is_not_below_a_folder)
{
    ck_assert_ptr_null(path_below("/ab", "/a"));
    ck_assert_str_eq(path_below("/a/b", "/a"), "b");
    ck_assert_str_eq(path_below("/a", "/a"), "");
    ck_assert_str_eq(path_below("/a", "/"), "a");
}

TEST(a_folder_sorts_directly_before_its_contents)
{
    ck_assert_int_lt(path_compare("/a", "/a/z"), 0);
    ck_assert_int_lt(path_compare("/a/z", "/a-b"), 0);
}
