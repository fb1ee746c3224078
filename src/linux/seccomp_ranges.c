#include "linux/seccomp_ranges.h"

#include <stdlib.h>

#include "base/map.h"

enum {
    /* libseccomp numbers the calls that an architecture lacks from here down. */
    FIRST_ABSENT_CALL = -10001
};

static size_t *count_of(struct arena *arena, struct map *counts, const struct seccomp_rule *rule)
{
    return map_ensure(arena, counts, rule->name->text, sizeof(size_t));
}

/* Not a call that 32-bit x86 also makes through socketcall or ipc, for which libseccomp adds rules.
 */
static bool is_plain_allow(const struct seccomp_rules *rules, const struct seccomp_rule *rule)
{
    const char *name = rule->name->text;
    VECTOR_FOREACH (architecture, &rules->architectures) {
        int number = seccomp_syscall_resolve_name_arch(*architecture, name);
        if (number < 0 && number > FIRST_ABSENT_CALL)
            return false;
    }
    return rule->action == SCMP_ACT_ALLOW && !rule->condition_count &&
           !text_matches_any(name, "socketcall ipc");
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static instructions test_numbers(struct arena *arena, uint32_t architecture,
                                 const string_list *names)
{
    int *numbers = arena_alloc(arena, names->count, sizeof(*numbers));
    size_t count = 0;
    VECTOR_FOREACH (name, names) {
        numbers[count] = seccomp_syscall_resolve_name_arch(architecture, *name);
        count += numbers[count] >= 0;
    }
    qsort(numbers, count, sizeof(*numbers), compare_numbers);

    instructions code = {0};
    emit(arena, &code, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] <= numbers[last] + 1)
            last++;
        emit(arena, &code, BPF_JMP | BPF_JGE | BPF_K, (uint32_t)numbers[first], 0, 2);
        emit(arena, &code, BPF_JMP | BPF_JGT | BPF_K, (uint32_t)numbers[last], 1, 0);
        emit(arena, &code, BPF_RET | BPF_K, SCMP_ACT_ALLOW, 0, 0);
    }
    return code;
}

instructions seccomp_allow_ranges(struct arena *arena, const struct seccomp_rules *rules,
                                  seccomp_rule_list *rest)
{
    struct map counts = {0};
    string_list names = {0};
    VECTOR_FOREACH (rule, &rules->known)
        ++*count_of(arena, &counts, rule);
    VECTOR_FOREACH (rule, &rules->known) {
        if (*count_of(arena, &counts, rule) == 1 && is_plain_allow(rules, rule))
            VECTOR_PUSH(arena, &names, rule->name->text);
        else
            VECTOR_PUSH(arena, rest, *rule);
    }

    instructions code = {0};
    for (size_t i = 0; names.count && i < rules->architectures.count; i++) {
        uint32_t architecture = rules->architectures.items[i];
        instructions tests = test_numbers(arena, architecture, &names);
        emit(arena, &code, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
        /* To the kernel, x32 is x86-64 with a bit set in each call's number. */
        emit(arena, &code, BPF_JMP | BPF_JEQ | BPF_K,
             architecture == SCMP_ARCH_X32 ? SCMP_ARCH_X86_64 : architecture, 1, 0);
        emit(arena, &code, BPF_JMP | BPF_JA, (uint32_t)tests.count, 0, 0);
        VECTOR_EXTEND(arena, &code, &tests);
    }
    return code;
}
