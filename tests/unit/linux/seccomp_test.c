#include <fcntl.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "linux/seccomp.h"
#include "linux/seccomp_cache.h"
#include "oci/syscalls.h"
#include "unit.h"

#ifdef __x86_64__
#define COMPAT SCMP_ARCH_X86
#define WITH_COMPAT "'architectures': ['SCMP_ARCH_X86', 'SCMP_ARCH_X32', 'SCMP_ARCH_S390'],"
#else
#define COMPAT SCMP_ARCH_ARM
#define WITH_COMPAT "'architectures': ['SCMP_ARCH_ARM', 'SCMP_ARCH_S390'],"
#endif

#define ALLOW_ALL "{'defaultAction': 'SCMP_ACT_ALLOW',"
#define DENY_ALL "{'defaultAction': 'SCMP_ACT_ERRNO',"
#define DENY(name, rest) \
    "'syscalls': [{'names': ['" name "'], 'action': 'SCMP_ACT_ERRNO'" rest "}]}"
#define ALLOW(names) "'syscalls': [{'names': [" names "], 'action': 'SCMP_ACT_ALLOW'}]}"
#define EQUALS(index, value) "{'index': " #index ", 'value': " #value ", 'op': 'SCMP_CMP_EQ'}"

enum {
    RSEQ_SLICE_YIELD = 471,
    DENIED = SCMP_ACT_ERRNO(EPERM),
    MISSING = SCMP_ACT_ERRNO(ENOSYS),
};

static struct seccomp_filter filter;

static int compile(const char *text, int cache)
{
    return seccomp_filter_compile(arena, unit_json(text), cache, &filter, err);
}

static bool jump_is_taken(const struct sock_filter *step, uint32_t value)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return value == step->k;
    case BPF_JGT:
        return value > step->k;
    case BPF_JGE:
        return value >= step->k;
    default:
        ck_assert_int_eq(BPF_OP(step->code), BPF_JSET);
        return value & step->k;
    }
}

/* Runs the filter as the kernel would, which reaches architectures that this process cannot. */
static uint32_t decide(struct seccomp_data call)
{
    uint32_t value = 0;
    for (size_t at = 0; at < filter.program.len; at++) {
        const struct sock_filter *step = &filter.program.filter[at];
        if (step->code == (BPF_RET | BPF_K))
            return step->k;
        if (step->code == (BPF_LD | BPF_W | BPF_ABS))
            memcpy(&value, (const char *)&call + step->k, sizeof(value));
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step->k;
        else if (step->code == (BPF_JMP | BPF_JA))
            at += step->k;
        else
            at += jump_is_taken(step, value) ? step->jt : step->jf;
    }
    ck_abort_msg("the filter ran off its end");
}

static uint32_t native(int number, uint64_t first, uint64_t second)
{
    return decide((struct seccomp_data){
        .nr = number, .arch = seccomp_arch_native(), .args = {first, second}});
}

static uint32_t compat(int number)
{
    return decide((struct seccomp_data){.nr = number, .arch = COMPAT});
}

TEST(a_denial_holds_on_each_listed_architecture)
{
    int number = seccomp_syscall_resolve_name_arch(COMPAT, "chdir");
    assert_ok(compile(ALLOW_ALL WITH_COMPAT DENY("chdir", ", 'errnoRet': 13"), -1));
    ck_assert_uint_eq(native(SYS_chdir, 0, 0), SCMP_ACT_ERRNO(EACCES));
    ck_assert_uint_eq(compat(number), SCMP_ACT_ERRNO(EACCES));
    ck_assert_uint_eq(native(SYS_fchdir, 0, 0), SCMP_ACT_ALLOW);
}

TEST(an_architecture_that_is_not_listed_is_killed)
{
    assert_ok(compile(DENY_ALL ALLOW("'rseq_slice_yield'"), -1));
    ck_assert_uint_eq(native(RSEQ_SLICE_YIELD, 0, 0), SCMP_ACT_ALLOW);
    ck_assert_uint_eq(compat(RSEQ_SLICE_YIELD), SCMP_ACT_KILL);
#ifdef __x86_64__
    ck_assert_uint_eq(native(__X32_SYSCALL_BIT | RSEQ_SLICE_YIELD, 0, 0), SCMP_ACT_KILL);
#endif
}

