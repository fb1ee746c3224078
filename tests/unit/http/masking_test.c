#include "http/masking.h"

#include <sys/param.h>

#include "unit.h"

static struct secrets secrets;
static struct masker masker;

static const char *take(struct queue *out)
{
    const char *text = text_copy(arena, queue_front(out), queue_length(out));
    queue_clear(out);
    return text;
}

static const char *add(const char *bytes, size_t length)
{
    static const struct auth_rule rule = {.shape = SHAPE_QUERY};
    struct queue out = {0};
    if (!secrets.longest)
        secrets_add(arena, &secrets, &rule, "s3c/ret");
    masker_add(&masker, &secrets, bytes, length, &out);
    return take(&out);
}

static const char *release(void)
{
    struct queue out = {0};
    masker_release(&masker, &out);
    return take(&out);
}

static void forget(void)
{
    masker_clear(&masker);
    secrets = (struct secrets){0};
}

LOOP_TEST(each_form_is_masked_however_the_body_is_split, 40)
{
    static const char body[] = "s3c/rets3c/ret s3c/re\ns3c%2Fret, s3s3c/ret";
    struct buffer all = {0};
    for (size_t at = 0, step = (size_t)_i + 1; at < strlen(body); at += step)
        buffer_add_text(arena, &all, add(body + at, MIN(step, strlen(body) - at)));
    buffer_add_text(arena, &all, release());
    ck_assert_str_eq(all.data, "sandlocsandloc s3c/re\nsandlock-, s3sandloc");
    forget();
}

TEST(what_is_held_back_tells_nothing_of_the_secret)
{
    ck_assert_str_eq(add("event\nguess s3c", 15), "event\ng");
    ck_assert_str_eq(add("\n", 1), "uess s3c\n");
    ck_assert_str_eq(add("event\nguess xyz", 15), "event\ng");
    forget();
}

TEST(the_rest_of_a_secret_is_masked_after_its_start_has_gone)
{
    ck_assert_str_eq(add("s3", 2), "");
    ck_assert_str_eq(release(), "s3");
    ck_assert(!masker_holds(&masker));
    ck_assert_str_eq(add("c/ret\n", 6), "ndloc\n");
    forget();
}
