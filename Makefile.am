# The programs find their helpers and data relative to themselves, and the build tree has the
# layout of an installation, so both run from wherever they are.
from_bindir = $(shell realpath --canonicalize-missing --no-symlinks --relative-to='$(bindir)' '$(1)')

AM_CPPFLAGS = -D_GNU_SOURCE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 \
	-include config.h -iquote $(srcdir)/src $(YAJL_CFLAGS) $(SECCOMP_CFLAGS) $(CAP_CFLAGS) \
	-DHELPERS_FROM_BINDIR='"$(call from_bindir,$(pkglibexecdir))"' \
	-DDATA_FROM_BINDIR='"$(call from_bindir,$(pkgdatadir))"'
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wformat=2 -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -fPIE -fstack-protector-strong -fstack-clash-protection \
	-ffunction-sections -fdata-sections
AM_LDFLAGS = -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections

# Loading shared libraries would be a third of a container's start. yajl names its archive yajl_s.
STATIC_LINK = $(AM_LDFLAGS) -static-pie
STATIC_LIBS = libsandlock.a $(YAJL_LIBS:-lyajl=-lyajl_s) $(SECCOMP_LIBS) $(CAP_LIBS) -lm
SHARED_LIBS = libsandlock.a $(YAJL_LIBS) $(SECCOMP_LIBS) $(CAP_LIBS) -lm

ARFLAGS = cr
noinst_LIBRARIES = libsandlock.a
libsandlock_a_SOURCES =

libsandlock_a_SOURCES += src/base/arena.c src/base/arena.h
libsandlock_a_SOURCES += src/base/cleanup.h
libsandlock_a_SOURCES += src/base/clock.h
libsandlock_a_SOURCES += src/base/error.c src/base/error.h
libsandlock_a_SOURCES += src/base/file.c src/base/file.h
libsandlock_a_SOURCES += src/base/id_map.c src/base/id_map.h
libsandlock_a_SOURCES += src/base/install.c src/base/install.h
libsandlock_a_SOURCES += src/base/json.c src/base/json.h
libsandlock_a_SOURCES += src/base/json_reader.c src/base/json_reader.h
libsandlock_a_SOURCES += src/base/json_text.c src/base/json_text.h
libsandlock_a_SOURCES += src/base/log.c src/base/log.h
libsandlock_a_SOURCES += src/base/map.c src/base/map.h
libsandlock_a_SOURCES += src/base/mountinfo.c src/base/mountinfo.h
libsandlock_a_SOURCES += src/base/path.c src/base/path.h
libsandlock_a_SOURCES += src/base/spelling.c src/base/spelling.h
libsandlock_a_SOURCES += src/base/subnet.c src/base/subnet.h
libsandlock_a_SOURCES += src/base/subprocess.c src/base/subprocess.h
libsandlock_a_SOURCES += src/base/text.c src/base/text.h
libsandlock_a_SOURCES += src/base/toml.c src/base/toml.h
libsandlock_a_SOURCES += src/base/toml_scalar.c
libsandlock_a_SOURCES += src/base/toml_scanner.c src/base/toml_scanner.h
libsandlock_a_SOURCES += src/base/toml_string.c
libsandlock_a_SOURCES += src/base/tree.c src/base/tree.h
libsandlock_a_SOURCES += src/base/trusted_path.c src/base/trusted_path.h

libsandlock_a_SOURCES += src/account/account.c src/account/account.h
libsandlock_a_SOURCES += src/account/getent.c src/account/getent.h
libsandlock_a_SOURCES += src/account/home.c src/account/home.h
libsandlock_a_SOURCES += src/account/job_passwd.c src/account/job_passwd.h
libsandlock_a_SOURCES += src/account/passwd.c src/account/passwd.h

