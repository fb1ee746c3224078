#include "linux/watched_calls.h"

#include <seccomp.h>

#ifdef __x86_64__
#define NARROW_ARCHITECTURE SCMP_ARCH_X86
#else
#define NARROW_ARCHITECTURE SCMP_ARCH_ARM
#endif

bool watched_calls_have(const watched_calls *calls, const struct call *call)
{
    VECTOR_FOREACH (watched, calls) {
        uint64_t bits = watched->unless | watched->only_with;
        if ((bits ? call->args[watched->index] & bits : 0) == watched->only_with &&
            (!watched->not_null || call->args[watched->not_null]) &&
            text_equal(watched->name, call->name))
            return true;
    }
    return false;
}

/* A call that libseccomp does not know goes unwatched. */
static int add_rule(scmp_filter_ctx filter, uint32_t action, const struct watched_call *call)
{
    int number = seccomp_syscall_resolve_name(call->name);
    uint64_t bits = call->unless | call->only_with;
    struct scmp_arg_cmp conditions[2];
    unsigned count = 0;
    if (bits)
        conditions[count++] =
            (struct scmp_arg_cmp){call->index, SCMP_CMP_MASKED_EQ, bits, call->only_with};
    if (call->not_null)
        conditions[count++] = (struct scmp_arg_cmp){call->not_null, SCMP_CMP_NE, 0, 0};
    return number == __NR_SCMP_ERROR
               ? 0
               : seccomp_rule_add_array(filter, action, number, count, conditions);
}

/* The filter only selects calls to trace, so it allows other ABIs and asks for no mitigation. */
int watched_calls_load(const watched_calls *calls, const string_list *absent, struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW)
                     ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1)
                     ?: seccomp_arch_add(filter, NARROW_ARCHITECTURE);
    VECTOR_FOREACH (call, calls)
        result = result ?: add_rule(filter, SCMP_ACT_TRACE(WATCHED_CALL_DATA), call);
    VECTOR_FOREACH (name, absent)
        result =
            result
                ?: add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), &(struct watched_call){.name = *name});
    errno = -(result ?: seccomp_load(filter));
    return errno ? error_errno(err, "choose the system calls to watch") : 0;
}
