#include "http/masking.h"

#include <ctype.h>
#include <sys/param.h>

void mask_secrets(const struct secrets *secrets, char *bytes, size_t length)
{
    VECTOR_FOREACH (form, &secrets->forms) {
        size_t size = strlen(*form);
        for (char *at = bytes; (at = memmem(at, length - (size_t)(at - bytes), *form, size));
             at += size)
            credential_write_dummy(at, size);
    }
}

void masker_add(struct masker *masker, const struct secrets *secrets, const void *bytes,
                size_t length, struct queue *out)
{
    queue_add(secrets ? &masker->tail : out, bytes, length);
    if (!secrets)
        return;
    char *text = queue_front(&masker->tail);
    size_t end = queue_length(&masker->tail), kept = 0;
    mask_secrets(secrets, text, end);
    /* No secret has a control character, so a whole line, such as an event's, goes at once. */
    while (kept < MIN(end, secrets->longest - 1) && !iscntrl((unsigned char)text[end - kept - 1]))
        kept++;
    size_t gone = MIN(masker->passed, end - kept);
    queue_add(out, text + gone, end - kept - gone);
    masker->passed -= gone;

    struct queue tail = {0};
    queue_add(&tail, text + end - kept, kept);
    queue_clear(&masker->tail);
    masker->tail = tail;
}

void masker_release(struct masker *masker, struct queue *out)
{
    size_t length = queue_length(&masker->tail);
    queue_add(out, queue_front(&masker->tail) + masker->passed, length - masker->passed);
    masker->passed = length;
}

void masker_clear(struct masker *masker)
{
    queue_clear(&masker->tail);
    masker->passed = 0;
}
