#include "oci/example.h"

#include "format/json_text.h"

/* Written with single quotes, for the eye. The version is one that every stock runtime takes. */
#define CAPABILITIES "['CAP_AUDIT_WRITE', 'CAP_KILL', 'CAP_NET_BIND_SERVICE']"
#define TEMPLATE                                                                               \
    "{'ociVersion': '1.1.0', 'root': {'path': 'rootfs', 'readonly': true},"                    \
    " 'hostname': 'sandlock',"                                                                 \
    " 'process': {'terminal': true, 'user': {'uid': 0, 'gid': 0}, 'args': ['sh'], 'cwd': '/'," \
    "  'env': ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',"           \
    "   'TERM=xterm'],"                                                                        \
    "  'capabilities': {'bounding': " CAPABILITIES ", 'effective': " CAPABILITIES ","          \
    "   'permitted': " CAPABILITIES "},"                                                       \
    "  'rlimits': [{'type': 'RLIMIT_NOFILE', 'hard': 1024, 'soft': 1024}],"                    \
    "  'noNewPrivileges': true},"                                                              \
    " 'mounts': ["                                                                             \
    "  {'destination': '/proc', 'type': 'proc', 'source': 'proc'},"                            \
    "  {'destination': '/dev', 'type': 'tmpfs', 'source': 'tmpfs',"                            \
    "   'options': ['nosuid', 'strictatime', 'mode=755', 'size=65536k']},"                     \
    "  {'destination': '/dev/pts', 'type': 'devpts', 'source': 'devpts',"                      \
    "   'options': ['nosuid', 'noexec', 'newinstance', 'ptmxmode=0666', 'mode=0620'%s]},"      \
    "  {'destination': '/dev/shm', 'type': 'tmpfs', 'source': 'shm',"                          \
    "   'options': ['nosuid', 'noexec', 'nodev', 'mode=1777', 'size=65536k']},"                \
    "  {'destination': '/dev/mqueue', 'type': 'mqueue', 'source': 'mqueue',"                   \
    "   'options': ['nosuid', 'noexec', 'nodev']},"                                            \
    "  {'destination': '/sys', %s 'nosuid', 'noexec', 'nodev', 'ro']},"                        \
    "  {'destination': '/sys/fs/cgroup', 'type': 'cgroup', 'source': 'cgroup',"                \
    "   'options': ['nosuid', 'noexec', 'nodev', 'relatime', 'ro']}],"                         \
    " 'linux': {%s,"                                                                           \
    "  'namespaces': [{'type': 'pid'}, {'type': '%s'}, {'type': 'ipc'}, {'type': 'uts'},"      \
    "   {'type': 'mount'}, {'type': 'cgroup'}],"                                               \
    "  'maskedPaths': ['/proc/acpi', '/proc/asound', '/proc/kcore', '/proc/keys',"             \
    "   '/proc/latency_stats', '/proc/timer_list', '/proc/timer_stats', '/proc/sched_debug',"  \
    "   '/proc/scsi', '/sys/firmware'],"                                                       \
    "  'readonlyPaths': ['/proc/bus', '/proc/fs', '/proc/irq', '/proc/sys',"                   \
    "   '/proc/sysrq-trigger']}}"

static char *for_root(struct arena *arena)
{
    return text_format(arena, TEMPLATE, ", 'gid=5'",
                       "'type': 'sysfs', 'source': 'sysfs', 'options': [",
                       "'resources': {'devices': [{'allow': false, 'access': 'rwm'}]}", "network");
}

/* Only the owner of a network namespace may mount sysfs. */
static char *for_caller(struct arena *arena)
{
    const char *maps = text_format(arena,
                                   "'uidMappings': [{'containerID': 0, 'hostID': %u, 'size': 1}],"
                                   "'gidMappings': [{'containerID': 0, 'hostID': %u, 'size': 1}]",
                                   geteuid(), getegid());
    return text_format(arena, TEMPLATE, "",
                       "'type': 'none', 'source': '/sys', 'options': ['rbind',", maps, "user");
}

struct json *oci_parse_literal(struct arena *arena, const char *literal, struct error *err)
{
    char *text = text_duplicate(arena, literal);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json_parse(arena, "the built-in config", text, strlen(text), err);
}

struct json *oci_example_config(struct arena *arena, bool rootless, struct error *err)
{
    return oci_parse_literal(arena, rootless ? for_caller(arena) : for_root(arena), err);
}
