#include "linux/seccomp.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "linux/seccomp_cache.h"
#include "linux/seccomp_ranges.h"

enum {
    /* The range of system call numbers that all architectures share; x32's own come after it. */
    FIRST_COMMON_CALL = 424,
    LAST_COMMON_CALL = 511,
    LAST_X32_CALL = 547,
    FIRST_ARM_CALL = 0xf0000, /* those that only 32-bit ARM has */
    X32_CALL_BIT = 0x40000000,
    /* The kernel runs a new filter once for every call, so a tree also loads faster than a list. */
    LAYOUT_BINARY_TREE = 2,
    EXPORT_LIMIT = 1024 * 1024,
};

static void release_context(scmp_filter_ctx *context)
{
    seccomp_release(*context);
}

static int add_rule(struct arena *arena, scmp_filter_ctx context, const struct seccomp_rule *rule,
                    struct error *err)
{
    errno = -seccomp_rule_add_array(context, rule->action, rule->call, rule->condition_count,
                                    rule->conditions);
    if (errno == EEXIST)
        return error_set(err, "%s: an earlier rule gives %s another action in the same case",
                         json_path(arena, rule->name), rule->name->text);
    if (errno)
        return error_errno(err, "%s: add a rule for %s", json_path(arena, rule->name),
                           rule->name->text);
    return 0;
}

static int run_libseccomp(struct arena *arena, const struct seccomp_rules *rules,
                          const seccomp_rule_list *chosen, struct buffer *program,
                          struct error *err)
{
    __attribute__((cleanup(release_context))) scmp_filter_ctx context =
        seccomp_init(rules->default_action);
    if (!context)
        return error_set(err, "this kernel lacks the system call filter's default action");
    errno = -seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, LAYOUT_BINARY_TREE);
    for (size_t i = 1; i < rules->architectures.count && !errno; i++)
        errno = -seccomp_arch_add(context, rules->architectures.items[i]);
    if (errno)
        return error_errno(err, "set up the system call filter");
    VECTOR_FOREACH (rule, chosen)
        if (add_rule(arena, context, rule, err) < 0)
            return -1;

    AUTO_CLOSE int output = memfd_create("filter", MFD_CLOEXEC);
    if (output < 0)
        return error_errno(err, "make room for the system call filter");
    errno = -seccomp_export_bpf(context, output);
    if (errno)
        return error_errno(err, "compile the system call filter");
    if (lseek(output, 0, SEEK_SET) < 0)
        return error_errno(err, "rewind the system call filter");
    return fd_read_all(arena, output, "the system call filter", EXPORT_LIMIT, program, err);
}

/* All that the program is made from, and which libseccomp makes it. */
static struct buffer cache_key(struct arena *arena, const struct seccomp_rules *rules)
{
    const struct scmp_version *version = seccomp_version();
    const uint32_t settings[] = {
        version->major,     version->minor,        version->micro,
        LAYOUT_BINARY_TREE, rules->default_action, (uint32_t)rules->architectures.count,
    };
    struct buffer key = {0};
    buffer_add(arena, &key, settings, sizeof(settings));
    buffer_add(arena, &key, rules->architectures.items,
               rules->architectures.count * sizeof(uint32_t));
    VECTOR_FOREACH (rule, &rules->known) {
        const uint32_t fields[] = {(uint32_t)rule->call, rule->action, rule->condition_count};
        buffer_add(arena, &key, fields, sizeof(fields));
        for (unsigned i = 0; i < rule->condition_count; i++)
            buffer_add(arena, &key, &rule->conditions[i], sizeof(rule->conditions[i]));
    }
    return key;
}

static int compile_known(struct arena *arena, const struct seccomp_rules *rules, int cache,
                         struct buffer *program, struct error *err)
{
    struct buffer key = cache_key(arena, rules);
    if (cache >= 0 && seccomp_cache_find(arena, cache, &key, program))
        return 0;
    seccomp_rule_list rest = {0};
    instructions ranges = seccomp_allow_ranges(arena, rules, &rest);
    struct buffer compiled;
    if (run_libseccomp(arena, rules, &rest, &compiled, err) < 0)
        return -1;
    *program = (struct buffer){0};
    if (ranges.count)
        buffer_add(arena, program, ranges.items, ranges.count * sizeof(*ranges.items));
    buffer_add(arena, program, compiled.data, compiled.length);
    if (cache >= 0)
        seccomp_cache_store(arena, cache, &key, program);
    return 0;
}

/*
 * What becomes of each call that libseccomp has no name for. Its arguments cannot be tested, so
 * with conditions it is missing, as on an older kernel, and programs fall back. So is a call that
 * is newer than a whole allow list, as with runc: glibc takes EPERM for a final answer.
 */
