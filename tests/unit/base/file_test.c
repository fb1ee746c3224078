#include "base/clock.h"
#include "base/file.h"
#include "unit.h"

TEST(a_file_is_read_again_unless_it_was_old_and_is_the_same)
{
    const struct stat old = {.st_ino = 1, .st_size = 1, .st_ctim = {1000, 1}};
    struct stat changed[] = {old, old, old};
    changed[0].st_ino++;
    changed[1].st_size++;
    changed[2].st_ctim.tv_nsec++;
    struct file_version version = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(changed); i++) {
        ck_assert(file_version_update(&version, &old));
        ck_assert(!file_version_update(&version, &old));
        ck_assert(file_version_update(&version, &changed[i]));
    }

    const struct stat recent = {.st_ino = 1, .st_ctim = {time(NULL), 0}};
    ck_assert(file_version_update(&version, &recent));
    ck_assert(file_version_update(&version, &recent));
}
