#include "base/spelling.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    LONGEST_WORD = 64
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Levenshtein's distance, where swapping two neighbours is one edit too. Keeps three rows. */
static size_t edit_distance(const char *candidate, const char *word, size_t length)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= length; i++)
        rows[0][i] = i;
    size_t done = 0;
    for (; candidate[done]; done++) {
        const size_t *older = rows[(done + 2) % 3], *last = rows[done % 3];
        size_t *row = rows[(done + 1) % 3];
        row[0] = done + 1;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = last[i - 1] + !same_letter(candidate[done], word[i - 1]);
            row[i] = MIN(replaced, MIN(last[i], row[i - 1]) + 1);
            if (done && i > 1 && same_letter(candidate[done], word[i - 2]) &&
                same_letter(candidate[done - 1], word[i - 1]))
                row[i] = MIN(row[i], older[i - 2] + 1);
        }
    }
    return rows[done % 3][length];
}

const char *spelling_nearest(const string_list *candidates, const char *word)
{
    size_t length = strlen(word);
    if (length > LONGEST_WORD)
        return NULL;

    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    VECTOR_FOREACH (candidate, candidates) {
        size_t distance = edit_distance(*candidate, word, length);
        if (distance < least && 2 * distance <= MAX(length, strlen(*candidate))) {
            nearest = *candidate;
            least = distance;
        }
    }
    return nearest;
}
