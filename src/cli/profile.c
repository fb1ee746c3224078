/* `profile list | show NAME | delete NAME`: the profiles that are found by name. */
#include <fcntl.h>
#include <stdio.h>

#include "base/path.h"
#include "cli/arguments.h"
#include "format/toml.h"
#include "policy/policy.h"

static int list(struct arena *arena, const struct profile_owner *owner, const char *unused,
                struct error *err)
{
    (void)unused;
    string_list names;
    if (profile_list_names(arena, owner, &names, err) < 0)
        return -1;
    VECTOR_FOREACH (name, &names) {
        const char *path = profile_find(arena, *name, owner, err);
        if (!path)
            return -1;
        printf("%-16s %s\n", text_printable(arena, *name), text_printable(arena, path));
    }
    return 0;
}

static int show(struct arena *arena, const struct profile_owner *owner, const char *name,
                struct error *err)
{
    /* Parsing it first keeps an invalid profile, and so any escape code, off the terminal. */
    struct profile profile;
    struct buffer text;
    if (profile_load_by_name(arena, name, owner, &profile, err) < 0 ||
        file_read(arena, AT_FDCWD, profile.file, TOML_SIZE_LIMIT, &text, err) < 0)
        return -1;
    fputs(text.data, stdout);
    return 0;
}

static int delete_named(struct arena *arena, const struct profile_owner *owner, const char *name,
                        struct error *err)
{
    const char *path = profile_find(arena, name, owner, err);
    if (!path)
        return -1;
    const char *own_folder = profile_folders(arena, owner).items[0];
    if (!path_below(path, own_folder))
        return error_set(err, "%s is shared with other accounts; only those in %s are deleted",
                         path, own_folder);
    return unlink(path) < 0 ? error_errno(err, "delete %s", path) : 0;
}

int command_profile(struct invocation *invocation, struct error *err)
{
    static int (*const actions[])(struct arena *, const struct profile_owner *, const char *,
                                  struct error *) = {list, show, delete_named};
    string_list operands;
    int action =
        arguments_parse_verb(invocation, "list|show NAME|delete NAME", NULL, &operands, err);
    struct account account;
    if (action < 0 || account_verify(invocation->arena, ACCOUNT_FOR_USER, &account, err) < 0)
        return -1;
    const struct profile_owner owner = policy_owner(&account);
    return actions[action](invocation->arena, &owner, operands.items[1], err);
}
