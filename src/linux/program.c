#include "linux/program.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "linux/in_root.h"

enum {
    PASSWD_LIMIT = 16 * 1024 * 1024,
    PASSWD_UID_FIELD = 2,
    PASSWD_HOME_FIELD = 5,
};

int container_file_open(const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
        .resolve = RESOLVE_NO_MAGICLINKS,
    };
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

void program_make_folder(const char *path)
{
    if (access(path, F_OK) == 0)
        return;
    const struct in_root_recipe recipe = {.links = LINKS_FOLLOWED, .type = S_IFDIR};
    mode_t mask = umask(0);
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    int folder = in_root_make(root, path, &recipe);
    close_fd(&folder);
    umask(mask);
}

int program_enter_folder(const char *path, struct error *err)
{
    if (chdir(path) < 0)
        return error_errno(err, "enter the working directory %s", path);

    /* The bare call marks a folder outside the root with "(unreachable)" (CVE-2024-21626). */
    char found[PATH_MAX] = "";
    if (syscall(SYS_getcwd, found, sizeof(found)) < 0)
        return error_errno(err, "check the working directory %s", path);
    if (found[0] != '/')
        return error_set(err, "the working directory %s is outside the container's root", path);
    return 0;
}

const char *program_home(struct arena *arena, uid_t uid)
{
    AUTO_CLOSE int file = container_file_open("/etc/passwd", O_RDONLY);
    struct stat status;
    struct buffer content;
    struct error ignored;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        fd_read_all(arena, file, "/etc/passwd", PASSWD_LIMIT, &content, &ignored) < 0)
        return "/";

    while (content.data) {
        char *line = strsep(&content.data, "\r\n");
        const char *fields[PASSWD_HOME_FIELD + 1];
        for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
            fields[i] = strsep(&line, ":");
        const char *home = fields[PASSWD_HOME_FIELD];
        uint64_t number = 0;
        if (home && *home && text_to_uint(fields[PASSWD_UID_FIELD], UINT32_MAX, &number) &&
            number == uid)
            return home;
    }
    return "/";
}

/* Returns an errno. */
static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EACCES;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 ? errno : 0;
}

static bool means_missing(int code)
{
    return code == ENOENT || code == ENOTDIR;
}

/* Docker chooses its exit status by looking for Go's words for the errno, which are lower case. */
static int fail_to_start(const char *what, const char *path, int code, struct error *err)
{
    const char *cause = strerror(code);
    error_of_kind(err, means_missing(code) ? ERROR_NOT_FOUND : ERROR_NOT_EXECUTABLE,
                  "%s \"%s\": %c%s", what, path, tolower((unsigned char)*cause), cause + 1);
    err->code = code;
    return -1;
}

static int cannot_execute(const char *path, int code, struct error *err)
{
    return fail_to_start("cannot execute", path, code, err);
}

static const char *search(struct arena *arena, const char *name, const char *path,
                          struct error *err)
{
    const char *refused = NULL;
    string_list folders = text_split(arena, *name ? path : "/", ':');
    VECTOR_FOREACH (folder, &folders) {
        const char *candidate = text_format(arena, "%s/%s", **folder ? *folder : ".", name);
        int code = check_executable(candidate);
        if (code == 0)
            return candidate;
        /* As in a shell, a folder of that name, or one that we may not search, is passed over. */
        struct stat status;
        if (code == EACCES && !refused && stat(candidate, &status) == 0 && !S_ISDIR(status.st_mode))
            refused = candidate;
    }
    if (refused)
        cannot_execute(refused, EACCES, err);
    else
        fail_to_start("executable file not found in $PATH:", name, ENOENT, err);
    return NULL;
}

const char *program_find(struct arena *arena, const struct oci_process *process, struct error *err)
{
    const char *name = process->args.items[0];
    if (!strchr(name, '/')) {
        const char *path = environment_get(&process->env, "PATH");
        return search(arena, name, path ? path : DEFAULT_PATH, err);
    }
    int code = check_executable(name);
    if (code)
        cannot_execute(name, code, err);
    return code ? NULL : name;
}

int program_execute(const char *path, const string_list *args, const string_list *env,
                    struct error *err)
{
    execve(path, (char *const *)args->items, (char *const *)env->items);
    cannot_execute(path, errno, err);
    return err->code == ENOENT ? error_advise(err, "its interpreter or dynamic loader is missing")
                               : -1;
}