libsandlock_a_SOURCES += src/profile/expand.c src/profile/expand.h
libsandlock_a_SOURCES += src/profile/flags.c src/profile/flags.h
libsandlock_a_SOURCES += src/profile/keys.c src/profile/keys.h
libsandlock_a_SOURCES += src/profile/lookup.c src/profile/lookup.h
libsandlock_a_SOURCES += src/profile/network_rule.c src/profile/network_rule.h
libsandlock_a_SOURCES += src/profile/merge.c src/profile/merge.h
libsandlock_a_SOURCES += src/profile/private_group.c src/profile/private_group.h
libsandlock_a_SOURCES += src/profile/profile.c src/profile/profile.h
libsandlock_a_SOURCES += src/profile/read.c src/profile/read.h
libsandlock_a_SOURCES += src/profile/suggest.c src/profile/suggest.h
libsandlock_a_SOURCES += src/profile/values.c src/profile/values.h
libsandlock_a_SOURCES += src/profile/write.c src/profile/write.h

libsandlock_a_SOURCES += src/oci/version.h
libsandlock_a_SOURCES += src/oci/bundle.c src/oci/bundle.h
libsandlock_a_SOURCES += src/oci/config.c src/oci/config.h
libsandlock_a_SOURCES += src/oci/filesystem.c src/oci/filesystem.h
libsandlock_a_SOURCES += src/oci/mount.c src/oci/mount.h
libsandlock_a_SOURCES += src/oci/seccomp_rules.c src/oci/seccomp_rules.h
libsandlock_a_SOURCES += src/oci/syscalls.c src/oci/syscalls.h
libsandlock_a_SOURCES += src/oci/confinement.c src/oci/confinement.h
libsandlock_a_SOURCES += src/oci/example.c src/oci/example.h
libsandlock_a_SOURCES += src/oci/features.c src/oci/features.h
libsandlock_a_SOURCES += src/oci/hooks.c src/oci/hooks.h
libsandlock_a_SOURCES += src/oci/namespaces.c src/oci/namespaces.h
libsandlock_a_SOURCES += src/oci/process.c src/oci/process.h
libsandlock_a_SOURCES += src/oci/state.c src/oci/state.h

libsandlock_a_SOURCES += src/linux/attributes.c src/linux/attributes.h
libsandlock_a_SOURCES += src/linux/cgroup.h
libsandlock_a_SOURCES += src/linux/cgroup/capacity.c
libsandlock_a_SOURCES += src/linux/cgroup/cgroup.c
libsandlock_a_SOURCES += src/linux/cgroup/control.c src/linux/cgroup/control.h
libsandlock_a_SOURCES += src/linux/cgroup/device_rules.c src/linux/cgroup/device_rules.h
libsandlock_a_SOURCES += src/linux/cgroup/devices.c src/linux/cgroup/devices.h
libsandlock_a_SOURCES += src/linux/cgroup/folders.c
libsandlock_a_SOURCES += src/linux/cgroup/host.c src/linux/cgroup/host.h
libsandlock_a_SOURCES += src/linux/cgroup/internal.h
libsandlock_a_SOURCES += src/linux/cgroup/limits.c
libsandlock_a_SOURCES += src/linux/cgroup/owner.c src/linux/cgroup/owner.h
libsandlock_a_SOURCES += src/linux/cgroup/plan.c
libsandlock_a_SOURCES += src/linux/cgroup/processes.c
libsandlock_a_SOURCES += src/linux/cgroup/settings.c src/linux/cgroup/settings.h
libsandlock_a_SOURCES += src/linux/cgroup/stats.c
libsandlock_a_SOURCES += src/linux/cgroup/systemd.c src/linux/cgroup/systemd.h
libsandlock_a_SOURCES += src/linux/confine.c src/linux/confine.h
libsandlock_a_SOURCES += src/linux/init.c src/linux/init.h
libsandlock_a_SOURCES += src/linux/landlock.c src/linux/landlock.h
libsandlock_a_SOURCES += src/linux/signals.c src/linux/signals.h
libsandlock_a_SOURCES += src/linux/usage.c src/linux/usage.h
libsandlock_a_SOURCES += src/linux/watch.c src/linux/watch.h
libsandlock_a_SOURCES += src/linux/copy_folder.c src/linux/copy_folder.h
libsandlock_a_SOURCES += src/linux/credentials.c src/linux/credentials.h
libsandlock_a_SOURCES += src/linux/descendants.c src/linux/descendants.h
libsandlock_a_SOURCES += src/linux/descriptors.c src/linux/descriptors.h
libsandlock_a_SOURCES += src/linux/idmap.c src/linux/idmap.h
libsandlock_a_SOURCES += src/linux/in_root.c src/linux/in_root.h
libsandlock_a_SOURCES += src/linux/interfaces.c src/linux/interfaces.h
libsandlock_a_SOURCES += src/linux/labels.c src/linux/labels.h
libsandlock_a_SOURCES += src/linux/mount_tree.c src/linux/mount_tree.h
libsandlock_a_SOURCES += src/linux/new_network.c src/linux/new_network.h
libsandlock_a_SOURCES += src/linux/namespaces.c src/linux/namespaces.h
libsandlock_a_SOURCES += src/linux/pid.c src/linux/pid.h
libsandlock_a_SOURCES += src/linux/pivot.c src/linux/pivot.h
libsandlock_a_SOURCES += src/linux/procfs.c src/linux/procfs.h
libsandlock_a_SOURCES += src/linux/program.c src/linux/program.h
libsandlock_a_SOURCES += src/linux/rootfs.c src/linux/rootfs.h src/linux/rootfs_private.h
libsandlock_a_SOURCES += src/linux/rootfs_cgroup.c
libsandlock_a_SOURCES += src/linux/rootfs_devices.c
libsandlock_a_SOURCES += src/linux/rootfs_masks.c
libsandlock_a_SOURCES += src/linux/rootfs_mounts.c
libsandlock_a_SOURCES += src/linux/rootfs_source.c
libsandlock_a_SOURCES += src/linux/rootfs_target.c
libsandlock_a_SOURCES += src/linux/sealed_exe.c src/linux/sealed_exe.h
libsandlock_a_SOURCES += src/linux/seccomp.c src/linux/seccomp.h
libsandlock_a_SOURCES += src/linux/seccomp_cache.c src/linux/seccomp_cache.h
libsandlock_a_SOURCES += src/linux/terminal.c src/linux/terminal.h

