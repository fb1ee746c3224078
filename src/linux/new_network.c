#include "linux/new_network.h"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "linux/namespaces.h"

enum {
    STACK_SIZE = 4096
};

/* Returns a socket of the caller's namespace, or -1 with errno set. */
static int raise_loopback(void)
{
    AUTO_CLOSE int any = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    return any < 0 || ioctl(any, SIOCSIFFLAGS, &request) < 0 ? -1 : take_fd(&any);
}

/* It shares our memory, errno included, so it only makes system calls and explains no failure. */
static int make(void *argument)
{
    struct new_network *network = argument;
    if (unshare(CLONE_NEWNET) == 0)
        network->socket = raise_loopback();
    return 0;
}

void new_network_begin(struct arena *arena, struct new_network *network)
{
    char *stack = arena_alloc(arena, STACK_SIZE, 1);
    *network = (struct new_network){.pending = true, .socket = -1};
    network->maker = clone(make, stack + STACK_SIZE, CLONE_VM | CLONE_FILES, network);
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

    /* A limit of one task leaves no room for the maker. Any other cause shows again here. */
    if (namespaces_unshare(CLONE_NEWNET, err) < 0)
        return -1;
    made = raise_loopback();
    return made < 0 ? error_errno(err, "set the loopback interface up") : 0;
}
