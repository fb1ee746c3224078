/* Writes the view out: as the config's root and mounts, and as the files of the bundle. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"
#include "translate/view/source_index.h"

#define SKELETON BUNDLE_FILES "/rootfs"
/* A socket cannot be opened, even with every capability, and it is no device node. */
#define FILE_MASK BUNDLE_FILES "/denied-file"
#define FOLDER_MASK BUNDLE_FILES "/denied-folder"
/* Where the layers of overlays are mounted, and then covered. */
#define LAYERS ".overlays"

struct writer {
    struct translation *t;
    struct json *mounts;
    struct map made;
    struct source_index index; /* only for repeat_host_flags */
    unsigned numbered;
    bool has_layers;
};

/* Returns the name by which the config knows the file. */
static const char *add_file(struct writer *writer, const char *path, mode_t mode,
                            const char *content)
{
    struct translation *t = writer->t;
    if (!t->result->files.count)
        VECTOR_PUSH(t->arena, &t->result->files,
                    (struct bundle_file){BUNDLE_FILES, S_IFDIR | 0755, NULL});
    if (map_add(t->arena, &writer->made, path))
        VECTOR_PUSH(t->arena, &t->result->files, (struct bundle_file){path, mode, content});
    const char *folder = t->request->bundle_folder;
    return folder ? path_join(t->arena, folder, path) : path;
}

static const char *numbered_name(struct writer *writer, const struct place *place)
{
    return text_format(writer->t->arena, BUNDLE_FILES "/%u-%.64s", ++writer->numbered,
                       path_name(place->path));
}

bool is_bundle_file_name(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    return (digits && name[digits] == '-') || text_equal(name, path_name(SKELETON)) ||
           text_equal(name, path_name(FILE_MASK)) || text_equal(name, path_name(FOLDER_MASK));
}

/* The base config's entry, read-only if the profile made it so. */
static struct json *adapt_entry(struct translation *t, const struct place *place)
{
    struct json *mount = json_object(t->arena);
    json_add(mount, "destination", json_string(t->arena, place->path));
    JSON_FOREACH (member, place->is.mount->entry)
        if (!text_equal(member->key, "destination"))
            json_add(mount, member->key, json_copy(t->arena, member));
    if (place->is.writable)
        return mount;

    /* Propagation goes too: a mount that the host added later would be writable. */
    struct json *options = json_array(t->arena);
    VECTOR_FOREACH (option, &place->is.mount->options)
        if (!text_equal(*option, "rw") && !text_equal(*option, "rrw") &&
            !mount_propagation_by_name(*option))
            json_append(options, json_string(t->arena, *option));
    json_set(mount, "options", options);
    translation_include(t, mount, "options", "ro");
    if (place->is.kind == PLACE_TREE)
        translation_include(t, mount, "options", "rprivate");
    return mount;
}

static struct json *bind_entry(struct translation *t, const struct place *place, const char *source)
{
    const struct content *content = &place->is;
    string_list options = {0};
    VECTOR_PUSH(t->arena, &options, content->kind == PLACE_TREE ? "rbind" : "bind");
    VECTOR_PUSH(t->arena, &options, content->writable ? "rw" : "ro");
    VECTOR_PUSH(t->arena, &options, "nosuid");
    if (!(content->granted && path_below(source, "/dev") &&
          (S_ISCHR(content->type) || S_ISBLK(content->type) || S_ISDIR(content->type))))
        VECTOR_PUSH(t->arena, &options, "nodev");
    VECTOR_PUSH(t->arena, &options, "rprivate");

    struct json *mount = json_object(t->arena);
    json_add(mount, "destination", json_string(t->arena, place->path));
    json_add(mount, "type", json_string(t->arena, "bind"));
    json_add(mount, "source", json_string(t->arena, source));
    json_add(mount, "options", json_strings(t->arena, &options));
    return mount;
}

/* runc 1.1 remounts a bind with just its options, and fails if that lifts a locked flag. */
static void repeat_host_flags(struct writer *writer, struct json *mount, const char *source)
{
    if (!writer->index.view)
        writer->index = source_index_of(writer->t->view, writer->t->mounts);
    const struct mount_info *host = source_index_host_mount(&writer->index, source);
    string_list flags = text_split(writer->t->arena, host ? host->options : "", ',');
    VECTOR_FOREACH (flag, &flags)
        if (text_equal(*flag, "noexec") || text_equal(*flag, "nodev"))
            translation_include(writer->t, mount, "options", *flag);
}