libsandlock_a_SOURCES += src/runtime/channel.c src/runtime/channel.h
libsandlock_a_SOURCES += src/runtime/console.c src/runtime/console.h
libsandlock_a_SOURCES += src/runtime/container.c src/runtime/container.h
libsandlock_a_SOURCES += src/runtime/control.c
libsandlock_a_SOURCES += src/runtime/create.c
libsandlock_a_SOURCES += src/runtime/exec.c
libsandlock_a_SOURCES += src/runtime/foreground.c src/runtime/foreground.h
libsandlock_a_SOURCES += src/runtime/hooks.c
libsandlock_a_SOURCES += src/runtime/intermediate.c
libsandlock_a_SOURCES += src/runtime/launch.h
libsandlock_a_SOURCES += src/runtime/launcher.c
libsandlock_a_SOURCES += src/runtime/notify.c src/runtime/notify.h
libsandlock_a_SOURCES += src/runtime/plan.c
libsandlock_a_SOURCES += src/runtime/process.c
libsandlock_a_SOURCES += src/runtime/runtime.h
libsandlock_a_SOURCES += src/runtime/start.c
libsandlock_a_SOURCES += src/runtime/state_root.c
libsandlock_a_SOURCES += src/runtime/store.c src/runtime/store.h

libsandlock_a_SOURCES += src/job/deadline.c src/job/deadline.h
libsandlock_a_SOURCES += src/job/keeper.c src/job/keeper.h
libsandlock_a_SOURCES += src/job/landlocked.c src/job/landlocked.h
libsandlock_a_SOURCES += src/job/outcome.h
libsandlock_a_SOURCES += src/job/report.c src/job/report.h
libsandlock_a_SOURCES += src/job/relay.c src/job/relay.h
libsandlock_a_SOURCES += src/job/supervise.c src/job/supervise.h
libsandlock_a_SOURCES += src/job/terminal.c src/job/terminal.h