TEST(conditions_on_different_arguments_must_all_hold)
{
    assert_ok(compile(ALLOW_ALL DENY("kill", ", 'args': [" EQUALS(0, 1) "," EQUALS(1, 2) "]"), -1));
    ck_assert_uint_eq(native(SYS_kill, 1, 2), DENIED);
    ck_assert_uint_eq(native(SYS_kill, 1, 0), SCMP_ACT_ALLOW);
}

TEST(conditions_on_one_argument_are_alternatives)
{
    assert_ok(compile(ALLOW_ALL DENY("kill", ", 'args': [" EQUALS(0, 1) "," EQUALS(0, 2) "]"), -1));
    ck_assert_uint_eq(native(SYS_kill, 1, 0), DENIED);
    ck_assert_uint_eq(native(SYS_kill, 2, 0), DENIED);
    ck_assert_uint_eq(native(SYS_kill, 3, 0), SCMP_ACT_ALLOW);
}

TEST(a_masked_condition_takes_the_mask_first)
{
    assert_ok(compile(ALLOW_ALL DENY("kill", ", 'args': [{'index': 0, 'value': 240, 'valueTwo': 16,"
                                             "'op': 'SCMP_CMP_MASKED_EQ'}]"),
                      -1));
    ck_assert_uint_eq(native(SYS_kill, 0x11f, 0), DENIED);
    ck_assert_uint_eq(native(SYS_kill, 0x30, 0), SCMP_ACT_ALLOW);
}

TEST(a_call_newer_than_libseccomp_is_denied_on_each_architecture)
{
    assert_ok(compile(ALLOW_ALL WITH_COMPAT DENY("rseq_slice_yield", ""), -1));
    ck_assert_uint_eq(native(RSEQ_SLICE_YIELD, 0, 0), DENIED);
    ck_assert_uint_eq(compat(RSEQ_SLICE_YIELD), DENIED);
#ifdef __x86_64__
    ck_assert_uint_eq(native(__X32_SYSCALL_BIT | RSEQ_SLICE_YIELD, 0, 0), DENIED);
#endif
    ck_assert_uint_eq(native(RSEQ_SLICE_YIELD - 1, 0, 0), SCMP_ACT_ALLOW);
}

TEST(a_conditional_denial_of_such_a_call_still_stops_it)
{
    assert_ok(compile(ALLOW_ALL DENY("rseq_slice_yield", ", 'args': [" EQUALS(0, 1) "]"), -1));
    ck_assert_uint_eq(native(RSEQ_SLICE_YIELD, 1, 0) & SECCOMP_RET_ACTION, SECCOMP_RET_ERRNO);
}

TEST(calls_newer_than_an_allow_list_are_missing_not_forbidden)
{
    assert_ok(compile(DENY_ALL WITH_COMPAT ALLOW("'read', 'clone3', 'of_the_future'"), -1));
    ck_assert_uint_eq(native(SYS_clone3, 0, 0), SCMP_ACT_ALLOW);
    ck_assert_uint_eq(native(SYS_pidfd_open, 0, 0), DENIED);
    ck_assert_uint_eq(native(SYS_openat2, 0, 0), MISSING);
    ck_assert_uint_eq(compat(SYS_openat2), MISSING);
}

/* The tree must decide as a list would, whatever its size and shape. */
LOOP_TEST(an_allow_list_allows_exactly_its_calls, 12)
{
    unsigned seed = (unsigned)_i;
    bool allowed[400] = {0};
    string_list names = {0};
    VECTOR_PUSH(arena, &names, "'of_the_future'"); /* A rule needs a name; this one is skipped. */
    for (int number = 0; number < (int)ARRAY_LENGTH(allowed); number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        allowed[number] = name && rand_r(&seed) % (1 << _i) == 0;
        if (allowed[number])
            VECTOR_PUSH(arena, &names, text_format(arena, "'%s'", name));
        free(name);
    }
    assert_ok(compile(
        text_format(arena, DENY_ALL WITH_COMPAT ALLOW("%s"), text_join(arena, &names, ",")), -1));
    for (int number = 0; number < (int)ARRAY_LENGTH(allowed); number++)
        ck_assert_uint_eq(native(number, 0, 0), allowed[number] ? SCMP_ACT_ALLOW : DENIED);
}

