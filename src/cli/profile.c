/* `profile list | show NAME | delete NAME`: the profiles that are found by name. */
#include <fcntl.h>
#include <stdio.h>

#include "base/path.h"
#include "cli/arguments.h"
#include "format/toml.h"
#include "policy/policy.h"
#include "profile/compose.h"
#include "profile/write.h"

static int list(struct arena *arena, const struct profile_owner *owner, struct error *err)
{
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

static int show(struct arena *arena, const struct profile_owner *owner, const string_list *names,
                bool resolved, struct error *err)
{
    /* Parsing it first keeps an invalid profile, and so any escape code, off the terminal. */
    struct profile profile;
    struct buffer file = {0};
    if (profile_compose(arena, names, resolved ? PROFILE_CHOSEN : PROFILE_BY_NAME, owner, &profile,
                        err) < 0 ||
        (!resolved && file_read(arena, AT_FDCWD, profile.file, TOML_SIZE_LIMIT, &file, err) < 0))
        return -1;
    const char *text = resolved ? profile_write(arena, &profile, owner->home, err) : file.data;
    if (!text)
        return -1;
    fputs(text, stdout);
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
    enum {
        LIST,
        SHOW,
        DELETE
    };
    struct arena *arena = invocation->arena;
    bool resolved = false;
    const struct flag flags[] = {
        {"resolved", 0, NULL,
         "show what the profiles or paths add up to, with all that they extend", .on = &resolved},
        {0},
    };
    string_list words;
    int action =
        arguments_parse_verb(invocation, "list|show NAME...|delete NAME", flags, &words, err);
    if (action < 0)
        return -1;
    const string_list names = {words.items + 1, words.count - 1, words.count - 1};
    if (resolved ? action != SHOW : names.count > 1)
        return command_reject(invocation, err,
                              resolved ? "--resolved is for show"
                                       : "several profiles need --resolved");
    struct account account;
    if (account_verify(arena, ACCOUNT_FOR_USER, &account, err) < 0)
        return -1;
    const struct profile_owner owner = policy_owner(&account);
    if (action == LIST)
        return list(arena, &owner, err);
    return action == SHOW ? show(arena, &owner, &names, resolved, err)
                          : delete_named(arena, &owner, names.items[0], err);
}