libsandlock_a_SOURCES += src/translate/account.c
libsandlock_a_SOURCES += src/translate/barriers.c src/translate/barriers.h
libsandlock_a_SOURCES += src/translate/base.c
libsandlock_a_SOURCES += src/translate/confinement.c
libsandlock_a_SOURCES += src/translate/denials.c
libsandlock_a_SOURCES += src/translate/devices.c
libsandlock_a_SOURCES += src/translate/grants.c
libsandlock_a_SOURCES += src/translate/host.h
libsandlock_a_SOURCES += src/translate/landlock.c
libsandlock_a_SOURCES += src/translate/landlock_only.c
libsandlock_a_SOURCES += src/translate/layout.c
libsandlock_a_SOURCES += src/translate/limits.c
libsandlock_a_SOURCES += src/translate/mounts.c
libsandlock_a_SOURCES += src/translate/network.c
libsandlock_a_SOURCES += src/translate/privileges.c
libsandlock_a_SOURCES += src/translate/process.c
libsandlock_a_SOURCES += src/translate/seccomp.c
libsandlock_a_SOURCES += src/translate/sightings.c src/translate/sightings.h
libsandlock_a_SOURCES += src/translate/sockets.c
libsandlock_a_SOURCES += src/translate/summary.c
libsandlock_a_SOURCES += src/translate/translate.c src/translate/translate.h
libsandlock_a_SOURCES += src/translate/translation.c src/translate/translation.h
libsandlock_a_SOURCES += src/translate/view.c src/translate/view.h
libsandlock_a_SOURCES += src/translate/workdir.c
libsandlock_a_SOURCES += src/translate/world.c

libsandlock_a_SOURCES += src/job/anchors.c src/job/anchors.h
libsandlock_a_SOURCES += src/job/effective.c src/job/effective.h
libsandlock_a_SOURCES += src/job/survey.c src/job/survey.h
libsandlock_a_SOURCES += src/job/engine.c src/job/engine.h
libsandlock_a_SOURCES += src/job/export.c src/job/export.h
libsandlock_a_SOURCES += src/job/launch.c src/job/launch.h
libsandlock_a_SOURCES += src/job/machine.c src/job/machine.h
libsandlock_a_SOURCES += src/job/network.c src/job/network.h
libsandlock_a_SOURCES += src/job/workspace/changes.c src/job/workspace/changes.h
libsandlock_a_SOURCES += src/job/workspace/commit.c
libsandlock_a_SOURCES += src/job/workspace/internal.h
libsandlock_a_SOURCES += src/job/workspace/node.c src/job/workspace/node.h
libsandlock_a_SOURCES += src/job/workspace/overlay.c
libsandlock_a_SOURCES += src/job/workspace/save.c
libsandlock_a_SOURCES += src/job/workspace/scan.c
libsandlock_a_SOURCES += src/job/workspace/store.c src/job/workspace/store.h
libsandlock_a_SOURCES += src/job/workspace/stores.c
libsandlock_a_SOURCES += src/job/workspace.c src/job/workspace.h
libsandlock_a_SOURCES += src/job/policy.c src/job/policy.h

libsandlock_a_SOURCES += src/job/learn/command.c src/job/learn/command.h
libsandlock_a_SOURCES += src/job/learn/destinations.c src/job/learn/destinations.h
libsandlock_a_SOURCES += src/job/learn/dns.c src/job/learn/dns.h
libsandlock_a_SOURCES += src/job/learn/explain.c src/job/learn/explain.h
libsandlock_a_SOURCES += src/job/learn/file_calls.c src/job/learn/file_calls.h
libsandlock_a_SOURCES += src/job/learn/files.c src/job/learn/files.h
libsandlock_a_SOURCES += src/job/learn/grants.c src/job/learn/grants.h
libsandlock_a_SOURCES += src/job/learn/interpreter.c src/job/learn/interpreter.h
libsandlock_a_SOURCES += src/job/learn/learn.c src/job/learn/learn.h
libsandlock_a_SOURCES += src/job/learn/lesson.c src/job/learn/lesson.h
libsandlock_a_SOURCES += src/job/learn/links.c
libsandlock_a_SOURCES += src/job/learn/measure.c src/job/learn/measure.h
libsandlock_a_SOURCES += src/job/learn/sockets.c src/job/learn/sockets.h
libsandlock_a_SOURCES += src/job/learn/terrain.c src/job/learn/terrain.h
libsandlock_a_SOURCES += src/job/learn/tracer.c src/job/learn/tracer.h
libsandlock_a_SOURCES += src/job/learn/wishes.c

