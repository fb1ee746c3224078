#include "base/path.h"

static char *append_components(char *end, const char *start, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        if (length > 1 || (length == 1 && *path != '.')) {
            if (end > start && end[-1] != '/')
                *end++ = '/';
            end = mempcpy(end, path, length);
        }
        path += length + (path[length] == '/');
    }
    return end;
}

char *path_join(struct arena *arena, const char *base, const char *path)
{
    char *joined = arena_alloc(arena, strlen(base) + strlen(path) + 3, 1);
    char *end = joined;
    if (*base == '/')
        *end++ = '/';
    end = append_components(append_components(end, joined, base), joined, path);
    if (end == joined)
        *end = '.';
    return joined;
}

char *path_absolute(struct arena *arena, const char *base, const char *path)
{
    return path_join(arena, *path == '/' ? "/" : base, path);
}

const char *path_of_descriptor(struct arena *arena, int fd)
{
    return text_format(arena, "/proc/self/fd/%d", fd);
}

const char *path_below(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    if (!rest || !*rest || text_equal(folder, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

char *path_parent(struct arena *arena, const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    return text_copy(arena, path, length > 1 ? length - 1 : length);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int rank(char c)
{
    return c == '\0' ? -1 : c == '/' ? 0 : (unsigned char)c;
}

int path_compare(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return rank(*a) - rank(*b);
}
