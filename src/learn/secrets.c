#include "learn/secrets.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "oci/process.h"

enum {
    NPMRC_LIMIT = 1 << 20
};

static const struct {
    const char *path;     /* below the home */
    const char *variable; /* that moves it elsewhere, or NULL */
    const char *entries;  /* the secrets in it, between spaces; "." for the path itself */
} places[] = {
    {".", NULL,
     ".ssh .aws .kube .git-credentials .pypirc .yarnrc.yml .my.cnf .mylogin.cnf .vault-token "
     ".terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .oci .s3cfg .boto "
     ".databrickscfg .kaggle .m2/settings.xml .m2/settings-security.xml .sbt/.credentials "
     ".ivy2/.credentials .gem/credentials .bundle/config .nuget/NuGet/NuGet.Config .authinfo "
     ".subversion/auth .mozilla .thunderbird .pki .bash_history .zsh_history"},
    {".config", "XDG_CONFIG_HOME",
     "git/credentials hub glab-cli containers/auth.json helm/registry helm/repositories.yaml doctl "
     "rclone sops op pypoetry/auth.toml composer/auth.json pnpm/rc github-copilot google-chrome "
     "chromium"},
    {".local/share", "XDG_DATA_HOME", "keyrings kwalletd python_keyring gem/credentials"},
    {".aws/credentials", "AWS_SHARED_CREDENTIALS_FILE", "."},
    {".azure", "AZURE_CONFIG_DIR", "."},
    {".cache/huggingface", "HF_HOME", "token stored_tokens"},
    {".cargo", "CARGO_HOME", "credentials credentials.toml"},
    {".composer", "COMPOSER_HOME", "auth.json"},
    {".config/gcloud", "CLOUDSDK_CONFIG", "."},
    {".config/gcloud/application_default_credentials.json", "GOOGLE_APPLICATION_CREDENTIALS", "."},
    {".config/gh", "GH_CONFIG_DIR", "."},
    {".docker", "DOCKER_CONFIG", "config.json"},
    {".docker/config.json", "REGISTRY_AUTH_FILE", "."},
    {".gnupg", "GNUPGHOME", "."},
    {".gradle", "GRADLE_USER_HOME", "gradle.properties"},
    {".kube/config", "KUBECONFIG", "."},
    {".netrc", "NETRC", "."},
    {".npmrc", "NPM_CONFIG_USERCONFIG", "."},
    {".password-store", "PASSWORD_STORE_DIR", "."},
    {".pgpass", "PGPASSFILE", "."},
    {".ssh/agent", "SSH_AUTH_SOCK", "."},
    {".Xauthority", "XAUTHORITY", "."},
};

static void add_entries(struct arena *arena, string_list *secrets, const char *path,
                        const char *entries)
{
    string_list names = text_split(arena, entries, ' ');
    VECTOR_FOREACH (name, &names)
        VECTOR_PUSH(arena, secrets, path_join(arena, path, *name));
}

/* KUBECONFIG is a list, as PATH is. */
static void add_moved(struct arena *arena, string_list *secrets, const char *value,
                      const char *entries)
{
    string_list paths = text_split(arena, value ?: "", ':');
    VECTOR_FOREACH (path, &paths)
        if (**path == '/')
            add_entries(arena, secrets, *path, entries);
}

string_list secrets_of_account(struct arena *arena, const char *home,
                               const string_list *environment)
{
    string_list secrets = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        add_entries(arena, &secrets, path_join(arena, home, places[i].path), places[i].entries);
        if (places[i].variable)
            add_moved(arena, &secrets, environment_get(environment, places[i].variable),
                      places[i].entries);
    }
    add_moved(arena, &secrets, environment_get(environment, "XDG_RUNTIME_DIR"),
              "containers/auth.json");
    return secrets;
}

/* Most projects' .npmrc has only settings, or takes its token from a variable. */
static bool npmrc_has_login(struct arena *arena, const char *path)
{
    struct buffer text = {0};
    struct error unread;
    if (file_read_regular(arena, AT_FDCWD, path, NPMRC_LIMIT, &text, &unread) < 0)
        return true;
    string_list lines = text_split(arena, text.data ?: "", '\n');
    VECTOR_FOREACH (line, &lines)
        if (text_matches_any(*line, "*_auth*=* *_password*=*") && !strstr(*line, "${"))
            return true;
    return false;
}

static bool is_project_secret(struct arena *arena, const char *folder, const char *name)
{
    if (text_equal(name, ".npmrc"))
        return npmrc_has_login(arena, path_join(arena, folder, name));
    return *name == '.' && text_matches_any(name, ".env .env.* .netrc .pypirc .git-credentials") &&
           !text_matches_any(name, "*.example *.sample *.template *.dist");
}

string_list secrets_of_project(struct arena *arena, const char *project)
{
    string_list secrets = {0};
    string_list folders = {0};
    VECTOR_PUSH(arena, &folders, project);
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        folder_entries entries = folder_list_or_empty(arena, AT_FDCWD, folder);
        VECTOR_FOREACH (entry, &entries) {
            if (S_ISREG(entry->type) && is_project_secret(arena, folder, entry->name))
                VECTOR_PUSH(arena, &secrets, path_join(arena, folder, entry->name));
            if (S_ISDIR(entry->type) && !text_equal(entry->name, ".git") &&
                !text_equal(entry->name, "node_modules"))
                VECTOR_PUSH(arena, &folders, path_join(arena, folder, entry->name));
        }
    }
    string_list_sort(&secrets);
    return secrets;
}
