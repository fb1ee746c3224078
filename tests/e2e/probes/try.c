/* try VERB ARGUMENT... [VERB ARGUMENT...]: prints "ok [RESULT]" or the errno's name for each. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static char result[4096];

static long number(const char *text)
{
    return (long)strtoul(text, NULL, 0);
}

static long closing(int fd, long outcome)
{
    int saved = errno;
    close(fd);
    errno = saved;
    return outcome;
}

static long try_read(char **args)
{
    int fd = open(args[0], O_RDONLY | O_NONBLOCK);
    return fd < 0 ? -1 : closing(fd, read(fd, result, 64));
}

static long write_with(const char *path, int flags)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | flags, 0644);
    return fd < 0 ? -1 : closing(fd, write(fd, "+", 1));
}

static long try_write(char **args)
{
    return write_with(args[0], 0);
}

static long try_create(char **args)
{
    return write_with(args[0], O_CREAT);
}

static long try_truncate(char **args)
{
    return truncate(args[0], 0);
}

static long try_list(char **args)
{
    struct dirent **entries = NULL;
    int count = scandir(args[0], &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        size_t used = strlen(result);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            snprintf(result + used, sizeof(result) - used, "%s%s", used ? " " : "", name);
        free(entries[i]);
    }
    free(entries);
    return count;
}

static long try_type(char **args)
{
    struct stat status;
    if (lstat(args[0], &status) < 0)
        return -1;
    result[0] = "?pc?d?b?-?l?s???"[(status.st_mode & S_IFMT) >> 12];
    return 0;
}

static long try_mkdir(char **args)
{
    return mkdir(args[0], 0755);
}

static long try_remove(char **args)
{
    return remove(args[0]);
}

static long try_symlink(char **args)
{
    return symlink(args[0], args[1]);
}

static long try_link(char **args)
{
    return link(args[0], args[1]);
}

static long try_rename(char **args)
{
    return rename(args[0], args[1]);
}

static long try_chmod(char **args)
{
    return chmod(args[0], (mode_t)number(args[1]));
}

static long connect_to(const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    return fd < 0 ? -1 : closing(fd, connect(fd, address, size));
}

static long try_connect(char **args)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", args[0]);
    return connect_to(&address, sizeof(address));
}

static long try_loopback(char **args)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)number(args[0])),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return connect_to(&address, sizeof(address));
}

/* "NAME,ARGUMENT,..." or "NUMBER,...". An argument is a number, or an absolute path. */
static int split_call(char *text, uint32_t architecture, long values[4])
{
    const char *name = strsep(&text, ",");
    int call = (int)number(name) ?: seccomp_syscall_resolve_name_arch(architecture, name);
    for (int i = 0; i < 4 && text; i++) {
        const char *argument = strsep(&text, ",");
        values[i] = *argument == '/' ? (long)argument : number(argument);
    }
    return call;
}

static long try_call(char **args)
{
    long values[4] = {0};
    pid_t self = getpid();
    int call = split_call(args[0], SCMP_ARCH_NATIVE, values);
    long outcome = syscall(call, values[0], values[1], values[2], values[3], 0, 0);
    if (getpid() != self)
        _exit(0);
    return outcome;
}

#ifdef __x86_64__
/* Through the 32-bit entry point, by number. */
static long try_call32(char **args)
{
    int outcome = 0;
    __asm__ volatile("int $0x80"
                     : "=a"(outcome)
                     : "a"(number(args[0])), "b"(number(args[1])), "c"(0), "d"(0)
                     : "memory", "r8", "r9", "r10", "r11");
    errno = -outcome;
    return outcome;
}
#endif

/* Lets the test act on the host, until it writes a line or closes our input. */
static long try_pause(char **args)
{
    (void)args;
    puts("paused");
    fflush(stdout);
    char byte = 0;
    return read(STDIN_FILENO, &byte, 1);
}

static const struct verb {
    const char *name;
    int arguments;
    long (*attempt)(char **args);
} verbs[] = {
    {"read", 1, try_read},         {"write", 1, try_write},
    {"create", 1, try_create},     {"list", 1, try_list},
    {"truncate", 1, try_truncate}, {"type", 1, try_type},
    {"mkdir", 1, try_mkdir},       {"remove", 1, try_remove},
    {"symlink", 2, try_symlink},   {"link", 2, try_link},
    {"rename", 2, try_rename},     {"chmod", 2, try_chmod},
    {"connect", 1, try_connect},   {"loopback", 1, try_loopback},
    {"call", 1, try_call},
#ifdef __x86_64__
    {"call32", 2, try_call32},
#endif
    {"pause", 0, try_pause},       {NULL, 0, NULL},
};

int main(int argc, char **argv)
{
    for (int at = 1; at < argc;) {
        const struct verb *verb = verbs;
        while (verb->name && strcmp(verb->name, argv[at]) != 0)
            verb++;
        if (!verb->name || at + verb->arguments >= argc) {
            fprintf(stderr, "try: cannot make sense of %s\n", argv[at]);
            return 2;
        }
        memset(result, 0, sizeof(result));
        if (verb->attempt(argv + at + 1) < 0)
            puts(strerrorname_np(errno));
        else if (verb->attempt != try_pause)
            printf("ok%s%.*s\n", *result ? " " : "", (int)strcspn(result, "\n"), result);
        at += 1 + verb->arguments;
    }
    return 0;
}