bin_PROGRAMS = bin/sandlock-oci
bin_sandlock_oci_LDFLAGS = $(STATIC_LINK)
bin_sandlock_oci_LDADD = $(STATIC_LIBS)
bin_sandlock_oci_DEPENDENCIES = libsandlock.a
bin_sandlock_oci_SOURCES =
bin_sandlock_oci_SOURCES += src/cli/arguments.c src/cli/arguments.h
bin_sandlock_oci_SOURCES += src/cli/cli.h
bin_sandlock_oci_SOURCES += src/cli/version.c
bin_sandlock_oci_SOURCES += src/cli/check.c
bin_sandlock_oci_SOURCES += src/cli/checkpoint.c
bin_sandlock_oci_SOURCES += src/cli/containers.c src/cli/containers.h
bin_sandlock_oci_SOURCES += src/cli/convert.c
bin_sandlock_oci_SOURCES += src/cli/create.c src/cli/create.h
bin_sandlock_oci_SOURCES += src/cli/delete.c
bin_sandlock_oci_SOURCES += src/cli/events.c
bin_sandlock_oci_SOURCES += src/cli/exec.c
bin_sandlock_oci_SOURCES += src/cli/features.c
bin_sandlock_oci_SOURCES += src/cli/grant_flags.c src/cli/grant_flags.h
bin_sandlock_oci_SOURCES += src/cli/hook.c
bin_sandlock_oci_SOURCES += src/cli/inspect.c
bin_sandlock_oci_SOURCES += src/cli/kill.c
bin_sandlock_oci_SOURCES += src/cli/learn.c
bin_sandlock_oci_SOURCES += src/cli/list.c
bin_sandlock_oci_SOURCES += src/cli/main.c
bin_sandlock_oci_SOURCES += src/cli/pause.c
bin_sandlock_oci_SOURCES += src/cli/profile.c
bin_sandlock_oci_SOURCES += src/cli/ps.c
bin_sandlock_oci_SOURCES += src/cli/run.c
bin_sandlock_oci_SOURCES += src/cli/run_bundle.c
bin_sandlock_oci_SOURCES += src/cli/spec.c
bin_sandlock_oci_SOURCES += src/cli/start.c
bin_sandlock_oci_SOURCES += src/cli/state.c
bin_sandlock_oci_SOURCES += src/cli/update.c
bin_sandlock_oci_SOURCES += src/cli/workspace.c

schemadir = $(pkgdatadir)/schemas
dist_schema_DATA = schemas/profile.schema.json
dist_schema_DATA += schemas/report.schema.json

pkglibexec_PROGRAMS =

pkglibexec_PROGRAMS += libexec/sandlock-oci/sandlock-init
libexec_sandlock_oci_sandlock_init_SOURCES = src/init/main.c
libexec_sandlock_oci_sandlock_init_LDFLAGS = $(STATIC_LINK)
libexec_sandlock_oci_sandlock_init_LDADD = $(STATIC_LIBS)
libexec_sandlock_oci_sandlock_init_DEPENDENCIES = libsandlock.a

pkglibexec_PROGRAMS += libexec/sandlock-oci/sandlock-systemd
libexec_sandlock_oci_sandlock_systemd_SOURCES = src/systemd/main.c
libexec_sandlock_oci_sandlock_systemd_LDADD = libsandlock.a $(SYSTEMD_LIBS)

pkglibexec_PROGRAMS += libexec/sandlock-oci/sandlock-network
# libnftables must get the json_ functions of its own JSON library, not ours.
libexec_sandlock_oci_sandlock_network_LDFLAGS = $(AM_LDFLAGS) -Wl,--exclude-libs,ALL
libexec_sandlock_oci_sandlock_network_LDADD = libsandlock.a $(NFTABLES_LIBS) $(YAJL_LIBS)
libexec_sandlock_oci_sandlock_network_DEPENDENCIES = libsandlock.a
libexec_sandlock_oci_sandlock_network_SOURCES = src/network/main.c
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/addresses.c src/network/addresses.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/dns.c src/network/dns.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/door.c src/network/door.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/filter.c src/network/filter.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/keeper.c src/network/keeper.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/listeners.c src/network/listeners.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/names.c src/network/names.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/pasta.c src/network/pasta.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/ports.c src/network/ports.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/record.c src/network/record.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/sandbox.c src/network/sandbox.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/settings.c src/network/settings.h
libexec_sandlock_oci_sandlock_network_SOURCES += src/network/stream.c src/network/stream.h

