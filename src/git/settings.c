#include "git/settings.h"

/* The sections that git reads and that matter, with their names between spaces. */
static const struct section {
    const char *name;
    const char *harmless;  /* NULL for all but the dangerous ones */
    const char *dangerous; /* NULL for all but the harmless ones */
} sections[] = {
    {"core",
     .harmless = " abbrev autocrlf bare compression eol filemode ignorecase logallrefupdates "
                 "longpaths precomposeunicode protectntfs quotepath repositoryformatversion "
                 "safecrlf sparsecheckout sparsecheckoutcone symlinks ",
     .dangerous = " alternaterefscommand askpass editor fsmonitor gitproxy hookspath pager "
                  "sshcommand worktree "},
    {"extensions", .harmless = " objectformat partialclone refstorage worktreeconfig "},
    {"remote",
     .harmless = " fetch mirror partialclonefilter promisor prune push pushdefault "
                 "pushurl tagopt url ",
     .dangerous = " receivepack uploadpack vcs "},
    {"branch", .harmless = " description merge pushremote rebase remote "},
    {"submodule", .harmless = " active branch url ", .dangerous = " update "},
    {"gc", .harmless = " auto autodetach ", .dangerous = " recentobjectshook "},
    {"init", .harmless = " defaultbranch "},
    {"lfs", .harmless = " access repositoryformatversion "},
    {"pull", .harmless = " ff rebase "},
    {"user", .harmless = " email name "},
    {"advice", .dangerous = ""},
    {"color", .dangerous = ""},
    {"commit", .harmless = " gpgsign "},
    {"diff", .harmless = "", .dangerous = " command external textconv "},
    {"merge", .harmless = "", .dangerous = " driver "},
    {"gpg", .harmless = "", .dangerous = " defaultkeycommand program "},
    {"credential", .harmless = "", .dangerous = " helper "},
    {"alias", .harmless = ""},
    {"difftool", .harmless = ""},
    {"filter", .harmless = ""},
    {"hook", .harmless = ""},
    {"include", .harmless = ""},
    {"includeif", .harmless = ""},
    {"interactive", .harmless = ""},
    {"mergetool", .harmless = ""},
    {"pager", .harmless = ""},
    {"protocol", .harmless = ""},
    {"sequence", .harmless = ""},
    {"trailer", .harmless = ""},
    {"url", .harmless = ""},
};

static const struct section *section_of(const struct git_setting *setting)
{
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        if (text_equal(sections[i].name, setting->section))
            return &sections[i];
    return NULL;
}

static bool lists(const char *names, const char *name)
{
    for (const char *found = names; (found = strstr(found, name)); found++)
        if (found[-1] == ' ' && found[strlen(name)] == ' ')
            return true;
    return false;
}

/* An address of the form TRANSPORT::ADDRESS is handed to a helper program. */
static bool names_a_helper(const struct git_setting *setting)
{
    const char *value = setting->value ?: "";
    size_t length = strcspn(value, ":/@ ");
    return length > 0 && text_after(value + length, "::");
}

bool git_setting_is_harmless(const struct git_setting *setting)
{
    const struct section *section = section_of(setting);
    return section && !names_a_helper(setting) &&
           (section->harmless ? lists(section->harmless, setting->name)
                              : !lists(section->dangerous, setting->name));
}

bool git_setting_is_dangerous(const struct git_setting *setting)
{
    const struct section *section = section_of(setting);
    return section && !git_setting_is_harmless(setting) &&
           (!section->dangerous || names_a_helper(setting) ||
            lists(section->dangerous, setting->name));
}

bool git_setting_is(const struct git_setting *setting, const char *section, const char *name)
{
    return text_equal(setting->section, section) && text_equal(setting->name, name);
}

size_t git_id_size(const git_settings *settings)
{
    size_t size = 20;
    VECTOR_FOREACH (setting, settings)
        if (git_setting_is(setting, "extensions", "objectformat") && !setting->subsection)
            size = setting->value && text_equal(setting->value, "sha256") ? 32 : 20;
    return size;
}
