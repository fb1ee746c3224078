#include "learn/learned.h"

#include <assert.h>

#include "base/path.h"
#include "profile/values.h"
#include "translate/translate.h"

void learned_add(struct learned *learned, const char *key, const char *text)
{
    const struct profile_key *row = profile_key_find(key);
    assert(row);
    struct error problem;
    if (profile_store(learned->arena, &learned->additions, row, text, &(struct origin){.key = key},
                      &problem) < 0) {
        learned_note(learned, "left out: %s", problem.message);
        return;
    }
    profile_texts *paths = profile_field(&learned->additions, row);
    struct profile_text *path = profile_field(&learned->additions, row);
    if (row->type == PROFILE_PATHS)
        path = &paths->items[paths->count - 1];
    if (row->type == PROFILE_PATHS || row->type == PROFILE_PATH)
        path->uses_home = *text == '/' && path_below(text, learned->home);
}

void learned_report(struct learned *learned, const char *verb, const char *subject,
                    const char *obstacle)
{
    VECTOR_PUSH(learned->arena, &learned->findings, (struct finding){verb, subject, obstacle});
}

void learned_need_call(struct learned *learned, const char *name)
{
    const char *group = syscall_group_of(learned->arena, name);
    const profile_texts *denied = &learned->given->syscalls.extra_deny;
    if (profile_texts_have(denied, name) || (group && profile_texts_have(denied, group))) {
        learned_report(learned, "call", name, "syscalls.extra_deny denies it");
    } else if (!group || (text_equal(group, "namespaces") && geteuid() == 0)) {
        learned_report(learned, "call", name,
                       group ? "no profile can allow it to root" : "no profile can allow it");
    } else if (!profile_texts_have(&learned->given->syscalls.extra_allow, group)) {
        learned_report(learned, "call", name, NULL);
        if (!profile_texts_have(&learned->additions.syscalls.extra_allow, group))
            learned_add(learned, "syscalls.extra_allow", group);
    }
}
