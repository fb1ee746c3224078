/* Says the view again for people. */
#include "translate/translation.h"

static struct plan_line describe(struct translation *t, const struct place *place)
{
    const struct content *content = &place->is;
    struct plan_line sight = {.path = place->path, .detail = ""};
    switch (content->kind) {
    case PLACE_TREE:
    case PLACE_FOLDER:
        sight.access = content->writable ? "write" : "read";
        if (content->source && !text_equal(content->source, place->path))
            sight.detail = text_format(t->arena, "from %s", content->source);
        break;
    case PLACE_OWN:
        sight.access = "own";
        sight.detail = place_filesystem(place);
        break;
    case PLACE_FILE:
        sight.access = "read";
        sight.detail = "generated";
        break;
    case PLACE_MASK:
        sight.access = "deny";
        break;
    case PLACE_LINK:
        sight.access = "link";
        sight.detail = text_format(t->arena, "to %s", content->text);
        break;
    case PLACE_PLAIN:
        break;
    }
    return sight;
}

/* Pins and rebuilt folders are means, and show nothing but what the place above them does. */
static bool adds_nothing(const struct place *place)
{
    const struct place *outer = place_enclosing(place);
    const struct content *content = &place->is;
    if (!outer)
        return content->kind == PLACE_FOLDER && !content->origin;
    if (content->kind == PLACE_LINK)
        return outer->is.kind == PLACE_TREE || outer->is.pinned;
    bool shows_host = content->kind == PLACE_TREE || content->kind == PLACE_FOLDER;
    bool in_host = outer->is.kind == PLACE_TREE || outer->is.pinned;
    return shows_host && in_host && !content->origin && !content->mount &&
           content->writable == outer->is.writable;
}

int translate_summary(struct translation *t)
{
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (place, &places)
        if ((*place)->is.kind != PLACE_PLAIN && !adds_nothing(*place))
            VECTOR_PUSH(t->arena, &t->result->plan_lines, describe(t, *place));
    return 0;
}
