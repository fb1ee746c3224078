#include "determinism/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "base/clock.h"

/* In vdso_functions.S, which begins with room for a struct parameters. */
extern const char vdso_functions[], vdso_functions_end[];
extern const char vdso_clock_gettime[], vdso_gettimeofday[], vdso_time[];

/* For one of the two functions that call the kernel's, and add the offset. */
struct shift {
    int64_t to_original; /* from vdso_functions */
    int64_t seconds, fraction, fractions_in_second;
};

struct parameters {
    struct shift clock_gettime, gettimeofday;
};

static void redirect(Elf64_Sym *symbol, const char *name, size_t place,
                     struct parameters *parameters)
{
    const char *function = NULL;
    if (text_equal(name, "clock_gettime")) {
        parameters->clock_gettime.to_original = (int64_t)(symbol->st_value - place);
        function = vdso_clock_gettime;
    } else if (text_equal(name, "gettimeofday")) {
        parameters->gettimeofday.to_original = (int64_t)(symbol->st_value - place);
        function = vdso_gettimeofday;
    } else if (text_equal(name, "time")) {
        function = vdso_time;
    }
    if (function)
        symbol->st_value = place + ((uintptr_t)function - (uintptr_t)vdso_functions);
}

static void patch_symbols(char *image, const struct determinism *settings, size_t place,
                          struct parameters *parameters)
{
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        for (size_t at = 0; table->sh_type == SHT_DYNSYM && at < table->sh_size;
             at += sizeof(Elf64_Sym)) {
            Elf64_Sym *symbol = (void *)(image + table->sh_offset + at);
            const char *name = image + sections[table->sh_link].sh_offset + symbol->st_name;
            name = text_after(name, "__vdso_") ?: text_after(name, "__kernel_") ?: name;
            if (settings->seeds_randomness && text_equal(name, "getrandom"))
                *symbol = (Elf64_Sym){.st_name = symbol->st_name, .st_shndx = SHN_UNDEF};
            if (settings->sets_clock)
                redirect(symbol, name, place, parameters);
        }
    }
}

int vdso_plan(struct arena *arena, const struct determinism *settings, int64_t clock_offset,
              struct vdso_patch *patch, struct error *err)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    *patch = (struct vdso_patch){.original = (const void *)header};
    if (!header)
        return 0;
    /* The image ends in the section headers, which no program needs. Our functions go at its end.
     */
    size_t length = (uintptr_t)vdso_functions_end - (uintptr_t)vdso_functions;
    patch->size =
        roundup(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr), getauxval(AT_PAGESZ));
    size_t place = patch->size - length;
    if (place < header->e_shoff)
        return error_set(err, "this kernel's vDSO has no room for a chosen clock");
    char *image = memcpy(arena_alloc(arena, patch->size, 1), header, patch->size);
    patch->patched = (void *)image;

    const struct timespec offset = timespec_of(clock_offset);
    struct parameters parameters = {
        .clock_gettime = {0, offset.tv_sec, offset.tv_nsec, 1000L * 1000 * 1000},
        .gettimeofday = {0, offset.tv_sec, offset.tv_nsec / 1000, 1000L * 1000},
    };
    patch_symbols(image, settings, place, &parameters);
    if (settings->sets_clock) {
        memcpy(image + place, vdso_functions, length);
        memcpy(image + place, &parameters, sizeof(parameters));
    }
    return 0;
}

bool vdso_apply(const struct vdso_patch *patch, const struct task *task, uint64_t address)
{
    for (size_t i = 0; i < patch->size / sizeof(uint64_t); i++)
        if (patch->patched[i] != patch->original[i] &&
            !task_poke(task, address + i * sizeof(uint64_t), patch->patched[i]))
            return false;
    return true;
}
