/* An engine's volumes, where a profile's other rules would pass over them. */
#include <sys/stat.h>

#include "translate/translation.h"
#include "translate/view/source_index.h"

bool place_is_volume(const struct place *place)
{
    return place->is.mount &&
           (place->is.kind == PLACE_TREE || text_equal(place_filesystem(place), "overlay"));
}

static string_list lower_layers(struct translation *t, const string_list *options)
{
    string_list layers = {0};
    VECTOR_FOREACH (option, options) {
        const char *lower = text_after(*option, "lowerdir=") ?: text_after(*option, "lowerdir+=");
        string_list written = lower ? text_split(t->arena, lower, ':') : (string_list){0};
        VECTOR_FOREACH (layer, &written)
            if (**layer)
                VECTOR_PUSH(t->arena, &layers, view_resolve(t->host_view, *layer).path);
    }
    return layers;
}

int volumes_find_overlays(struct translation *t, overlay_volumes *found)
{
    struct source_index index = {0};
    VECTOR_FOREACH (each, &t->view->places) {
        const struct place *place = *each;
        if (!place_is_volume(place))
            continue;
        if (!index.view && source_index_build(&index, t->view, t->err) < 0)
            return -1;
        string_list options = place->is.mount->parameters;
        if (place->is.kind == PLACE_TREE) {
            const struct mount_info *mount = source_index_host_mount(&index, place->is.source);
            if (!mount || text_equal(mount->point, "/") ||
                !(text_equal(mount->type, "overlay") ||
                  text_equal(mount->type, "fuse.fuse-overlayfs")))
                continue;
            options = text_split(t->arena, mount->super_options, ',');
        }
        VECTOR_PUSH(t->arena, found, (struct overlay_volume){place, lower_layers(t, &options)});
    }
    return 0;
}

void volumes_close_hidden(struct translation *t)
{
    place_list places = view_sorted(t->full_view);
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
