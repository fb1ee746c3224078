#include "base/spelling.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    LONGEST_WORD = 64
};

/* Levenshtein's distance, one row at a time. */
static size_t edit_distance(const char *candidate, const char *word, size_t length)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *candidate; candidate++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            bool same = tolower((unsigned char)*candidate) == tolower((unsigned char)word[i - 1]);
            size_t replaced = diagonal + !same;
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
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
