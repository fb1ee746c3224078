#include "linux/new_network.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "linux/namespaces.h"

enum {
    STACK_SIZE = 4096 /* for three small functions that call no library */
};

/*
 * The task shares our memory and our thread-local storage, so a call of the C library could change
 * errno under us. A fork would not, but it takes about as long as the task saves.
 */
#define IN_SHARED_MEMORY __attribute__((no_sanitize("address", "undefined")))

/* Returns -errno on failure. */
IN_SHARED_MEMORY static int raw_syscall(long number, long first, long second, long third)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return (int)number;
#elif defined(__aarch64__)
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
    return (int)x0;
#else
#error "only x86-64 and arm64 are supported"
#endif
}

/* Returns a socket of the caller's namespace, or -errno. */
IN_SHARED_MEMORY static int raise_loopback(void)
{
    static struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int any = raw_syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int result = any < 0 ? any : raw_syscall(SYS_ioctl, any, SIOCSIFFLAGS, (long)&request);
    if (any >= 0 && result < 0)
        raw_syscall(SYS_close, any, 0, 0);
    return result < 0 ? result : any;
}

/* `socket` is read only once this task has been waited for. */
IN_SHARED_MEMORY static int make(void *socket)
{
    if (raw_syscall(SYS_unshare, CLONE_NEWNET, 0, 0) == 0)
        *(int *)socket = raise_loopback();
    return 0;
}

void new_network_begin(struct arena *arena, struct new_network *network)
{
    char *stack = arena_alloc(arena, STACK_SIZE, 1);
    *network = (struct new_network){.pending = true, .socket = -1};
    network->maker = clone(make, stack + STACK_SIZE, CLONE_VM | CLONE_FILES, &network->socket);
}

int new_network_enter(struct new_network *network, struct error *err)
{
    if (!network->pending)
        return 0;
    network->pending = false;
    if (network->maker > 0 && TEMP_FAILURE_RETRY(waitpid(network->maker, NULL, __WCLONE)) < 0)
        return error_errno(err, "wait for the network namespace");

    AUTO_CLOSE int made = take_fd(&network->socket);
    if (made >= 0) {
        AUTO_CLOSE int namespace = ioctl(made, SIOCGSKNS);
        if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0)
            return error_errno(err, "enter the network namespace");
        return 0;
    }

    /* The helper task failed, as under a limit of one task, so make the namespace here. */
    if (namespaces_unshare(CLONE_NEWNET, err) < 0)
        return -1;
    made = raise_loopback();
    errno = made < 0 ? -made : 0;
    return made < 0 ? error_errno(err, "set the loopback interface up") : 0;
}

int network_raise_loopback_of(int pidfd, struct error *err)
{
    AUTO_CLOSE int ours = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (ours < 0 || setns(pidfd, CLONE_NEWNET) < 0)
        return error_errno(err, "enter the container's network");
    AUTO_CLOSE int made = raise_loopback();
    if (setns(ours, CLONE_NEWNET) < 0)
        return error_errno(err, "leave the container's network");
    errno = made < 0 ? -made : 0;
    return made < 0 ? error_errno(err, "set the loopback interface up") : 0;
}
