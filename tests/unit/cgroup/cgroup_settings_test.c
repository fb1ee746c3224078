#include "cgroup/settings.h"
#include "format/json_text.h"
#include "unit.h"

/* "FILE=VALUE; ...", or "! MESSAGE". The JSON is written with single quotes. */
static const char *translate(const char *quoted, struct settings_dialect dialect)
{
    char *text = text_format(arena, "{%s}", quoted);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    const struct json *resources = json_parse(arena, "test", text, strlen(text), err);
    ck_assert_msg(resources, "%s", err->message);

    struct json_reader reader = {.arena = arena, .err = err};
    setting_list settings = settings_read(&reader, resources, dialect);
    if (reader.failed)
        return text_format(arena, "! %s", err->message);
    string_list writes = {0};
    VECTOR_FOREACH (setting, &settings)
        VECTOR_PUSH(arena, &writes, text_format(arena, "%s=%s", setting->file, setting->value));
    return text_join(arena, &writes, "; ");
}

/* Of a refusal, only the start is given. */
static const struct {
    const char *resources, *v1, *v2;
} cases[] = {
    {"'memory': {'limit': 100, 'swap': 150}",
     "memory.limit_in_bytes=100; memory.memsw.limit_in_bytes=150",
     "memory.max=100; memory.swap.max=50"},
    {"'memory': {'limit': 100, 'swap': 100}",
     "memory.limit_in_bytes=100; memory.memsw.limit_in_bytes=100",
     "memory.max=100; memory.swap.max=0"},
    {"'memory': {'limit': 100, 'swap': -1}",
     "memory.limit_in_bytes=100; memory.memsw.limit_in_bytes=-1",
     "memory.max=100; memory.swap.max=max"},
    {"'memory': {'limit': -1}", "memory.limit_in_bytes=-1; memory.memsw.limit_in_bytes=-1",
     "memory.max=max"},
    {"'memory': {'limit': 100, 'swap': 99}", "! memory.swap: counts", "! memory.swap: counts"},
    {"'memory': {'swap': 99}", "! memory.swap: counts", "! memory.swap: counts"},
    {"'memory': {'limit': -2}", "! memory.limit: must be", "! memory.limit: must be"},
    {"'memory': {'reservation': 7}", "memory.soft_limit_in_bytes=7", "memory.low=7"},
    {"'memory': {'reservation': -1}", "memory.soft_limit_in_bytes=-1", "memory.low=0"},
    {"'memory': {'kernel': 7}", "! memory.kernel: cannot", "! memory.kernel: cannot"},
    {"'memory': {'kernel': -1, 'useHierarchy': true}", "", ""},
    {"'memory': {'useHierarchy': false}", "! memory.useHierarchy", "! memory.useHierarchy"},
    {"'memory': {'kernelTCP': 7}", "memory.kmem.tcp.limit_in_bytes=7", "! memory.kernelTCP: can"},
    {"'memory': {'swappiness': 0}", "memory.swappiness=0", "! memory.swappiness: cannot"},
    {"'memory': {'disableOOMKiller': true}", "memory.oom_control=1", "! memory.disableOOMKiller"},
    {"'memory': {'disableOOMKiller': false}", "memory.oom_control=0", ""},
    {"'memory': {'limit': 0, 'swap': 0}, 'cpu': {'shares': 0, 'quota': 0, 'period': 0, 'cpus': ''},"
     "'blockIO': {'weight': 0, 'leafWeight': 0}",
     "", ""},
    {"'memory': 5", "! memory: must be an object", "! memory: must be an object"},
    {"'cpu': {'shares': 1024}", "cpu.shares=1024", "cpu.weight=100"},
    {"'cpu': {'quota': 5000, 'period': 20000, 'burst': 9}",
     "cpu.cfs_period_us=20000; cpu.cfs_quota_us=5000; cpu.cfs_burst_us=9",
     "cpu.max=5000 20000; cpu.max.burst=9"},
    {"'cpu': {'quota': -1, 'period': 20000}", "cpu.cfs_period_us=20000; cpu.cfs_quota_us=-1",
     "cpu.max=max 20000"},
    {"'cpu': {'realtimePeriod': 9, 'realtimeRuntime': 8}",
     "cpu.rt_period_us=9; cpu.rt_runtime_us=8", "! cpu.realtimePeriod: cannot"},
    {"'cpu': {'idle': 1, 'cpus': '0-1', 'mems': '0'}", "cpu.idle=1; cpuset.cpus=0-1; cpuset.mems=0",
     "cpu.idle=1; cpuset.cpus=0-1; cpuset.mems=0"},
    {"'pids': {'limit': -1}", "pids.max=max", "pids.max=max"},
    {"'blockIO': {'weight': 500, 'weightDevice': [{'major': 8, 'minor': 0, 'weight': 10}]}",
     "blkio.bfq.weight=500; blkio.bfq.weight_device=8:0 10",
     "io.bfq.weight=500; io.bfq.weight=8:0 10"},
    {"'blockIO': {'weightDevice': [{'major': 8, 'minor': 0}]}", "! blockIO.weightDevice[0].weight",
     "! blockIO.weightDevice[0].weight"},
    {"'blockIO': {'throttleReadBpsDevice': [{'major': 8, 'minor': 0}]}",
     "! blockIO.throttleReadBpsDevice[0].rate", "! blockIO.throttleReadBpsDevice[0].rate"},
    {"'rdma': {'mlx5': {}}", "! rdma.mlx5: needs", "! rdma.mlx5: needs"},
    {"'unified': {'future.max': '1'}", "! unified", "future.max=1"},
    {"'blockIO': {'weight': 5}", "! blockIO.weight: must be", "! blockIO.weight: must be"},
    {"'blockIO': {'leafWeight': 50}", "! blockIO.leafWeight: can", "! blockIO.leafWeight: can"},
    {"'blockIO': {'throttleWriteIOPSDevice': [{'major': 8, 'minor': 1, 'rate': 30}],"
     "'throttleReadBpsDevice': [{'major': 8, 'minor': 1, 'rate': 0}]}",
     "blkio.throttle.read_bps_device=8:1 0; blkio.throttle.write_iops_device=8:1 30",
     "io.max=8:1 rbps=max; io.max=8:1 wiops=30"},
    {"'hugepageLimits': [{'pageSize': '2MB', 'limit': 0}]",
     "hugetlb.2MB.limit_in_bytes=0; hugetlb.2MB.rsvd.limit_in_bytes=0",
     "hugetlb.2MB.max=0; hugetlb.2MB.rsvd.max=0"},
    {"'hugepageLimits': [{'pageSize': '../2MB', 'limit': 0}]", "! hugepageLimits[0].pageSize",
     "! hugepageLimits[0].pageSize"},
    {"'network': {'classID': 5, 'priorities': [{'name': 'eth0', 'priority': 2}]}",
     "net_cls.classid=5; net_prio.ifpriomap=eth0 2", "! network.classID: cannot"},
    {"'rdma': {'mlx5': {'hcaHandles': 3, 'hcaObjects': 4}}",
     "rdma.max=mlx5 hca_handle=3; rdma.max=mlx5 hca_object=4",
     "rdma.max=mlx5 hca_handle=3; rdma.max=mlx5 hca_object=4"},
    {"'unified': {'io.max': '8:0 rbps=2\\n8:16 rbps=3\\n'}, 'pids': {'limit': 3}", "! unified",
     "pids.max=3; io.max=8:0 rbps=2; io.max=8:16 rbps=3"},
    {"'unified': {'memory.max/../../memory.max': '1'}", "! unified", "! unified"},
    {"'unified': {'cgroup.procs': '1'}", "! unified", "! unified"},
};