static struct json *tree_entry(struct writer *writer, const struct place *tree)
{
    struct translation *t = writer->t;
    struct json *mount =
        tree->is.mount ? adapt_entry(t, tree) : bind_entry(t, tree, tree->is.source);
    json_set(mount, "source", json_string(t->arena, tree->is.source));
    if (!tree->is.writable && t->mode.has_rro)
        translation_include(t, mount, "options", "rro");
    if (!tree->is.mount && t->mode.remounts_binds)
        repeat_host_flags(writer, mount, tree->is.source);
    return mount;
}

/*
 * If we make the root, the file lies in its /proc folder, from where the watcher can bind it again.
 * The job does not see it there, as procfs is mounted on top after /etc.
 */
static struct json *file_entry(struct writer *writer, struct place *file)
{
    struct translation *t = writer->t;
    const char *name = numbered_name(writer, file);
    const struct place *proc = view_find(t->view, "/proc");
    if (proc && proc->is.kind == PLACE_OWN && proc->parent->skeleton &&
        path_compare(file->path, proc->path) < 0) {
        add_file(writer, SKELETON "/proc", S_IFDIR | 0755, NULL);
        file->original = path_join(t->arena, "/proc", path_name(name));
        name = path_join(t->arena, SKELETON, file->original);
    }
    return bind_entry(t, file, add_file(writer, name, S_IFREG | 0644, file->is.text));
}

static struct json *new_filesystem(struct translation *t, const char *type, const char *path,
                                   const char *options)
{
    struct json *mount = json_object(t->arena);
    string_list list = text_split(t->arena, text_format(t->arena, "nosuid nodev %s", options), ' ');
    json_add(mount, "destination", json_string(t->arena, path));
    json_add(mount, "type", json_string(t->arena, type));
    json_add(mount, "source", json_string(t->arena, type));
    json_add(mount, "options", json_strings(t->arena, &list));
    return mount;
}

static struct json *mask_entry(struct writer *writer, const char *path, mode_t type)
{
    struct translation *t = writer->t;
    const struct place mask = {.path = path, .is.kind = PLACE_MASK};
    if (!t->mode.may_be_archived)
        return bind_entry(t, &mask,
                          S_ISDIR(type) ? add_file(writer, FOLDER_MASK, S_IFDIR, NULL)
                                        : add_file(writer, FILE_MASK, S_IFSOCK, NULL));
    /* No tmpfs, to which runc would give the mode of the folder that it covers. */
    if (S_ISDIR(type))
        return new_filesystem(t, "ramfs", path, "ro mode=000");
    /* Nobody can open a device on a mount with nodev. */
    struct json *mount = bind_entry(t, &mask, "/dev/null");
    repeat_host_flags(writer, mount, "/dev/null");
    return mount;
}

/* The layers are named from the root, so the options hold no path of the user's. */
static struct json *overlay_entry(struct writer *writer, const struct place *tree)
{
    struct translation *t = writer->t;
    struct arena *arena = t->arena;
    if (!writer->has_layers) {
        add_file(writer, SKELETON "/" LAYERS, S_IFDIR | 0700, NULL);
        json_append(writer->mounts, new_filesystem(t, "tmpfs", "/" LAYERS, "tmpcopyup"));
        writer->has_layers = true;
    }
    const char *name = text_format(arena, LAYERS "/%u", ++writer->numbered);
    add_file(writer, text_format(arena, SKELETON "/%s-upper", name), S_IFDIR | 0755, NULL);
    add_file(writer, text_format(arena, SKELETON "/%s-work", name), S_IFDIR | 0700, NULL);
    const struct place lower = {.path = text_format(arena, "/%s-lower", name), .is = tree->is};
    json_append(writer->mounts, tree_entry(writer, &lower));

    /* Only the host's root may use the attributes that an overlay takes by default. */
    const char *options =
        text_format(arena, "lowerdir=%s-lower upperdir=%s-upper workdir=%s-work%s", name, name,
                    name, json_get(t->platform, "uidMappings") ? " userxattr" : "");
    struct json *mount = new_filesystem(t, "overlay", tree->path, options);
    repeat_host_flags(writer, mount, tree->is.source);
    return mount;
}

static void list_covered(struct translation *t, const struct place *folder, place_list *folders)
{
    for (struct place *place = folder->first_child; place; place = place->next_sibling) {
        if (!place->covered_mount_point)
            continue;
        list_covered(t, place, folders);
        VECTOR_PUSH(t->arena, folders, place);
    }
}

