#include "learn/lesson.h"

#include <assert.h>

#include "base/path.h"
#include "profile/values.h"
#include "translate/translate.h"

void lesson_add(struct lesson *lesson, const char *key, const char *text)
{
    const struct profile_key *row = profile_key_find(key);
    assert(row);
    struct error problem;
    if (profile_store(lesson->arena, &lesson->additions, row, text, &(struct origin){.key = key},
                      &problem) < 0) {
        lesson_note(lesson, "left out: %s", problem.message);
        return;
    }
    profile_texts *paths = profile_field(&lesson->additions, row);
    struct profile_text *path = profile_field(&lesson->additions, row);
    if (row->type == PROFILE_PATHS)
        path = &paths->items[paths->count - 1];
    if (row->type == PROFILE_PATHS || row->type == PROFILE_PATH)
        path->uses_home = *text == '/' && path_below(text, lesson->home);
}

void lesson_find(struct lesson *lesson, const char *verb, const char *subject, const char *obstacle)
{
    VECTOR_PUSH(lesson->arena, &lesson->findings, (struct finding){verb, subject, obstacle});
}

void lesson_need_call(struct lesson *lesson, const char *name)
{
    const char *group = syscall_group_of(lesson->arena, name);
    const profile_texts *denied = &lesson->given->syscalls.extra_deny;
    if (profile_texts_have(denied, name) || (group && profile_texts_have(denied, group))) {
        lesson_find(lesson, "call", name, "syscalls.extra_deny denies it");
    } else if (!group) {
        lesson_find(lesson, "call", name, "no profile can allow it");
    } else if (!profile_texts_have(&lesson->given->syscalls.extra_allow, group)) {
        lesson_find(lesson, "call", name, NULL);
        if (!profile_texts_have(&lesson->additions.syscalls.extra_allow, group))
            lesson_add(lesson, "syscalls.extra_allow", group);
    }
}