static instructions decide_recent_calls(struct arena *arena, const struct seccomp_rules *rules)
{
    const uint32_t missing = SCMP_ACT_ERRNO(ENOSYS);
    instructions code = {0};
    VECTOR_FOREACH (rule, &rules->recent) {
        emit(arena, &code, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)rule->call, 0, 1);
        emit(arena, &code, BPF_RET | BPF_K, rule->condition_count ? missing : rule->action, 0, 0);
    }

    uint32_t fallback = rules->default_action;
    if ((fallback & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO && fallback != missing) {
        int first =
            rules->newest_call < FIRST_COMMON_CALL ? FIRST_COMMON_CALL : rules->newest_call + 1;
        emit(arena, &code, BPF_JMP | BPF_JGE | BPF_K, (uint32_t)first, 0, 6);
        emit(arena, &code, BPF_JMP | BPF_JGE | BPF_K, FIRST_ARM_CALL, 5, 0);
        emit(arena, &code, BPF_JMP | BPF_JGT | BPF_K, LAST_X32_CALL, 3, 0);
        emit(arena, &code, BPF_JMP | BPF_JGT | BPF_K, LAST_COMMON_CALL, 0, 2);
        emit(arena, &code, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
        emit(arena, &code, BPF_JMP | BPF_JSET | BPF_K, X32_CALL_BIT, 1, 0);
        emit(arena, &code, BPF_RET | BPF_K, missing, 0, 0);
    }
    return code;
}

/* Stands before libseccomp's program, and falls through to it with every call but recent ones. */
static instructions make_prologue(struct arena *arena, const struct seccomp_rules *rules)
{
    instructions code = {0};
    instructions decisions = decide_recent_calls(arena, rules);
    if (decisions.count == 0)
        return code;

    uint32_t number_mask = UINT32_MAX;
    uint8_t tests_left = (uint8_t)rules->architectures.count;
    emit(arena, &code, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
    VECTOR_FOREACH (architecture, &rules->architectures) {
        emit(arena, &code, BPF_JMP | BPF_JEQ | BPF_K, *architecture, tests_left--, 0);
        if (*architecture == SCMP_ARCH_X32)
            number_mask = ~(uint32_t)X32_CALL_BIT;
    }
    emit(arena, &code, BPF_JMP | BPF_JA, (uint32_t)decisions.count + 4, 0, 0);
    emit(arena, &code, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    emit(arena, &code, BPF_ALU | BPF_AND | BPF_K, number_mask, 0, 0);
    emit(arena, &code, BPF_JMP | BPF_JGE | BPF_K, FIRST_COMMON_CALL, 1, 0);
    emit(arena, &code, BPF_JMP | BPF_JA, (uint32_t)decisions.count, 0, 0);
    VECTOR_EXTEND(arena, &code, &decisions);
    return code;
}

int seccomp_filter_compile(struct arena *arena, const struct json *rules, int cache,
                           struct seccomp_filter *filter, struct error *err)
{
    struct json_reader reader = {.arena = arena, .err = err};
    struct seccomp_rules read;
    seccomp_rules_read(&reader, rules, &read);
    struct buffer known;
    if (reader.failed || compile_known(arena, &read, cache, &known, err) < 0)
        return -1;

    instructions prologue = make_prologue(arena, &read);
    size_t length = prologue.count + known.length / sizeof(struct sock_filter);
    if (length > BPF_MAXINSNS) {
        json_reject(&reader, rules, NULL,
                    "makes %zu instructions, and the kernel takes %d; use fewer rules", length,
                    BPF_MAXINSNS);
        return -1;
    }
    struct sock_filter *code =
        arena_grow(arena, prologue.items, length + 1, &prologue.capacity, sizeof(*code));
    memcpy(code + prologue.count, known.data, known.length);

    *filter = (struct seccomp_filter){
        .program = {.len = (unsigned short)length, .filter = code},
        .flags = read.flags,
        .listener_path = read.listener_path,
        .listener_metadata = read.listener_metadata,
        .fakes_success = read.fakes_success,
        .unknown_denial = read.unknown_denial,
    };
    return 0;
}

int seccomp_filter_check_names(struct arena *arena, const struct seccomp_filter *filter,
                               struct error *err)
{
    const struct json *name = filter->unknown_denial;
    if (!name)
        return 0;
    return error_set(err,
                     "%s: \"%s\" is not a system call that this runtime knows, so it cannot be "
                     "denied; correct or remove it",
                     json_path(arena, name), name->text);
}

int seccomp_filter_load(const struct seccomp_filter *filter, int *listener, struct error *err)
{
    *listener = -1;
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter->flags, &filter->program);
    if (result < 0)
        return error_errno(err, "load the system call filter");
    if (filter->listener_path)
        *listener = (int)result;
    else if (result > 0)
        return error_set(err, "load the system call filter: thread %ld cannot take it", result);
    return 0;
}
