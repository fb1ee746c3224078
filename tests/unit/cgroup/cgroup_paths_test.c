#include "cgroup/control.h"
#include "cgroup/host.h"
#include "cgroup/systemd.h"
#include "unit.h"

static const char hybrid[] = "3:name=systemd:/a:b\n2:cpu,cpuacct:/\n1:memory:/../outside\n0::/c\n";

TEST(each_hierarchy_is_looked_for_in_its_usual_place)
{
    hierarchy_list list = hierarchies_parse(arena, hybrid, false);
    ck_assert_uint_eq(list.count, 3);
    ck_assert_str_eq(list.items[0].mount, "/sys/fs/cgroup/systemd");
    ck_assert_str_eq(list.items[0].own, "/a:b");
    ck_assert_str_eq(list.items[1].mount, "/sys/fs/cgroup/cpu,cpuacct");
    ck_assert_str_eq(list.items[2].mount, "/sys/fs/cgroup/unified");
}

TEST(a_v2_host_has_one_hierarchy)
{
    hierarchy_list list = hierarchies_parse(arena, hybrid, true);
    ck_assert_uint_eq(list.count, 1);
    ck_assert_str_eq(hierarchy_folder(arena, list.items, list.items->own), "/sys/fs/cgroup/c");
}

TEST(a_controller_is_matched_by_its_whole_name)
{
    ck_assert(controllers_include("cpuset cpu io", "cpu"));
    ck_assert(!controllers_include("cpuset,cpuacct", "cpu"));
    ck_assert(!controllers_include("cpu", ""));
    ck_assert(controllers_include("", ""));
}

TEST(a_key_is_matched_by_its_whole_name)
{
    ck_assert_uint_eq(control_number(control_value("oom_kill_disable 0\noom_kill 2", "oom_kill")),
                      2);
    ck_assert_ptr_null(control_value("total_cache 1", "cache"));
}

static const char *const scopes[][2] = {
    {"machine.slice:libpod:abc", "/machine.slice/libpod-abc.scope/container"},
    {"a-b-c.slice:cri:x", "/a.slice/a-b.slice/a-b-c.slice/cri-x.scope/container"},
    {"::x", "/system.slice/x.scope/container"},
    {"-.slice:p:x", "/p-x.scope/container"},
    {"cpu.slice::_x", "/_cpu.slice/__x.scope/container"},
    {"/a/b", NULL},
    {"a.slice:p:", NULL},
    {"a:p:x", NULL},
    {"a--b.slice:p:x", NULL},
    {"a-.slice:p:x", NULL},
    {"../a.slice:p:x", NULL},
    {"a.slice:p:../../x", NULL},
};

LOOP_TEST(a_scope_lies_where_systemd_puts_it_or_is_refused, ARRAY_LENGTH(scopes))
{
    struct scope scope = {0};
    bool valid = scope_parse(arena, scopes[_i][0], "system.slice", &scope, err) == 0;
    ck_assert_pstr_eq(valid ? scope_container_path(arena, &scope) : NULL, scopes[_i][1]);
}
