/* Chooses where the account is looked up, by the id map of our user namespace. */
#include "account/account.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "account/home.h"
#include "account/passwd.h"
#include "base/id_map.h"

static int refuse(struct error *err)
{
    err->kind = ERROR_ACCOUNT;
    return error_context(err, "verify the account");
}

static bool podman_agrees(uid_t uid)
{
    const char *claimed = getenv("_CONTAINERS_ROOTLESS_UID");
    uint64_t number = 0;
    return claimed && text_to_uint(claimed, UINT32_MAX, &number) && number == uid;
}

/* Unlike a rootless container, the engine still sees the host's /usr, whose owner is not mapped. */
static bool is_rootless_engine(struct arena *arena, const id_extents *map, uid_t *overflow)
{
    struct stat usr;
    struct error ignored;
    uid_t outside = id_map_outside(map, 0);
    return getuid() == 0 && outside != 0 && outside != (uid_t)-1 &&
           (map->count > 1 || podman_agrees(outside)) &&
           id_map_overflow_uid(arena, overflow, &ignored) == 0 && stat("/usr", &usr) == 0 &&
           usr.st_uid == *overflow;
}

static int begin(struct arena *arena, enum account_caller caller, struct account_lookup *lookup,
                 struct error *err)
{
    id_extents map;
    if (id_map_read(arena, "/proc/self/uid_map", &map, err) < 0)
        return error_advise(err, "/proc must be mounted, on a kernel with user namespaces");

    uid_t overflow = 0;
    if (caller == ACCOUNT_FOR_ENGINE && is_rootless_engine(arena, &map, &overflow)) {
        lookup->source = ACCOUNT_FROM_ROOTLESS_ENGINE;
        lookup->uid = id_map_outside(&map, 0);
        return getent_start(arena, overflow, lookup, err);
    }

    uint64_t mapped = map.count ? map.items[0].count : 0;
    if (map.count > 1 || mapped > 1) {
        lookup->source = ACCOUNT_FROM_HOST;
        lookup->uid = getuid();
        return getent_start(arena, 0, lookup, err);
    }

    /* Anyone can make a user namespace of one uid and be its root, so owners prove nothing. */
    if (mapped == 1) {
        lookup->source = ACCOUNT_FROM_JOB;
        return 0;
    }
    return error_set(err, "this user namespace maps no uid; run outside it");
}

int account_begin(struct arena *arena, enum account_caller caller, struct account_lookup *lookup,
                  struct error *err)
{
    *lookup = (struct account_lookup){.output = -1};
    return begin(arena, caller, lookup, err) < 0 ? refuse(err) : 0;
}

int account_finish(struct arena *arena, struct account_lookup *lookup, struct account *account,
                   struct error *err)
{
    int found = lookup->source == ACCOUNT_FROM_JOB ? job_passwd_read(arena, account, err)
                                                   : getent_finish(arena, lookup, account, err);
    if (found < 0 || home_verify(arena, account, getenv("HOME"), err) < 0)
        return refuse(err);
    account->source = lookup->source;
    return 0;
}

int account_verify(struct arena *arena, enum account_caller caller, struct account *account,
                   struct error *err)
{
    struct account_lookup lookup;
    if (account_begin(arena, caller, &lookup, err) < 0)
        return -1;
    return account_finish(arena, &lookup, account, err);
}

const char *account_source_name(enum account_source source)
{
    static const char *const names[] = {
        [ACCOUNT_FROM_HOST] = "getent",
        [ACCOUNT_FROM_ROOTLESS_ENGINE] = "getent, under a rootless engine",
        [ACCOUNT_FROM_JOB] = "the enclosing job's /etc/passwd",
    };
    return names[source];
}
