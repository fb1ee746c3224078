/* Puts device rules in force. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/path.h"
#include "cgroup/internal.h"

#define FILTER_NAME "sandlock"

enum {
    ATTACHED_LIMIT = 64 /* the kernel's BPF_CGROUP_MAX_PROGS */
};

int devices_apply_v1(struct arena *arena, const char *folder, const device_rules *rules,
                     struct error *err)
{
    AUTO_CLOSE int deny = open(path_join(arena, folder, "devices.deny"), O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int allow = open(path_join(arena, folder, "devices.allow"), O_WRONLY | O_CLOEXEC);
    if (deny < 0 || allow < 0)
        return error_errno(err, "open the device rules of %s", folder);

    VECTOR_FOREACH (rule, rules) {
        const char *line = device_rule_format(arena, rule);
        /* EPERM: a cgroup above denies it, and so it stays denied, as it would on v2. */
        if (fd_write_all(rule->allow ? allow : deny, line, strlen(line)) < 0 &&
            !(errno == EPERM && rule->allow))
            return error_errno(err, "%s \"%s\" in %s", rule->allow ? "allow" : "deny", line,
                               folder);
    }
    return 0;
}

/* The filter's registers. */
enum {
    VERDICT = BPF_REG_0,
    CONTEXT = BPF_REG_1,
    TYPE = BPF_REG_2,
    UNDECIDED = BPF_REG_3, /* the kinds of access that no rule has allowed yet */
    MAJOR = BPF_REG_4,
    MINOR = BPF_REG_5,
};

struct filter {
    struct arena *arena;
    VECTOR(struct bpf_insn) code;
};

static void emit(struct filter *filter, uint8_t opcode, uint8_t target, int32_t operand)
{
    VECTOR_PUSH(filter->arena, &filter->code,
                (struct bpf_insn){.code = opcode, .dst_reg = target, .imm = operand});
}

static void emit_load(struct filter *filter, uint8_t target, int16_t offset)
{
    VECTOR_PUSH(filter->arena, &filter->code,
                (struct bpf_insn){BPF_LDX | BPF_MEM | BPF_W, target, CONTEXT, offset, 0});
}

static void emit_verdict(struct filter *filter, bool allow)
{
    emit(filter, BPF_ALU64 | BPF_MOV, VERDICT, allow);
    emit(filter, BPF_JMP | BPF_EXIT, 0, 0);
}

/* Every jump in it leads to the next rule. */
static void emit_rule(struct filter *filter, const struct device_rule *rule)
{
    size_t start = filter->code.count;
    if (rule->type != 'a')
        emit(filter, BPF_JMP | BPF_JNE, TYPE,
             rule->type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR);
    if (rule->major != DEVICE_ANY_NUMBER)
        emit(filter, BPF_JMP | BPF_JNE, MAJOR, rule->major);
    if (rule->minor != DEVICE_ANY_NUMBER)
        emit(filter, BPF_JMP | BPF_JNE, MINOR, rule->minor);

    if (rule->allow) {
        emit(filter, BPF_ALU | BPF_AND, UNDECIDED, (int32_t)~rule->access);
        emit(filter, BPF_JMP | BPF_JNE, UNDECIDED, 0);
    } else {
        VECTOR_PUSH(filter->arena, &filter->code,
                    (struct bpf_insn){BPF_ALU | BPF_MOV | BPF_X, VERDICT, UNDECIDED, 0, 0});
        emit(filter, BPF_ALU | BPF_AND, VERDICT, (int32_t)rule->access);
        emit(filter, BPF_JMP | BPF_JEQ, VERDICT, 0);
    }

    size_t verdict = filter->code.count;
    emit_verdict(filter, rule->allow);
    for (size_t at = start; at < verdict; at++)
        if (BPF_CLASS(filter->code.items[at].code) == BPF_JMP)
            filter->code.items[at].off = (int16_t)(filter->code.count - at - 1);
}

static int bpf(enum bpf_cmd command, union bpf_attr *arguments)
{
    return (int)syscall(SYS_bpf, command, arguments, sizeof(*arguments));
}

/* The kernel refuses stray bytes, and an initialiser need not clear all of a union. */
static union bpf_attr *new_arguments(struct arena *arena)
{
    return ARENA_NEW(arena, union bpf_attr);
}

static int load_filter(struct arena *arena, const device_rules *rules)
{
    struct filter filter = {.arena = arena};
    emit_load(&filter, TYPE, offsetof(struct bpf_cgroup_dev_ctx, access_type));
    emit_load(&filter, UNDECIDED, offsetof(struct bpf_cgroup_dev_ctx, access_type));
    emit_load(&filter, MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
    emit_load(&filter, MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
    emit(&filter, BPF_ALU | BPF_AND, TYPE, 0xffff);
    emit(&filter, BPF_ALU | BPF_RSH, UNDECIDED, 16);
    for (size_t left = rules->count; left > 0; left--)
        emit_rule(&filter, &rules->items[left - 1]);
    emit_verdict(&filter, true);

    union bpf_attr *load = new_arguments(arena);
    load->prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load->insns = (uintptr_t)filter.code.items;
    load->insn_cnt = (uint32_t)filter.code.count;
    load->license = (uintptr_t) "Apache-2.0";
    memcpy(load->prog_name, FILTER_NAME, sizeof(FILTER_NAME));
    return bpf(BPF_PROG_LOAD, load);
}

static int open_if_ours(struct arena *arena, uint32_t id)
{
    union bpf_attr *find = new_arguments(arena);
    find->prog_id = id;
    AUTO_CLOSE int program = bpf(BPF_PROG_GET_FD_BY_ID, find);

    struct bpf_prog_info info = {0};
    union bpf_attr *describe = new_arguments(arena);
    describe->info.bpf_fd = (uint32_t)program;
    describe->info.info = (uintptr_t)&info;
    describe->info.info_len = sizeof(info);
    if (program < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, describe) < 0)
        return -1;
    return text_equal(info.name, FILTER_NAME) ? take_fd(&program) : -1;
}

/* Returns the filter that we attached before, or -1. Those of others stay in force. */
static int open_earlier_filter(struct arena *arena, int cgroup)
{
    uint32_t ids[ATTACHED_LIMIT] = {0};
    union bpf_attr *query = new_arguments(arena);
    query->query.target_fd = (uint32_t)cgroup;
    query->query.attach_type = BPF_CGROUP_DEVICE;
    query->query.prog_ids = (uintptr_t)ids;
    query->query.prog_cnt = ATTACHED_LIMIT;
    if (bpf(BPF_PROG_QUERY, query) < 0)
        return -1;

    int program = -1;
    for (uint32_t i = 0; i < query->query.prog_cnt && program < 0; i++)
        program = open_if_ours(arena, ids[i]);
    return program;
}

int devices_apply_v2(struct arena *arena, const char *folder, const device_rules *rules,
                     struct error *err)
{
    AUTO_CLOSE int cgroup = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0)
        return error_errno(err, "open %s", folder);
    AUTO_CLOSE int filter = load_filter(arena, rules);
    if (filter < 0)
        return error_errno(err, "load the device filter");
    AUTO_CLOSE int earlier = open_earlier_filter(arena, cgroup);

    /* MULTI: a filter that the container attaches further down adds to this one. */
    union bpf_attr *attach = new_arguments(arena);
    attach->target_fd = (uint32_t)cgroup;
    attach->attach_bpf_fd = (uint32_t)filter;
    attach->attach_type = BPF_CGROUP_DEVICE;
    attach->attach_flags = BPF_F_ALLOW_MULTI;
    if (earlier >= 0) {
        attach->attach_flags |= BPF_F_REPLACE;
        attach->replace_bpf_fd = (uint32_t)earlier;
    }
    if (bpf(BPF_PROG_ATTACH, attach) < 0)
        return error_errno(err, "attach the device filter to %s", folder);
    return 0;
}
