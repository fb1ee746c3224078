/*
 * A byte that chooses the host and the target, a profile, and after a NUL an engine's config. The
 * profile is lines of "KEY VALUE", of which a wrong one is passed over, so most inputs get far.
 */
#include "../unit/made_up_host.h"
#include "format/json_text.h"
#include "fuzz.h"
#include "oci/config.h"
#include "profile/expand.h"
#include "profile/values.h"
#include "translate/translate.h"

static bool read_lines(const char *text, struct profile *profile)
{
    *profile = (struct profile){0};
    char *rest = text_copy(arena, text, strlen(text));
    for (char *line; (line = strsep(&rest, "\n"));) {
        const struct profile_key *key = profile_key_find(strsep(&line, " "));
        struct profile extended = *profile;
        if (key && line &&
            accepted(profile_store(arena, &extended, key, line,
                                   &(struct origin){"input", 1, 1, .key = key->name}, err)))
            *profile = extended;
    }
    return !profile->program.uid.origin.key == !profile->program.gid.origin.key &&
           accepted(profile_expand(arena, profile, "/ws", err));
}

void fuzz(char *input, size_t length)
{
    static const int landlock_abis[] = {0, 2, 6, 9};
    struct profile profile;
    if (length == 0 || !read_lines(input + 1, &profile))
        return;
    unsigned choice = (unsigned char)input[0];
    struct host host = made_up_host(arena, landlock_abis[choice >> 2 & 3]);
    host.uid = choice & 1 << 4 ? 0 : host.uid;
    has_cgroups = choice & 1 << 5;

    struct translate_request request = {
        .target = choice & 1 ? TARGET_STOCK : TARGET_OWN,
        .policy = &profile,
        .base_folder = "/",
        .program = "/init",
        .init_program = "/init",
        .network_program = "/init",
        .scratch_name = "scratch",
    };
    VECTOR_PUSH(arena, &request.command, "true");
    size_t split = 1 + strlen(input + 1);
    if (split < length) {
        request.base = parse_json(input + split + 1, length - split - 1);
        if (!request.base)
            return;
        request.target = choice & 2 ? TARGET_HOOK : request.target;
        request.narrowing = choice & 1 << 6 ? &profile : NULL;
    }
    request.landlock_only = !request.base && (choice & 3) == 2 && host.landlock_abi;

    struct translated plan;
    if (!accepted(translate(arena, &host, &request, &plan, err)))
        return;
    const char *text = json_format(arena, plan.config, JSON_COMPACT);
    const struct json *document = parse_json(text, strlen(text));
    REQUIRE(document);

    /* Our runtime takes what the translator makes of a job, or of a config that it would take. */
    struct oci_config config;
    if (request.base ? oci_config_read(arena, request.base, &config, err) == 0
                     : !request.landlock_only)
        REQUIRE(oci_config_read(arena, document, &config, err) == 0);
}
