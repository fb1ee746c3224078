#include "network/pod.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/tree.h"

#define POD_RULES "rules"

static struct buffer join(struct arena *arena, char *const *rules)
{
    struct buffer text = {0};
    while (*rules)
        buffer_add_text(arena, &text, *rules++);
    return text;
}

int pod_find_gateway(struct arena *arena, const struct settings *settings, char *const *rules,
                     int *lock, struct error *err)
{
    const char *folder = settings->pod_folder;
    if ((mkdir(folder, 0700) < 0 && errno != EEXIST) ||
        (*lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || flock(*lock, LOCK_EX) < 0)
        return error_errno(err, "lock %s", folder);
    struct buffer earlier;
    if (file_read(arena, *lock, POD_RULES, SIZE_MAX, &earlier, err) < 0) {
        unlinkat(*lock, POD_CA, 0); /* of a start that failed */
        return err->code == ENOENT ? 0 : -1;
    }
    if (!text_equal(earlier.data, join(arena, rules).data))
        return error_set(err, "this pod's network is bound by other rules, from another profile or "
                              "from this one before it was changed; make the pod anew");
    return 1;
}

int pod_note_gateway(struct arena *arena, const struct settings *settings, char *const *rules,
                     struct error *err)
{
    const struct buffer text = join(arena, rules);
    const char *path = text_format(arena, "%s/" POD_RULES, settings->pod_folder);
    return file_replace(AT_FDCWD, path, 0600, text.data, text.length, err);
}

void pod_forget_gateway(const struct settings *settings)
{
    struct error ignored;
    if (settings->pod_folder)
        (void)!tree_remove(AT_FDCWD, settings->pod_folder, &ignored);
}
