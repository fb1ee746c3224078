#include "runtime/notify.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "oci/process.h"

#define FOLDER "notify"
#define SOCKET FOLDER "/notify.sock"

void notify_add_to_config(const struct container *container, struct json *config)
{
    struct arena *arena = container->arena;
    if (!container->notify_socket || config->type != JSON_OBJECT)
        return;
    struct json *mount =
        json_append(json_ensure(arena, config, "mounts", JSON_ARRAY), json_object(arena));
    json_add(mount, "destination", json_string(arena, "/run/" FOLDER));
    json_add(mount, "source",
             json_string(arena, text_format(arena, "%s/" FOLDER, container->entry.path)));
    string_list options = text_split(arena, "bind,ro,nosuid,nodev,noexec", ',');
    json_add(mount, "options", json_strings(arena, &options));
    oci_process_add_env(arena, json_get(config, "process"), "NOTIFY_SOCKET=/run/" SOCKET);
}

int notify_make_folder(const struct container *container, struct error *err)
{
    int entry = container->entry.folder;
    if (container->notify_socket &&
        (mkdirat(entry, FOLDER, 0755) < 0 || fchmodat(entry, FOLDER, 0755, 0) < 0))
        return error_errno(err, "make %s/" FOLDER, container->entry.path);
    return 0;
}

int notify_listen(struct container *container, struct error *err)
{
    if (!container->notify_socket)
        return 0;
    int entry = container->entry.folder;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET, entry);
    container->notifications = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (container->notifications < 0 ||
        bind(container->notifications, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(entry, SOCKET, 0666, 0) < 0)
        return error_errno(err, "listen on %s/" SOCKET, container->entry.path);
    return 0;
}

static int tell_manager(const char *path, const char *text, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length >= sizeof(address.sun_path))
        return error_set(err, "NOTIFY_SOCKET is too long for a socket's address: %s", path);
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    AUTO_CLOSE int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    if (manager < 0 || sendto(manager, text, strlen(text), MSG_NOSIGNAL,
                              (const struct sockaddr *)&address, size) < 0)
        return error_errno(err, "report readiness to NOTIFY_SOCKET %s", path);
    return 0;
}

int notify_relay(struct container *container, pid_t main, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    char message[4096] = "";
    if (recv(container->notifications, message, sizeof(message) - 1, MSG_DONTWAIT) < 0)
        return error_errno(err, "read the container's notification");
    string_list lines = text_split(&arena, message, '\n');
    if (!string_list_has(&lines, "READY=1"))
        return 0;
    close_fd(&container->notifications);
    return tell_manager(container->notify_socket,
                        text_format(&arena, "MAINPID=%d\nREADY=1\n", main), err);
}

int container_await_readiness(struct container *container, struct error *err)
{
    while (container->notifications >= 0) {
        struct pollfd sources[] = {{container->notifications, POLLIN, 0},
                                   {container->pidfd, POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), -1)) < 0)
            return error_errno(err, "wait for the container to be ready");
        if (!sources[0].revents)
            break;
        if (notify_relay(container, container->pid, err) < 0)
            return -1;
    }
    return 0;
}
