#include "network/pasta_program.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/trusted_path.h"

static const char *const places[] = {"/usr/local/bin/pasta", "/usr/bin/pasta"};

static int check_tun(struct error *err)
{
    if (access("/dev/net/tun", R_OK | W_OK) == 0)
        return 0;
    error_errno(err, "network rules need /dev/net/tun");
    return error_advise(err, "load the tun module and give the device mode 0666, or in a "
                             "container, pass it in with --device");
}

const char *pasta_program_find(struct arena *arena, struct error *err)
{
    /* In a user namespace, root's files seem to be another's. */
    struct stat system = {0};
    stat("/usr", &system);
    const struct trust trust = {.root = system.st_uid, .user = system.st_uid};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        if (access(places[i], X_OK) < 0)
            continue;
        AUTO_CLOSE int program = trusted_path_open(arena, places[i], O_PATH, &trust, err);
        return program < 0 || check_tun(err) < 0 ? NULL : places[i];
    }
    error_set(err, "network rules need pasta, which is not in /usr/bin or /usr/local/bin; install "
                   "the package passt");
    return NULL;
}
