#include "account/home.h"

#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"

/* Service accounts have such homes, and write = ["${HOME}"] must not hand one of them over. */
static bool is_system_folder(const char *path)
{
    static const char *folders[] = {
        "/",    "/bin",  "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc",
        "/run", "/sbin", "/snug", "/sys", "/tmp", "/usr", "/var",
    };
    return string_list_has(&(string_list){folders, ARRAY_LENGTH(folders), 0}, path);
}

static int check_place(struct arena *arena, const char *home, struct error *err)
{
    if (is_system_folder(home))
        return error_set(err, "is a system folder");

    char resolved[PATH_MAX];
    if (realpath(home, resolved))
        return is_system_folder(resolved)
                   ? error_set(err, "leads to the system folder %s", resolved)
                   : 0;

    /* A home need not exist, but then nothing says where its ".." would lead. */
    string_list names = text_split(arena, home, '/');
    return string_list_has(&names, "..") ? error_errno(err, "cannot be resolved") : 0;
}

static bool is_same_folder(struct arena *arena, const char *claimed, const char *home)
{
    struct stat a;
    struct stat b;
    if (*claimed != '/')
        return false;
    if (text_equal(path_join(arena, "/", claimed), home))
        return true;
    return stat(claimed, &a) == 0 && stat(home, &b) == 0 && file_is_same(&a, &b);
}

int home_verify(struct arena *arena, struct account *account, const char *claimed,
                struct error *err)
{
    const char *home = path_join(arena, "/", account->home);
    int placed = *account->home == '/' ? check_place(arena, home, err)
                                       : error_set(err, "is not an absolute path");
    if (placed < 0)
        return error_set(err,
                         "the home of %s, \"%s\", %s; give the account a home of its own, as with "
                         "usermod --home",
                         account->name, account->home, err->message);

    if (claimed && *claimed && !is_same_folder(arena, claimed, home))
        return error_set(err, "HOME is %s, but the home of %s is %s; unset HOME, or set it to %s",
                         claimed, account->name, home, home);
    account->home = home;
    return 0;
}
