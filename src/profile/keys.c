#include "profile/keys.h"

#include <assert.h>
#include <sched.h>

#define KEY(field, kind) .name = #field, .offset = offsetof(struct profile, field), .type = kind

/* The kernel's PID_MAX_LIMIT. */
#define MOST_PROCESSES (4UL * 1024 * 1024)
/* The kernel takes (uid_t)-1 as "no id". */
#define HIGHEST_ID (UINT32_MAX - 1)

const struct profile_key profile_keys[] = {
    {KEY(extends, PROFILE_PATHS)},

    {KEY(filesystem.read, PROFILE_PATHS), .old_name = "fs_readable",
     .flag = {"fs-read", 'r', "PATH", "let the job read this file or tree"}},
    {KEY(filesystem.read_if_present, PROFILE_PATHS),
     .flag = {"fs-read-if-present", 0, "PATH", "the same, but skip a path that is missing"}},
    {KEY(filesystem.write, PROFILE_PATHS), .old_name = "fs_writable",
     .flag = {"fs-write", 'w', "PATH", "let the job read and write this file or tree"}},
    {KEY(filesystem.cache, PROFILE_PATHS),
     .flag = {"fs-cache", 0, "DIR", "the same, but make the folder if it is missing"}},
    {KEY(filesystem.overlay, PROFILE_PATHS),
     .flag = {"fs-overlay", 0, "DIR", "let the job change this folder, and drop its changes"}},
    {KEY(filesystem.write_through, PROFILE_PATHS),
     .flag = {"write-through", 0, "DIR", "write straight to this folder in the workdir"}},
    {KEY(filesystem.deny, PROFILE_PATHS), .old_name = "fs_denied",
     .flag = {"fs-deny", 0, "PATH", "keep this path or pattern out of reach, whatever is granted"}},
    {KEY(filesystem.mount, PROFILE_MOUNTS), .old_name = "fs_mount",
     .flag = {"fs-mount", 0, "VIRTUAL:HOST[:ro]", "show a host path at another place"}},
    {KEY(filesystem.home, PROFILE_PATH),
     .flag = {"home", 0, "DIR", "keep the job's own home here, or with `private` drop it"}},
    {KEY(filesystem.repository, PROFILE_CHOICE),
     .flag = {"repository", 0, "none|read|write",
              "grant the git repository that the job starts in"}},
    {KEY(filesystem.chroot, PROFILE_PATH),
     .flag = {"chroot", 0, "DIR", "use this folder in place of the host's root"}},
    {KEY(filesystem.on_exit, PROFILE_CHOICE),
     .flag = {"on-exit", 0, "commit|abort|keep",
              "what becomes of the workdir's changes on success"}},
    {KEY(filesystem.on_error, PROFILE_CHOICE),
     .flag = {"on-error", 0, "commit|abort|keep",
              "what becomes of the workdir's changes on failure"}},

    {KEY(config.workdir, PROFILE_PATH),
     .flag = {"workdir", 0, "DIR", "make this folder copy-on-write"}},
    {KEY(config.fs_storage, PROFILE_PATH),
     .flag = {"fs-storage", 0, "DIR", "store the copy-on-write changes here"}},
    {KEY(config.http_ca, PROFILE_PATH), .needs = "config.http_key",
     .flag = {"http-ca", 0, "FILE", "end TLS with this CA, not with one made for the run"}},
    {KEY(config.http_key, PROFILE_PATH), .needs = "config.http_ca",
     .flag = {"http-key", 0, "FILE", "the key of that CA"}},
    {KEY(config.http_ca_out, PROFILE_PATH),
     .flag = {"http-ca-out", 0, "FILE", "write the CA's certificate here"}},
    {KEY(config.http_inject_ca, PROFILE_PATHS),
     .flag = {"http-inject-ca", 0, "FILE", "add the CA to this file of roots, as the job sees it"}},

    {KEY(program.exec, PROFILE_PATH)},
    {KEY(program.args, PROFILE_TEXTS)},
    {KEY(program.cwd, PROFILE_PATH), .flag = {"cwd", 0, "DIR", "start in this folder"}},
    {KEY(program.env, PROFILE_ENVIRONMENT),
     .flag = {"env", 0, "NAME[=VALUE]", "set a variable, or pass on the caller's"}},
    {KEY(program.pass_env, PROFILE_TEXTS),
     .flag = {"pass-env", 0, "NAME[*]", "pass on the caller's variables of this name or prefix"}},
    {KEY(program.clean_env, PROFILE_SWITCH), .false_counts = true,
     .flag = {"clean-env", 0, NULL, "with =false, pass on the caller's whole environment"}},
    {KEY(program.uid, PROFILE_NUMBER), .max = HIGHEST_ID, .needs = "program.gid",
     .flag = {"user", 0, "UID:GID", "the ids seen inside the job"}},
    {KEY(program.gid, PROFILE_NUMBER), .max = HIGHEST_ID, .needs = "program.uid"},
    {KEY(program.no_coredump, PROFILE_SWITCH),
     .flag = {"no-coredump", 0, NULL, "write no core dumps"}},
    {KEY(program.no_huge_pages, PROFILE_SWITCH),
     .flag = {"no-huge-pages", 0, NULL, "turn transparent huge pages off"}},
    {KEY(program.no_supervisor, PROFILE_SWITCH),
     .flag = {"no-supervisor", 0, NULL, "accepted: there is no supervisor to turn off"}},

    {KEY(network.allow, PROFILE_TEXTS), .old_name = "net_allow",
     .flag = {"net-allow", 0, "RULE", "let the job reach this destination"}},
    {KEY(network.deny, PROFILE_TEXTS), .old_name = "net_deny",
     .flag = {"net-deny", 0, "RULE", "keep this address out of reach"}},
    {KEY(network.allow_bind, PROFILE_PORTS), .max = UINT16_MAX, .old_name = "net_allow_bind",
     .flag = {"net-allow-bind", 0, "PORTS", "let the host reach these listening ports"}},
    {KEY(network.deny_bind, PROFILE_PORTS), .max = UINT16_MAX, .old_name = "net_deny_bind",
     .flag = {"net-deny-bind", 0, "PORTS", "keep these listening ports from the host"}},
    {KEY(network.port_remap, PROFILE_SWITCH),
     .flag = {"port-remap", 0, NULL, "replace a busy host port by a free one"}},

    {KEY(limits.memory, PROFILE_SIZE), .min = 1, .max = INT64_MAX, .old_name = "max_memory",
     .flag = {"max-memory", 'm', "SIZE", "limit memory, as in 512M"}},
    {KEY(limits.processes, PROFILE_NUMBER), .min = 1, .max = MOST_PROCESSES,
     .old_name = "max_processes",
     .flag = {"max-processes", 'P', "N", "limit processes; threads do not count"}},
    {KEY(limits.open_files, PROFILE_NUMBER), .min = 1, .max = UINT32_MAX,
     .old_name = "max_open_files", .flag = {"max-open-files", 0, "N", "limit open files"}},
    {KEY(limits.disk, PROFILE_SIZE), .min = 1, .max = INT64_MAX, .old_name = "max_disk",
     .flag = {"max-disk", 0, "SIZE", "limit the copy-on-write changes"}},
    {KEY(limits.cpu, PROFILE_NUMBER), .min = 1, .max = 100, .old_name = "max_cpu",
     .flag = {"cpu", 'c', "PERCENT", "limit time to this share of one core"}},
    {KEY(limits.cpu_cores, PROFILE_NUMBERS), .max = CPU_SETSIZE - 1,
     .flag = {"cpu-cores", 0, "N,...", "pin the job to these cores"}},
    {KEY(limits.num_cpus, PROFILE_NUMBER), .min = 1, .max = CPU_SETSIZE,
     .flag = {"num-cpus", 0, "N", "how many cores the job sees"}},
    {KEY(limits.gpu_devices, PROFILE_NUMBERS), .max = UINT8_MAX, .empty_means_all = true,
     .flag = {"gpu", 0, "all|N,...", "let the job use these GPUs"}},

    {KEY(syscalls.extra_allow, PROFILE_TEXTS), .old_name = "extra_allow_syscalls",
     .flag = {"extra-allow-syscall", 0, "sysv_ipc|debug|namespaces",
              "allow a group of system calls"}},
    {KEY(syscalls.extra_deny, PROFILE_TEXTS), .old_name = "extra_deny_syscalls",
     .flag = {"extra-deny-syscall", 0, "CALL", "deny a system call or a group"}},

    {KEY(determinism.no_randomize_memory, PROFILE_SWITCH),
     .flag = {"no-randomize-memory", 0, NULL, "turn address space randomization off"}},
    {KEY(determinism.deterministic_dirs, PROFILE_SWITCH),
     .flag = {"deterministic-dirs", 0, NULL, "list folders in byte order"}},
    {KEY(determinism.random_seed, PROFILE_NUMBER), .max = UINT64_MAX,
     .flag = {"random-seed", 0, "N", "make randomness repeat, and so keys guessable"}},
    {KEY(determinism.time_start, PROFILE_TIME),
     .flag = {"time-start", 0, "INSTANT", "start the clock there, as in 2026-01-01T00:00:00Z"}},

    {KEY(http.ports, PROFILE_NUMBERS), .min = 1, .max = UINT16_MAX, .old_name = "http_ports",
     .flag = {"http-port", 0, "N,...", "apply HTTP rules on these ports, not on 80 and 443"}},
    {KEY(http.allow, PROFILE_TEXTS), .old_name = "http_allow",
     .flag = {"http-allow", 0, "RULE", "allow only such requests, as in 'GET example.com/*'"}},
    {KEY(http.deny, PROFILE_TEXTS), .old_name = "http_deny",
     .flag = {"http-deny", 0, "RULE", "refuse such requests, as in '* */admin/*'"}},

    {KEY(credentials.from, PROFILE_SOURCES),
     .flag = {"credential", 0, "NAME=SOURCE", "a secret, from env:VARIABLE, file:PATH or fd:N"}},
    {KEY(credentials.auth, PROFILE_TEXTS),
     .flag = {"http-auth", 0, "RULE", "add it to requests, as in '* example.com bearer NAME'"}},
    {0},
};
const size_t profile_key_count = ARRAY_LENGTH(profile_keys) - 1;

