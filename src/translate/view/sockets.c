/* The host's listening sockets: a read-only mount does not stop `connect`. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"
#include "translate/view/source_index.h"

static bool is_granted(const struct translation *t, const char *path)
{
    const struct place *socket = view_find(t->view, path);
    const struct place *folder = view_find(t->view, path_parent(t->arena, path));
    return (socket && socket->is.sockets) || (folder && folder->is.sockets);
}

int translate_sockets(struct translation *t)
{
    if (t->view == t->full_view || translation_rely_on_landlock(t, LANDLOCK_ABI_SOCKETS))
        return 0;

    string_list bound;
    if (t->host->sockets(t->host, &bound, t->err) < 0)
        return -1;
    struct source_index index = source_index_of(t->view, t->mounts);

    /* A socket may be gone when the container is made. A mount would fail; maskedPaths skips it. */
    struct json *masked = json_ensure(t->arena, t->platform, "maskedPaths", JSON_ARRAY);
    VECTOR_FOREACH (name, &bound) {
        struct resolution at = view_resolve(t->host_view, *name);
        if (!S_ISSOCK(at.file.type))
            continue;
        string_list sources = source_index_aliases(&index, at.source);
        VECTOR_FOREACH (source, &sources) {
            string_list paths = source_index_paths(&index, *source);
            VECTOR_FOREACH (path, &paths)
                if (!is_granted(t, *path))
                    json_append(masked, json_string(t->arena, *path));
        }
    }
    return 0;
}
