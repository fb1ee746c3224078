#include "linux/credentials.h"

#include <grp.h>
#include <linux/keyctl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "linux/capabilities.h"

int credentials_become_root(const struct oci_user *user, struct error *err)
{
    if (setresgid(0, 0, 0) < 0 &&
        (errno != EINVAL || setresgid(user->gid, user->gid, user->gid) < 0))
        return error_errno(err, "take a group id in the user namespace");
    if (setresuid(0, 0, 0) < 0 &&
        (errno != EINVAL || setresuid(user->uid, user->uid, user->uid) < 0))
        return error_errno(err, "take a user id in the user namespace");
    return 0;
}

static int set_groups(const struct oci_user *user, struct error *err)
{
    if (user->keeps_groups || setgroups(user->groups.count, user->groups.items) == 0)
        return 0;
    error_errno(err, "set process.user.additionalGids");
    if (err->code != EPERM || !(capabilities_available() & UINT64_C(1) << CAP_SETGID))
        return -1;

    /* setgroups is denied in a user namespace that maps only its maker's gid. */
    VECTOR_FOREACH (group, &user->groups)
        if (*group != user->gid)
            return error_advise(err, "this user namespace does not let groups change");
    return 0;
}

int credentials_become_user(const struct oci_user *user, struct error *err)
{
    if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0)
        return error_errno(err, "keep capabilities across a change of user");
    if (set_groups(user, err) < 0)
        return -1;
    if (setresgid(user->gid, user->gid, user->gid) < 0)
        return error_errno(err, "become gid %u", user->gid);
    if (setresuid(user->uid, user->uid, user->uid) < 0)
        return error_errno(err, "become uid %u", user->uid);
    return user->uid == 0 ? 0 : capabilities_make_effective(err);
}

int credentials_new_keyring(struct error *err)
{
    /* Where the kernel or an outer filter withholds keyctl, the container lacks it too. */
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
        errno == EPERM)
        return 0;
    error_errno(err, "make a session keyring");
    return error_advise(err, "raise kernel.keys.maxkeys, or pass --no-new-keyring");
}

int credentials_hide_process(struct error *err)
{
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? error_errno(err, "become non-dumpable") : 0;
}
