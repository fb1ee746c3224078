#include "linux/sealed_exe.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/install.h"
#include "base/path.h"

/* Carries the program's path across the execve. It has no say in whether the file is safe. */
#define ORIGIN_VARIABLE "_SANDLOCK_OCI_ORIGIN"

enum {
    SEALS = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE,
    MEMFD_EXECUTABLE = 0x10, /* MFD_EXEC, from Linux 6.3 */
    UNMAPPED_ID = 65534,
};

/* 1 on a sealed memfd or read-only mount, else 0; -1 on failure, which must not pass for a 0. */
static int is_sealed(int program, struct error *err)
{
    struct statvfs mount;
    int seals = fcntl(program, F_GET_SEALS);
    if ((seals < 0 && errno != EINVAL) || fstatvfs(program, &mount) < 0)
        return error_errno(err, "look at /proc/self/exe");
    return mount.f_flag & ST_RDONLY || (seals >= 0 && (seals & SEALS) == SEALS);
}

/* Whether only its owner can write it, and that is a root whom no container of ours runs as. */
static bool is_out_of_reach(int program)
{
    struct stat status;
    if (fstat(program, &status) < 0 || status.st_mode & (S_IWGRP | S_IWOTH))
        return false;
    if (status.st_uid != 0 && (status.st_uid != UNMAPPED_ID || geteuid() != 0))
        return false;
    /* O_NOATIME needs the owner's uid or CAP_FOWNER over it, so EPERM shows we have neither. */
    return fcntl(program, F_SETFL, O_NOATIME) < 0 && errno == EPERM;
}

/* A detached read-only bind of the program. Once that is closed, nobody can remount it. */
static int mount_read_only(int program)
{
    AUTO_CLOSE int mount =
        open_tree(program, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    if (mount < 0 || mount_setattr(mount, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0)
        return -1;
    return take_fd(&mount);
}

/* Where this program's last ELF segment ends. The rest, often most of it, is for debuggers. */
static size_t loaded_size(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    size_t size = 0;
    for (size_t i = getauxval(AT_PHNUM); i-- > 0;)
        size = MAX(size, segments[i].p_offset + segments[i].p_filesz);
    return size;
}

static int copy_and_seal(int program)
{
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    AUTO_CLOSE int copy = memfd_create(PACKAGE_NAME, flags | MEMFD_EXECUTABLE);
    if (copy < 0 && errno == EINVAL)
        copy = memfd_create(PACKAGE_NAME, flags);
    if (copy < 0)
        return -1;
    for (off_t done = 0, size = (off_t)loaded_size(); done < size;)
        if (sendfile(copy, program, &done, (size_t)(size - done)) <= 0)
            return -1;
    return fcntl(copy, F_ADD_SEALS, SEALS) < 0 ? -1 : take_fd(&copy);
}

static int start_again(int program, char **whole_argv, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *origin = install_program(&arena, err);
    if (!origin)
        return -1;
    AUTO_CLOSE int sealed = mount_read_only(program);
    if (sealed < 0)
        sealed = copy_and_seal(program);
    if (sealed >= 0 && setenv(ORIGIN_VARIABLE, origin, 1) == 0)
        execveat(sealed, "", whole_argv, environ, AT_EMPTY_PATH);
    error_errno(err, "run from a read-only copy of %s", origin);
    return error_advise(err, "install it where only root can write");
}

int sealed_exe_ensure(char **whole_argv, struct error *err)
{
    AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (program < 0)
        return error_errno(err, "open /proc/self/exe");
    int sealed = is_sealed(program, err);
    if (sealed < 0)
        return -1;
    if (!sealed && !is_out_of_reach(program))
        return start_again(program, whole_argv, err);

    const char *origin = getenv(ORIGIN_VARIABLE);
    if (sealed && origin && origin[0] == '/') {
        install_set_program(origin);
        /* The kernel named the process after the descriptor. */
        prctl(PR_SET_NAME, path_name(origin), 0, 0, 0);
    }
    return unsetenv(ORIGIN_VARIABLE) < 0 ? error_errno(err, "unset " ORIGIN_VARIABLE) : 0;
}