static void compile_by_libseccomp_alone(scmp_filter_ctx context)
{
    AUTO_CLOSE int file = openat(unit_folder(), "filter", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct buffer code;
    ck_assert_int_eq(seccomp_export_bpf(context, file), 0);
    ck_assert_int_eq(lseek(file, 0, SEEK_SET), 0);
    assert_ok(fd_read_all(arena, file, "filter", SIZE_MAX, &code, err));
    filter.program =
        (struct sock_fprog){code.length / sizeof(struct sock_filter), (void *)code.data};
    seccomp_release(context);
}

LOOP_TEST(ranges_of_allowed_calls_decide_as_libseccomp_would, 8)
{
    enum {
        CALLS = 448
    };
    unsigned seed = (unsigned)_i;
    scmp_filter_ctx context = seccomp_init(MISSING);
    ck_assert_int_eq(seccomp_arch_add(context, COMPAT), 0);
    struct seccomp_data calls[] = {{.arch = seccomp_arch_native()},
                                   {.arch = COMPAT},
#ifdef __x86_64__
                                   {.arch = SCMP_ARCH_X86_64, .nr = __X32_SYSCALL_BIT}
#endif
    };
    if (ARRAY_LENGTH(calls) > 2)
        ck_assert_int_eq(seccomp_arch_add(context, SCMP_ARCH_X32), 0);

    string_list names = {0};
    for (int number = 0; number < CALLS; number++) {
        char *name = seccomp_syscall_resolve_num_arch(_i % 2 ? COMPAT : SCMP_ARCH_NATIVE, number);
        if (name && rand_r(&seed) % 8 <= _i) {
            ck_assert_int_eq(
                seccomp_rule_add(context, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0),
                0);
            VECTOR_PUSH(arena, &names, text_format(arena, "'%s'", name));
        }
        free(name);
    }
    assert_ok(compile(text_format(arena, DENY_ALL "'defaultErrnoRet': 38," WITH_COMPAT ALLOW("%s"),
                                  text_join(arena, &names, ",")),
                      -1));
    const struct seccomp_filter ours = filter;
    compile_by_libseccomp_alone(context);
    const struct seccomp_filter theirs = filter;

    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        for (int count = 0; count < 2 * CALLS; count++, calls[i].nr++) {
            filter = theirs;
            uint32_t expected = decide(calls[i]);
            filter = ours;
            ck_assert_msg(decide(calls[i]) == expected, "call %x of %x", calls[i].nr,
                          calls[i].arch);
        }
    }
}

TEST(recent_calls_agree_with_libseccomp_where_it_knows_them)
{
    for (int number = 443; number <= RSEQ_SLICE_YIELD; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (name)
            ck_assert_int_eq(syscall_recent_number(name), number);
        free(name);
    }
    ck_assert(syscall_is_known("open_tree_attr") && syscall_is_known("socketcall"));
    ck_assert(!syscall_is_known("opne"));
}

static const char *const refusals[][2] = {
    {"{}", "defaultAction: is required"},
    {"{'defaultAction': 'SCMP_ACT_PERMIT'}", "\"SCMP_ACT_PERMIT\" is not supported"},
    {"{'defaultAction': 'SCMP_ACT_NOTIFY'}", "cannot be SCMP_ACT_NOTIFY"},
    {ALLOW_ALL "'defaultErrnoRet': 1}", "defaultErrnoRet: is only for"},
    {ALLOW_ALL "'architectures': ['SCMP_ARCH_VAX']}", "architectures[0]"},
    {ALLOW_ALL "'flags': ['QUICK']}", "flags[0]"},
    {ALLOW_ALL "'syscalls': [null]}", "syscalls[0]: is required"},
    {ALLOW_ALL "'syscalls': [{'names': [], 'action': 'SCMP_ACT_KILL'}]}", "names: must name"},
    {ALLOW_ALL "'listenerMetadata': 'a'}", "listenerMetadata: must not be set"},
    {ALLOW_ALL "'syscalls': [{'names': ['kill'], 'action': 'SCMP_ACT_LOG', 'errnoRet': 1}]}",
     "syscalls[0].errnoRet: is only for"},
    {ALLOW_ALL DENY("kill", ", 'errnoRet': 70000"), "syscalls[0].errnoRet"},
    {ALLOW_ALL DENY("kill", ", 'errnoRet': 4095"), "syscalls[0].errnoRet"},
    {ALLOW_ALL DENY("kill", ", 'args': [" EQUALS(6, 1) "]"), "syscalls[0].args[0].index"},
    {ALLOW_ALL "'syscalls': [{'names': ['kill'], 'action': 'SCMP_ACT_NOTIFY'}]}", "listenerPath"},
};

