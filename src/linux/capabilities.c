#include "linux/capabilities.h"

#include <sys/capability.h>

static bool has(uint64_t set, cap_value_t number)
{
    return set >> number & 1;
}

uint64_t capabilities_known(void)
{
    return UINT64_MAX >> (64 - cap_max_bits());
}

uint64_t capabilities_available(void)
{
    uint64_t available = 0;
    cap_t held = cap_get_proc();
    for (cap_value_t number = 0; held && number < cap_max_bits(); number++) {
        cap_flag_value_t permitted = CAP_CLEAR;
        if (cap_get_flag(held, number, CAP_PERMITTED, &permitted) == 0 && permitted &&
            cap_get_bound(number) != 0)
            available |= UINT64_C(1) << number;
    }
    cap_free(held);
    return available;
}

struct oci_capabilities capabilities_grantable(const struct oci_capabilities *wanted,
                                               uint64_t available)
{
    struct oci_capabilities sets = {
        .bounding = wanted->bounding & available,
        .permitted = wanted->permitted & available,
        .effective = wanted->effective & available,
        .inheritable = wanted->inheritable & wanted->bounding & available,
    };
    sets.ambient = wanted->ambient & sets.permitted & sets.inheritable;
    return sets;
}

/* Until the kernel says that there are no more: libcap's count is a guess if a probe fails. */
int capabilities_limit_bounding(uint64_t bounding, struct error *err)
{
    for (cap_value_t number = 0; number < 64; number++)
        if (!has(bounding, number) && cap_drop_bound(number) < 0)
            return errno == EINVAL && number > CAP_CHECKPOINT_RESTORE
                       ? 0
                       : error_errno(err, "drop capability %d from the bounding set", number);
    return 0;
}

static void fill(cap_t sets, cap_flag_t which, uint64_t set)
{
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        cap_set_flag(sets, which, 1, &number, has(set, number) ? CAP_SET : CAP_CLEAR);
}

int capabilities_set(const struct oci_capabilities *sets, uint64_t borrowed, struct error *err)
{
    cap_t wanted = cap_init();
    fill(wanted, CAP_PERMITTED, sets->permitted | borrowed);
    fill(wanted, CAP_EFFECTIVE, sets->effective | borrowed);
    fill(wanted, CAP_INHERITABLE, sets->inheritable);
    int result = cap_set_proc(wanted) < 0 ? error_errno(err, "set the capabilities") : 0;
    cap_free(wanted);
    if (result < 0)
        return -1;

    /* The ambient set lies within the inheritable one, so the kernel has cleared the rest. */
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        if (has(sets->inheritable, number) &&
            cap_set_ambient(number, has(sets->ambient, number) ? CAP_SET : CAP_CLEAR) < 0)
            return error_errno(err, "set ambient capability %d", number);
    return 0;
}

int capabilities_make_effective(struct error *err)
{
    cap_t held = cap_get_proc();
    bool done =
        held && cap_fill(held, CAP_EFFECTIVE, CAP_PERMITTED) == 0 && cap_set_proc(held) == 0;
    int result = done ? 0 : error_errno(err, "keep capabilities across a change of user");
    cap_free(held);
    return result;
}