check_PROGRAMS = tests/unit/run
tests_unit_run_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_DIR='"$(abs_srcdir)"'
tests_unit_run_LDADD = $(SHARED_LIBS) $(CHECK_LIBS)
tests_unit_run_DEPENDENCIES = libsandlock.a
tests_unit_run_SOURCES =
tests_unit_run_SOURCES += tests/unit/main.c tests/unit/unit.h
tests_unit_run_SOURCES += tests/unit/filesystem_test.c
tests_unit_run_SOURCES += tests/unit/in_root_test.c
tests_unit_run_SOURCES += tests/unit/cgroup_devices_test.c
tests_unit_run_SOURCES += tests/unit/cgroup_paths_test.c
tests_unit_run_SOURCES += tests/unit/cgroup_settings_test.c
tests_unit_run_SOURCES += tests/unit/confinement_test.c
tests_unit_run_SOURCES += tests/unit/config_test.c
tests_unit_run_SOURCES += tests/unit/json_test.c
tests_unit_run_SOURCES += tests/unit/seccomp_test.c
tests_unit_run_SOURCES += tests/unit/mountinfo_test.c
tests_unit_run_SOURCES += tests/unit/network_rule_test.c
tests_unit_run_SOURCES += tests/unit/path_test.c
tests_unit_run_SOURCES += tests/unit/text_test.c
tests_unit_run_SOURCES += tests/unit/translate_test.c
tests_unit_run_SOURCES += tests/unit/toml_test.c
tests_unit_run_SOURCES += tests/unit/toml_suite_test.c
tests_unit_run_SOURCES += tests/unit/profile_test.c
tests_unit_run_SOURCES += tests/unit/merge_test.c
tests_unit_run_SOURCES += tests/unit/dns_test.c
tests_unit_run_SOURCES += tests/unit/account_test.c

# Programs that the end-to-end tests run inside containers. All but reach, which resolves, are static.
PROBES =
PROBES += tests/e2e/probes/leak
tests_e2e_probes_leak_CFLAGS = $(AM_CFLAGS) -fsanitize=address
tests_e2e_probes_leak_LDFLAGS = -static-libasan
PROBES += tests/e2e/probes/fault
tests_e2e_probes_fault_LDFLAGS = -static
PROBES += tests/e2e/probes/notify
tests_e2e_probes_notify_LDFLAGS = -static
PROBES += tests/e2e/probes/try
tests_e2e_probes_try_LDFLAGS = -static
tests_e2e_probes_try_LDADD = $(SECCOMP_LIBS)

# sandlock-oci itself, with a switch that takes one of its two walls away.
PROBES += tests/e2e/probes/one_wall
tests_e2e_probes_one_wall_SOURCES = tests/e2e/probes/one_wall.c $(bin_sandlock_oci_SOURCES)
tests_e2e_probes_one_wall_LDFLAGS = $(STATIC_LINK) -Wl,--wrap=translate,--wrap=landlock_restrict_files
tests_e2e_probes_one_wall_LDADD = $(STATIC_LIBS)
tests_e2e_probes_one_wall_DEPENDENCIES = libsandlock.a
PROBES += tests/e2e/probes/reach
check_PROGRAMS += $(PROBES)

install-for-tests: install $(PROBES)
	$(MKDIR_P) '$(DESTDIR)$(prefix)/probes'
	for probe in $(PROBES); do $(INSTALL_PROGRAM) $$probe '$(DESTDIR)$(prefix)/probes' || exit; done

# Debian's, which has the packages that scripts/install-packages installs.
PYTHON_AS_ROOT = $$(test "$$(id -u)" = 0 || echo sudo) /usr/bin/python3 -B
E2E = $(PYTHON_AS_ROOT) -m pytest --quiet --numprocesses=auto $(srcdir)/tests/e2e $(PYTEST_FLAGS)

check-local: check-unit all $(PROBES)
	$(E2E)
