/* The reverse of a view: from a path of the host (a source) to each path that shows it. */
#pragma once

#include "translate/view/view.h"

struct source_index {
    struct view *view;
    struct map trees_by_source; /* of place_list */
    const mount_table *mounts;
    struct map mounts_by_point;
    struct map mounts_by_device; /* of lists; filled as they are asked for */
};

/* Indexes the trees that the view has now. */
struct source_index source_index_of(struct view *view, const mount_table *mounts);

/* The host's mount in which `source` lies. NULL if its table has none, as in a chroot. */
const struct mount_info *source_index_host_mount(const struct source_index *index,
                                                 const char *source);

/* `source`, and the other names that the host's own bind mounts give to it or to parts of it. */
string_list source_index_aliases(struct source_index *index, const char *source);

/* The paths at which trees show `source`, unless another mount covers it there. */
string_list source_index_paths(const struct source_index *index, const char *source);