const struct profile_key *profile_key_find(const char *name)
{
    PROFILE_KEY_FOREACH (key)
        if (text_equal(key->name, name))
            return key;
    return NULL;
}

const char *profile_key_section(struct arena *arena, const struct profile_key *key)
{
    return strchr(key->name, '.') ? text_copy(arena, key->name, strcspn(key->name, ".")) : "";
}

const char *profile_key_short_name(const struct profile_key *key)
{
    const char *dot = strchr(key->name, '.');
    return dot ? dot + 1 : key->name;
}

bool profile_key_is_of_credential(const struct profile_key *key)
{
    return text_after(key->name, "credentials.");
}

bool profile_key_is_list(const struct profile_key *key)
{
    return key->type == PROFILE_NUMBERS || key->type == PROFILE_TEXTS ||
           key->type == PROFILE_PATHS || key->type == PROFILE_PORTS || key->type == PROFILE_MOUNTS;
}

static const struct origin *asking_origin(const struct profile_key *key, const void *field)
{
    const struct profile_switch *toggle = field;
    const struct profile_number *number = field;
    const struct profile_numbers *numbers = field;
    const struct profile_text *text = field;
    const profile_texts *texts = field;
    const profile_mounts *mounts = field;

    switch (key->type) {
    case PROFILE_SWITCH:
        return toggle->value || key->false_counts ? &toggle->origin : NULL;
    case PROFILE_NUMBER:
    case PROFILE_SIZE:
        return &number->origin;
    case PROFILE_NUMBERS:
        return numbers->values.count || key->empty_means_all ? &numbers->origin : NULL;
    case PROFILE_PATH:
    case PROFILE_CHOICE:
    case PROFILE_TIME:
        return &text->origin;
    case PROFILE_TEXTS:
    case PROFILE_PATHS:
    case PROFILE_PORTS:
    case PROFILE_ENVIRONMENT:
    case PROFILE_SOURCES:
        return texts->count ? &texts->items[0].origin : NULL;
    case PROFILE_MOUNTS:
        return mounts->count ? &mounts->items[0].inside.origin : NULL;
    }
    return NULL;
}

const struct origin *profile_row_origin(const struct profile *profile,
                                        const struct profile_key *key)
{
    const struct origin *origin = asking_origin(key, (const char *)profile + key->offset);
    return origin && origin->key ? origin : NULL;
}

const struct origin *profile_key_origin(const struct profile *profile, const char *key)
{
    /* An unknown name aborts: a caller that misspelt a key to refuse would let it through. */
    const struct profile_key *row = profile_key_find(key);
    assert(row);
    return profile_row_origin(profile, row);
}