LOOP_TEST(a_wrong_filter_is_refused_with_its_place, ARRAY_LENGTH(refusals))
{
    ck_assert_int_lt(compile(refusals[_i][0], -1), 0);
    assert_message(refusals[_i][1]);
}

TEST(the_kernel_enforces_a_loaded_filter)
{
    assert_ok(compile(ALLOW_ALL "'flags': ['SECCOMP_FILTER_FLAG_TSYNC']," DENY("chdir", ""), -1));
    pid_t child = fork();
    if (child == 0) {
        int listener = 0;
        bool before = chdir("/") == 0;
        bool loaded = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                      seccomp_filter_load(&filter, &listener, err) == 0 && listener == -1;
        _exit(before && loaded && chdir("/") < 0 && errno == EPERM ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}

static folder_entries entries_of(int cache)
{
    folder_entries entries;
    assert_ok(folder_list(arena, cache, ".", &entries, err));
    return entries;
}

TEST(rules_that_differ_in_anything_do_not_share_an_entry)
{
    int cache = unit_folder();
    const char *const variants[] = {
        ALLOW_ALL DENY("kill", ""),
        ALLOW_ALL DENY("chdir", ""),
        ALLOW_ALL WITH_COMPAT DENY("kill", ""),
        ALLOW_ALL DENY("kill", ", 'errnoRet': 2"),
        ALLOW_ALL DENY("kill", ", 'args': [" EQUALS(0, 1) "]"),
        ALLOW_ALL DENY("kill", ", 'args': [" EQUALS(0, 2) "]"),
        ALLOW_ALL DENY("kill", ", 'args': [" EQUALS(1, 2) "]"),
        "{'defaultAction': 'SCMP_ACT_LOG'," DENY("kill", ""),
    };
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(variants); i++) {
        assert_ok(compile(variants[i % ARRAY_LENGTH(variants)], -1));
        struct sock_fprog fresh = filter.program;
        assert_ok(compile(variants[i % ARRAY_LENGTH(variants)], cache));
        ck_assert_uint_eq(filter.program.len, fresh.len);
        ck_assert_mem_eq(filter.program.filter, fresh.filter, fresh.len * sizeof(*fresh.filter));
    }
    ck_assert_uint_eq(entries_of(cache).count, ARRAY_LENGTH(variants));
}

static const struct buffer key = {.data = "some rules", .length = 10};
static const struct buffer program = {.data = "and their program", .length = 17};

static bool is_cached(int cache)
{
    struct buffer found;
    return seccomp_cache_find(arena, cache, &key, &found);
}

TEST(any_damage_to_an_entry_is_a_miss)
{
    int cache = unit_folder();
    seccomp_cache_store(arena, cache, &key, &program);
    const char *name = entries_of(cache).items[0].name;
    struct buffer entry;
    assert_ok(file_read(arena, cache, name, 4096, &entry, err));
    for (size_t at = 0; at < entry.length; at++) {
        assert_ok(file_replace(cache, name, 0600, entry.data, at, err));
        ck_assert(!is_cached(cache));
        entry.data[at] ^= 1;
        assert_ok(file_replace(cache, name, 0600, entry.data, entry.length, err));
        ck_assert(!is_cached(cache));
        entry.data[at] ^= 1;
    }
    seccomp_cache_store(arena, cache, &key, &program);
    ck_assert(is_cached(cache));
}

TEST(an_entry_that_others_can_write_is_a_miss)
{
    int cache = unit_folder();
    seccomp_cache_store(arena, cache, &key, &program);
    ck_assert(is_cached(cache));
    assert_ok(fchmodat(cache, entries_of(cache).items[0].name, 0620, 0));
    ck_assert(!is_cached(cache));
}

TEST(the_cache_stays_within_its_size)
{
    int cache = unit_folder();
    for (int i = 0; i < 3 * SECCOMP_CACHE_ENTRIES; i++) {
        seccomp_cache_store(arena, cache, &(struct buffer){(char *)&i, sizeof(i), 0}, &program);
        ck_assert_uint_le(entries_of(cache).count, SECCOMP_CACHE_ENTRIES);
    }
}
