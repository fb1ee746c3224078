/* An engine's volumes that need care: overlays, and those that a profile hides. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/view/restrictions.h"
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

/* fuse-overlayfs does not tell its layers, so it may show any file of the host. */
static bool may_show(struct translation *t, const string_list *layers,
                     const struct restriction *denial)
{
    VECTOR_FOREACH (layer, layers)
        if (path_below(denial->source, *layer) || path_below(*layer, denial->source))
            return true;
    return !layers->count && denial->spares_image &&
           t->host->examine(t->host, denial->source)->type;
}

int volumes_refuse_overlaid_denials(struct translation *t, const restriction_list *restrictions)
{
    struct source_index index = {0};
    VECTOR_FOREACH (each, &t->view->places) {
        const struct place *place = *each;
        if (!place_is_volume(place) || !restrictions->count)
            continue;
        string_list options = place->is.mount->parameters;
        if (place->is.kind == PLACE_TREE) { /* the engine may have mounted an overlay there */
            if (!index.view)
                index = source_index_of(t->view, t->mounts);
            const struct mount_info *mount = source_index_host_mount(&index, place->is.source);
            if (!mount || text_equal(mount->point, "/") ||
                !text_matches_any(mount->type, "overlay fuse.fuse-overlayfs"))
                continue;
            options = text_split(t->arena, mount->super_options, ',');
        }
        string_list layers = lower_layers(t, &options);
        VECTOR_FOREACH (denial, restrictions)
            if (denial->kind == RESTRICT_DENY && may_show(t, &layers, denial))
                return translation_refuse(t, denial->origin, IN_OVERLAY, denial->source,
                                          place->path);
    }
    return 0;
}

void volumes_close_hidden(struct translation *t)
{
    place_list places = view_sorted(t->full_view);
    VECTOR_FOREACH (each, &places) {
        const struct place *volume = *each;
        const struct place *shown = view_mount_of(t->view, volume->path);
        if (place_is_volume(volume) &&
            (text_matches_any(shown->path, SCRATCH_FOLDERS) || shown == t->home) &&
            text_equal(place_filesystem(shown), "tmpfs"))
            view_put(t->view, volume->path,
                     (struct content){.kind = S_ISDIR(volume->is.type) ? PLACE_FOLDER : PLACE_MASK,
                                      .type = volume->is.type});
    }
}

static bool is_denied(const struct translation *t, const char *path)
{
    VECTOR_FOREACH (policy, &t->policies)
        VECTOR_FOREACH (written, &(*policy)->filesystem.deny)
            if (*written->value == '/' &&
                path_below(path, view_resolve(t->full_view, written->value).path))
                return true;
    return false;
}

/* A pod gets volumes that its author never wrote, such as the token of its service account. */
int translate_hidden_volumes(struct translation *t)
{
    string_list hidden = {0};
    place_list places = view_sorted(t->full_view);
    VECTOR_FOREACH (each, &places) {
        const struct place *volume = *each;
        const struct place *shown = view_find(t->view, volume->path);
        bool is_closed = !shown || shown->is.kind == PLACE_FOLDER || shown->is.kind == PLACE_MASK;
        if (t->request->is_in_pod && place_is_volume(volume) && is_closed &&
            !is_denied(t, volume->path) &&
            !text_matches_any(volume->path, "/etc/hostname /run/.containerenv"))
            VECTOR_PUSH(t->arena, &hidden, volume->path);
    }
    if (hidden.count)
        VECTOR_PUSH(t->arena, &t->result->notes,
                    text_format(t->arena, "the profile hides %s; grant each, or deny it to say so",
                                text_join(t->arena, &hidden, ", ")));
    return 0;
}