/*
 * The kernel refuses to rename a folder that is a mount point anywhere in the namespace. So the
 * tree is bound twice, and its folders are mounted on in the first copy, which the second covers.
 * The job sees no mount on them, and a rename into or out of one does not answer EXDEV.
 */
static void cover_mount_points(struct writer *writer, const struct place *tree)
{
    struct translation *t = writer->t;
    place_list folders = {0};
    list_covered(t, tree, &folders);
    if (!folders.count)
        return;
    struct place covered = *tree;
    covered.is.writable = false;
    json_append(writer->mounts, tree_entry(writer, &covered));
    VECTOR_FOREACH (folder, &folders)
        json_append(writer->mounts, mask_entry(writer, (*folder)->path, S_IFDIR));
}

/* Returns NULL for a place that needs no mount. */
static struct json *mount_entry(struct writer *writer, struct place *place, bool holds_links)
{
    struct translation *t = writer->t;
    struct json *mount = NULL;
    switch (place->is.kind) {
    case PLACE_PLAIN:
    case PLACE_LINK:
        break;
    case PLACE_TREE:
        cover_mount_points(writer, place);
        return (place->is.overlay ? overlay_entry : tree_entry)(writer, place);
    case PLACE_OWN:
        mount = adapt_entry(t, place);
        if (holds_links)
            translation_include(t, mount, "options", "tmpcopyup");
        break;
    case PLACE_FOLDER:
        if (place_enclosing(place)->is.kind == PLACE_FOLDER)
            break;
        place->skeleton = numbered_name(writer, place);
        return bind_entry(t, place, add_file(writer, place->skeleton, S_IFDIR | 0755, NULL));
    case PLACE_FILE:
        return file_entry(writer, place);
    case PLACE_MASK:
        return mask_entry(writer, place->path, place->is.type);
    }
    return mount;
}

/* Makes the place's mount point, folder or link, where the folder above is one of ours. */
static void lay_out(struct writer *writer, struct place *place, bool holds_links)
{
    const struct content *content = &place->is;
    if (!place->parent->skeleton)
        return;
    const char *path = path_join(writer->t->arena, place->parent->skeleton, path_name(place->path));
    if (content->kind == PLACE_LINK)
        add_file(writer, path, S_IFLNK | 0777, content->text);
    else
        add_file(writer, path, S_ISDIR(content->type) ? S_IFDIR | 0755 : S_IFREG | 0644, NULL);

    if (content->kind == PLACE_PLAIN || content->kind == PLACE_FOLDER || holds_links)
        place->skeleton = path;
}

/* A runtime makes mount points in a tmpfs, but no links: those are copied up from the skeleton. */
static struct map find_tmpfs_with_links(struct translation *t, const place_list *places)
{
    struct map found = {0};
    VECTOR_FOREACH (place, places) {
        if ((*place)->is.kind != PLACE_LINK)
            continue;
        for (struct place *own = place_enclosing(*place);
             text_equal(place_filesystem(own), "tmpfs"); own = place_enclosing(own))
            map_put(t->arena, &found, own->path, own);
    }
    return found;
}

static void write_root(struct writer *writer, struct place *root)
{
    struct translation *t = writer->t;
    const char *path = root->is.source;
    if (root->is.kind == PLACE_FOLDER) {
        root->skeleton = SKELETON;
        path = add_file(writer, SKELETON, S_IFDIR | 0755, NULL);
    }
    struct json *entry = json_get(t->config, "root");
    json_set(entry, "path", json_string(t->arena, path));
    json_set(entry, "readonly", json_bool(t->arena, !root->is.writable));
}

int translate_mounts(struct translation *t)
{
    struct writer writer = {.t = t, .mounts = json_array(t->arena)};
    place_list places = view_sorted(t->view);
    struct map with_links = find_tmpfs_with_links(t, &places);

    VECTOR_FOREACH (each, &places) {
        struct place *place = *each;
        if (!place->parent) {
            write_root(&writer, place);
            continue;
        }
        bool holds_links = map_get(&with_links, place->path) != NULL;
        lay_out(&writer, place, holds_links);
        struct json *mount = mount_entry(&writer, place, holds_links);
        if (mount)
            json_append(writer.mounts, mount);
    }
    if (writer.has_layers)
        json_append(writer.mounts, mask_entry(&writer, "/" LAYERS, S_IFDIR));
    json_set(t->config, "mounts", writer.mounts);
    return 0;
}