LOOP_TEST(resources_become_the_files_of_each_version, 2 * ARRAY_LENGTH(cases))
{
    bool unified = _i % 2;
    const char *expected = unified ? cases[_i / 2].v2 : cases[_i / 2].v1;
    const char *found =
        translate(cases[_i / 2].resources, (struct settings_dialect){unified, true});
    if (*expected == '!')
        found = text_copy(arena, found, strnlen(found, strlen(expected)));
    ck_assert_str_eq(found, expected);
}

TEST(zero_pids_is_no_limit_in_an_older_config)
{
    const char *zero = "'pids': {'limit': 0}";
    ck_assert_str_eq(translate(zero, (struct settings_dialect){true, true}), "pids.max=0");
    ck_assert_str_eq(translate(zero, (struct settings_dialect){true, false}), "pids.max=max");
}

TEST(weights_keep_their_ends_their_default_and_their_order)
{
    ck_assert_uint_eq(cpu_shares_to_weight(2), 1);
    ck_assert_uint_eq(cpu_shares_to_weight(1024), 100);
    ck_assert_uint_eq(cpu_shares_to_weight(262144), 10000);
    ck_assert_uint_eq(cpu_shares_to_weight(UINT64_MAX), 10000);
    for (uint64_t shares = 1; shares < 300000; shares += 97)
        ck_assert_uint_le(cpu_shares_to_weight(shares), cpu_shares_to_weight(shares + 97));
    ck_assert_uint_eq(blkio_weight_to_io_weight(10), 1);
    ck_assert_uint_eq(blkio_weight_to_io_weight(1000), 10000);
}
