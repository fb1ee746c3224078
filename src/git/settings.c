#include "git/settings.h"

/* Lists of "SECTION.NAME" between spaces, where a NAME of * stands for all. The first one holds. */
static const struct {
    enum git_effect effect;
    const char *keys;
} effects[] = {
    {GIT_COMMAND,
     " core.alternaterefscommand core.askpass core.editor core.fsmonitor core.gitproxy "
     "core.pager core.sshcommand credential.helper diff.command diff.external "
     "diff.textconv filter.clean filter.process filter.smudge gc.recentobjectshook "
     "gpg.defaultkeycommand gpg.program hook.command interactive.difffilter "
     "merge.driver pager.* remote.receivepack remote.uploadpack sequence.editor "
     "submodule.update trailer.cmd trailer.command "},
    {GIT_INDIRECT, " core.hookspath core.worktree difftool.cmd difftool.path include.path "
                   "includeif.path init.templatedir lfs.clean lfs.path lfs.smudge mergetool.cmd "
                   "mergetool.path protocol.allow pull.octopus pull.twohead remote.vcs "},
    {GIT_HARMLESS,
     " advice.* branch.description branch.merge branch.pushremote branch.rebase branch.remote "
     "color.* commit.gpgsign core.abbrev core.autocrlf core.bare core.compression core.eol "
     "core.filemode core.ignorecase core.logallrefupdates core.longpaths core.precomposeunicode "
     "core.protectntfs core.quotepath core.repositoryformatversion core.safecrlf "
     "core.sparsecheckout core.sparsecheckoutcone core.symlinks extensions.objectformat "
     "extensions.partialclone extensions.refstorage extensions.relativeworktrees "
     "extensions.worktreeconfig feature.* fetch.prune gc.auto gc.autodetach index.* "
     "init.defaultbranch lfs.access lfs.repositoryformatversion log.* maintenance.auto pack.* "
     "pull.ff pull.rebase push.* rebase.autosquash rebase.autostash remote.fetch remote.mirror "
     "remote.partialclonefilter remote.promisor remote.prune remote.push remote.pushdefault "
     "remote.pushurl remote.tagopt remote.url rerere.* status.* submodule.active submodule.branch "
     "submodule.url tag.* user.email user.name "},
};

static bool lists(const char *keys, const struct git_setting *setting)
{
    for (const char *key = keys; (key = strchr(key, ' ')); key++) {
        const char *name = text_after(text_after(key + 1, setting->section) ?: "", ".");
        if (name && (*name == '*' || *(text_after(name, setting->name) ?: "") == ' '))
            return true;
    }
    return false;
}

/* An address of the form TRANSPORT::ADDRESS is handed to a helper program. */
static bool names_a_helper(const char *address)
{
    size_t length = address ? strcspn(address, ":/@ ") : 0;
    return length > 0 && text_after(address + length, "::");
}

enum git_effect git_setting_effect(const struct git_setting *setting)
{
    if (text_equal(setting->section, "alias"))
        return setting->value && *setting->value == '!' ? GIT_INDIRECT : GIT_UNKNOWN;
    if (names_a_helper(text_equal(setting->section, "url") ? setting->subsection : NULL))
        return GIT_INDIRECT;
    for (size_t i = 0; i < ARRAY_LENGTH(effects); i++)
        if (lists(effects[i].keys, setting))
            return effects[i].effect == GIT_HARMLESS && names_a_helper(setting->value)
                       ? GIT_INDIRECT
                       : effects[i].effect;
    return GIT_UNKNOWN;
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
