#include <sys/sysmacros.h>

#include "base/mountinfo.h"
#include "unit.h"

TEST(a_mount_point_may_hold_spaces_and_newlines)
{
    char text[] = "36 35 98:1 /sub /a\\040b\\012c rw,noatime master:1 shared:2 - ext3  rw,x\n";
    mount_table table;
    assert_ok(mountinfo_parse(arena, text, &table, err));
    ck_assert_uint_eq(table.count, 1);
    ck_assert_str_eq(table.items[0].point, "/a b\nc");
    ck_assert_str_eq(table.items[0].super_options, "rw,x");
    ck_assert_uint_eq(table.items[0].device, makedev(98, 1));
    ck_assert(table.items[0].shared);
}

TEST(a_cut_line_is_an_error)
{
    char text[] = "36 35 98:1 / /a rw\n";
    mount_table table;
    ck_assert_int_lt(mountinfo_parse(arena, text, &table, err), 0);
    assert_message("line 1");
}
