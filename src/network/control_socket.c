#include "network/control_socket.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/path.h"

/* Relative to the bundle, whose own path may be too long for a socket. */
static struct sockaddr_un address_of(const struct sandbox *sandbox)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), ".sandlock-control-%016" PRIx64,
             text_hash(sandbox->id, strlen(sandbox->id)));
    return address;
}

static int open_in_bundle(const struct sandbox *sandbox)
{
    return chdir(sandbox->bundle) < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

int control_socket_listen(const struct sandbox *sandbox, struct error *err)
{
    struct sockaddr_un address = address_of(sandbox);
    AUTO_CLOSE int listener = open_in_bundle(sandbox);
    if (listener < 0 || (unlink(address.sun_path) < 0 && errno != ENOENT) ||
        fchmod(listener, 0600) < 0 ||
        bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, 1) < 0)
        return error_errno(err, "make a socket in the bundle %s", sandbox->bundle);
    return take_fd(&listener);
}

int control_socket_connect(const struct sandbox *sandbox, struct error *err)
{
    struct sockaddr_un address = address_of(sandbox);
    AUTO_CLOSE int channel = open_in_bundle(sandbox);
    if (channel < 0 || connect(channel, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return error_errno(err, "reach the network helper in %s", sandbox->bundle);
    return take_fd(&channel);
}

int control_socket_accept(struct arena *arena, const struct sandbox *sandbox, int listener,
                          pid_t *peer_pid, struct error *err)
{
    struct pollfd sources[] = {{listener, POLLIN, 0}, {sandbox->process, POLLIN, 0}};
    poll(sources, ARRAY_LENGTH(sources), -1);
    unlink(path_join(arena, sandbox->bundle, address_of(sandbox).sun_path));
    if (!sources[0].revents)
        return error_set(err, "the container ended before its network was set up");

    struct ucred peer;
    AUTO_CLOSE int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (channel < 0 ||
        getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return error_errno(err, "accept the container's hook");
    *peer_pid = peer.pid;
    return take_fd(&channel);
}
