#include "linux/labels.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "format/log.h"
#include "linux/namespaces.h"
#include "linux/procfs.h"

static bool apparmor_is_enabled(void)
{
    AUTO_CLOSE int parameter =
        open("/sys/module/apparmor/parameters/enabled", O_RDONLY | O_CLOEXEC);
    char answer = 'N';
    return parameter >= 0 && read(parameter, &answer, 1) == 1 && answer == 'Y';
}

static bool selinux_is_enabled(void)
{
    struct statfs filesystem;
    return statfs("/sys/fs/selinux", &filesystem) == 0 && filesystem.f_type == SELINUX_MAGIC;
}

/* On a host without AppArmor, every process is "unconfined" already. */
static bool wants_apparmor(const struct oci_process *process)
{
    const char *profile = process->apparmor_profile;
    return profile && (!text_equal(profile, "unconfined") || apparmor_is_enabled());
}

void labels_leave_own_profile(void)
{
    static const char own[] = PACKAGE_NAME " (unconfined)\n";
    static const char request[] = "changeprofile unconfined";
    char label[sizeof(own)] = {0};
    AUTO_CLOSE int current =
        geteuid() == 0 ? open("/proc/thread-self/attr/apparmor/current", O_RDWR | O_CLOEXEC) : -1;
    if (current >= 0 && pread(current, label, sizeof(label) - 1, 0) > 0 && text_equal(label, own) &&
        host_is_privileged() && write(current, request, strlen(request)) < 0)
        log_warning("leave the AppArmor profile " PACKAGE_NAME ": %s; a container's profile may "
                    "deny our signals",
                    strerror(errno));
}

int labels_check(const struct oci_config *config, struct error *err)
{
    const struct oci_process *process = &config->process;
    if (wants_apparmor(process) && !apparmor_is_enabled())
        return error_set(
            err, "process.apparmorProfile: AppArmor is not enabled on this host; remove it");
    if ((process->selinux_label || config->filesystem.mount_label) && !selinux_is_enabled())
        return error_set(err, "%s: SELinux is not enabled on this host; remove it",
                         process->selinux_label ? "process.selinuxLabel" : "linux.mountLabel");
    return 0;
}

int labels_set(int procfs, const struct oci_process *process, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *profile = process->apparmor_profile;
    const char *label = process->selinux_label;
    if (wants_apparmor(process) && procfs_write(procfs, "thread-self/attr/apparmor/exec",
                                                text_format(&arena, "exec %s", profile), err) < 0)
        return error_context(err, "take the AppArmor profile %s", profile);
    if (label && (procfs_write(procfs, "thread-self/attr/exec", label, err) < 0 ||
                  procfs_write(procfs, "thread-self/attr/keycreate", label, err) < 0))
        return error_context(err, "take the SELinux label %s", label);
    return 0;
}
