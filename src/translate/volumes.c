/* An engine's volumes, where a profile's other rules would pass over them. */
#include <sys/stat.h>

#include "translate/translation.h"

bool place_is_volume(const struct place *place)
{
    return place->is.mount &&
           (place->is.kind == PLACE_TREE || text_equal(place_filesystem(place), "overlay"));
}

void volumes_close_hidden(struct translation *t)
{
    if (t->is_job)
        return;
    place_list places = view_sorted(t->world);
    VECTOR_FOREACH (each, &places) {
        const struct place *volume = *each;
        const struct place *shown = view_mount_of(t->view, volume->path);
        if (place_is_volume(volume) && text_equal(shown->path, "/tmp") &&
            text_equal(place_filesystem(shown), "tmpfs"))
            view_put(t->view, volume->path,
                     (struct content){.kind = S_ISDIR(volume->is.type) ? PLACE_FOLDER : PLACE_MASK,
                                      .type = volume->is.type});
    }
}
