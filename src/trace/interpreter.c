#include "trace/interpreter.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>

union header {
    char text[257]; /* what the kernel reads of a script, and a NUL */
    Elf32_Ehdr narrow;
    Elf64_Ehdr wide;
};

union segment {
    Elf32_Phdr narrow;
    Elf64_Phdr wide;
};

static const char *loader_of(struct arena *arena, int file, const union header *header)
{
    bool wide = header->text[EI_CLASS] == ELFCLASS64;
#define FIELD(object, name) (wide ? (object)->wide.name : (object)->narrow.name)
    size_t size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    for (size_t i = 0; i < FIELD(header, e_phnum); i++) {
        union segment segment;
        if (pread(file, &segment, size, (off_t)(FIELD(header, e_phoff) + i * size)) !=
            (ssize_t)size)
            return NULL;
        if (FIELD(&segment, p_type) != PT_INTERP)
            continue;
        char *path = arena_alloc(arena, PATH_MAX, 1);
        return pread(file, path, PATH_MAX - 1, (off_t)FIELD(&segment, p_offset)) > 0 ? path : NULL;
    }
#undef FIELD
    return NULL;
}

const char *interpreter_of(struct arena *arena, const char *path)
{
    union header header = {0};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || pread(file, header.text, sizeof(header.text) - 1, 0) < 0)
        return NULL;
    if (text_after(header.text, ELFMAG))
        return loader_of(arena, file, &header);

    const char *line = text_after(header.text, "#!");
    if (!line)
        return NULL;
    line += strspn(line, " \t");
    return text_copy(arena, line, strcspn(line, " \t\n"));
}