check-unit: tests/unit/run
	tests/unit/run
check-e2e: all $(PROBES)
	$(E2E)
check-vm: all $(PROBES)
	$(srcdir)/tests/vm/run python3 -m pytest --quiet $(if $(findstring tests/,$(PYTEST_FLAGS)),,tests/e2e) \
		$(PYTEST_FLAGS)

PROBES += bench/timer
bench_timer_LDFLAGS = -static
bench: all $(PROBES)
	$(PYTHON_AS_ROOT) $(srcdir)/bench/run.py $(BENCH_FLAGS)

# `make src/base/text.c.tidy` lints one file. The analyzer's default budget is too slow for CI.
%.c.tidy: %.c config.h
	clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(tests_unit_run_CPPFLAGS) $(AM_CFLAGS) \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=30000

.PHONY: bench install-for-tests check-unit check-e2e
.PHONY: install-for-tests check-unit check-e2e check-vm

EXTRA_DIST = LICENSE autogen.sh
EXTRA_DIST += tests/vm
EXTRA_DIST += tests/fixtures/home_cases.json

profilesdir = $(pkgdatadir)/profiles
dist_profiles_DATA = profiles/c.toml profiles/java.toml profiles/node.toml profiles/python.toml
dist_profiles_DATA += profiles/rust.toml

# Settings for engines. They hold absolute paths, so they are filled in as they are installed.
enginesdir = $(pkgdatadir)/engines
ENGINE_SNIPPETS = containers.conf containers-hook.conf containerd.toml runtimeclass.yaml
podmanhook = $(datadir)/containers/oci/hooks.d/sandlock-oci.json
EXTRA_DIST += $(ENGINE_SNIPPETS:%=hooks/%.in) hooks/sandlock-oci.json.in
FILL_IN_PATHS = sed -e 's|@bindir[@]|$(bindir)|g' -e 's|@datadir[@]|$(datadir)|g'

# Only AppArmor 4 and later can parse the profile, or need it.
apparmordir = $(pkgdatadir)/apparmor
system_apparmordir = /etc/apparmor.d
EXTRA_DIST += hooks/apparmor.in
install-apparmor:
	$(MKDIR_P) '$(DESTDIR)$(apparmordir)'
	$(FILL_IN_PATHS) $(srcdir)/hooks/apparmor.in >'$(DESTDIR)$(apparmordir)/sandlock-oci'
	chmod 644 '$(DESTDIR)$(apparmordir)/sandlock-oci'
	system='$(DESTDIR)$(system_apparmordir)'; \
	if test -e "$$system/abi/4.0" && test -w "$$system"; then \
		$(INSTALL_DATA) '$(DESTDIR)$(apparmordir)/sandlock-oci' "$$system" && \
		echo 'Load the AppArmor profile now: apparmor_parser -r $(system_apparmordir)/sandlock-oci'; \
	fi
uninstall-apparmor:
	if cmp -s '$(DESTDIR)$(apparmordir)/sandlock-oci' '$(DESTDIR)$(system_apparmordir)/sandlock-oci'; \
	then rm -f '$(DESTDIR)$(system_apparmordir)/sandlock-oci'; fi
	rm -f '$(DESTDIR)$(apparmordir)/sandlock-oci'
.PHONY: install-apparmor uninstall-apparmor

install-data-local: install-apparmor
	$(MKDIR_P) '$(DESTDIR)$(enginesdir)'
	for name in $(ENGINE_SNIPPETS); do \
		$(FILL_IN_PATHS) $(srcdir)/hooks/$$name.in >'$(DESTDIR)$(enginesdir)'/$$name && \
		chmod 644 '$(DESTDIR)$(enginesdir)'/$$name || exit; \
	done
	$(MKDIR_P) '$(DESTDIR)$(dir $(podmanhook))'
	$(FILL_IN_PATHS) $(srcdir)/hooks/sandlock-oci.json.in >'$(DESTDIR)$(podmanhook)'
	chmod 644 '$(DESTDIR)$(podmanhook)'
uninstall-local: uninstall-apparmor
	rm -f $(ENGINE_SNIPPETS:%='$(DESTDIR)$(enginesdir)'/%) '$(DESTDIR)$(podmanhook)'
