/* Lists the view for people: the lines about files and open ports in `run --dry-run`. */
#include "translate/translation.h"

const char *plan_access_name(enum plan_access access)
{
    static const char *const names[] = {
        [PLAN_READ] = "read",       [PLAN_WRITE] = "write", [PLAN_DENY] = "deny",
        [PLAN_OWN] = "own",         [PLAN_LINK] = "link",   [PLAN_COPY] = "copy",
        [PLAN_OVERLAY] = "overlay", [PLAN_REACH] = "reach", [PLAN_LISTEN] = "listen",
        [PLAN_AUTH] = "auth",
    };
    return names[access];
}

static struct plan_line describe(struct arena *arena, const struct place *place)
{
    const struct content *is = &place->is;
    if (is->kind == PLACE_OWN)
        return (struct plan_line){PLAN_OWN, place->path, place_filesystem(place)};
    if (is->kind == PLACE_FILE)
        return (struct plan_line){PLAN_READ, place->path, "generated"};
    if (is->kind == PLACE_MASK)
        return (struct plan_line){PLAN_DENY, place->path, ""};
    if (is->kind == PLACE_LINK)
        return (struct plan_line){PLAN_LINK, place->path, text_format(arena, "to %s", is->text)};
    bool moved = is->source && !text_equal(is->source, place->path);
    return (struct plan_line){is->overlay    ? PLAN_OVERLAY
                              : is->writable ? PLAN_WRITE
                                             : PLAN_READ,
                              place->path, moved ? text_format(arena, "from %s", is->source) : ""};
}

/* Whether a place has the access of the one above, as a rebuilt or self-bound folder does. */
static bool adds_nothing(const struct place *place)
{
    const struct place *outer = place_enclosing(place);
    const struct content *content = &place->is;
    if (!outer)
        return content->kind == PLACE_FOLDER && !content->origin;
    if (content->kind == PLACE_LINK)
        return outer->is.kind == PLACE_TREE || outer->is.immovable;
    bool shows_host = content->kind == PLACE_TREE || content->kind == PLACE_FOLDER;
    bool in_host = outer->is.kind == PLACE_TREE || outer->is.immovable;
    return shows_host && in_host && !content->origin && !content->mount &&
           content->writable == outer->is.writable;
}

static void describe_ports(struct translation *t, const char *ports)
{
    VECTOR_PUSH(t->arena, &t->result->plan_lines,
                (struct plan_line){PLAN_REACH, text_format(t->arena, "*:%s", ports), "by TCP"});
    VECTOR_PUSH(t->arena, &t->result->plan_lines, (struct plan_line){PLAN_LISTEN, ports, ""});
}

static void describe_open_ports(struct translation *t, const port_ranges *ranges)
{
    if (port_ranges_hold_all(ranges)) {
        describe_ports(t, "*");
        return;
    }
    VECTOR_FOREACH (range, ranges)
        describe_ports(t, range->first == range->last
                              ? text_format(t->arena, "%u", range->first)
                              : text_format(t->arena, "%u-%u", range->first, range->last));
}

int translate_summary(struct translation *t)
{
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (place, &places)
        if ((*place)->is.kind != PLACE_PLAIN && !adds_nothing(*place))
            VECTOR_PUSH(t->arena, &t->result->plan_lines, describe(t->arena, *place));
    describe_open_ports(t, &t->request->open_ports);
    return 0;
}
