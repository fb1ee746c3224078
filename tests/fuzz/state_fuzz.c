/* A container's record in the state store. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "format/json_text.h"
#include "fuzz.h"
#include "runtime/container.h"

static char folder[] = "/dev/shm/sandlock-fuzz-XXXXXX";

int __wrap_pid_find(pid_t pid, const char *birthmark, int *pidfd, struct error *error);
void __wrap_members_refresh(struct cgroup *cgroup);

/* The processes and the cgroups that a record names are not ours to look at. */
int __wrap_pid_find(pid_t pid, const char *birthmark, int *pidfd, struct error *error)
{
    (void)error;
    REQUIRE(pid > 0 && birthmark);
    *pidfd = -1;
    return 0;
}

void __wrap_members_refresh(struct cgroup *cgroup)
{
    (void)cgroup;
}

static void remove_folder(void)
{
    rmdir(folder);
}

static int open_folder(void)
{
    static bool made;
    REQUIRE(made || (mkdtemp(folder) && atexit(remove_folder) == 0));
    made = true;
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void use(const struct container *container)
{
    struct json_reader reader = {arena, err, false};
    struct oci_hooks hooks;
    struct json *memo = NULL;
    oci_hooks_read(&reader, container->hooks, &hooks);
    accepted(container_caller_data(container, &memo, err));
    accepted(container_config(container, err) ? 0 : -1);
    json_format(arena, oci_state_to_json(arena, &container->state, container->reached, 1),
                JSON_INDENTED);
    if (container->cgroup)
        REQUIRE(cgroup_from_json(arena, cgroup_to_json(arena, container->cgroup), err));
}

void fuzz(char *input, size_t length)
{
    struct runtime runtime = {.arena = arena, .checked_root = folder};
    struct container *container = container_new(&runtime, "fuzzed", err);
    REQUIRE(container);
    container->entry.folder = open_folder();
    REQUIRE(file_replace(container->entry.folder, "record", 0600, input, length, err) == 0);
    int result = container_load(container, err);
    unlinkat(container->entry.folder, "record", 0);
    if (accepted(result))
        use(container);
    container_close(container);
}
