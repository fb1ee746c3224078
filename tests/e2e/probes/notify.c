/* Sends each argument to $NOTIFY_SOCKET, as sd_notify(3) would. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path ? path : "");
    int manager = socket(AF_UNIX, SOCK_DGRAM, 0);
    for (int i = 1; i < argc; i++) {
        if (manager < 0 ||
            sendto(manager, argv[i], strlen(argv[i]), 0, &address, sizeof(address)) < 0) {
            perror("notify");
            return 1;
        }
    }
    return 0;
}
