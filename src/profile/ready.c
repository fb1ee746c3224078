#include "profile/ready.h"

#include "base/text.h"

/* Each file's name and its text, with a NUL after both. */
static const char packed[] = {
#include "ready_profiles.inc"
};

const char *ready_profile_text(const char *name)
{
    for (const char *at = packed; at < packed + sizeof(packed);) {
        const char *text = at + strlen(at) + 1;
        if (text_equal(at, name))
            return text;
        at = text + strlen(text) + 1;
    }
    return NULL;
}
