# The programs find their helpers and data relative to themselves, and the build tree has the
# layout of an installation, so both run from wherever they are.
from_bindir = $(shell realpath --canonicalize-missing --no-symlinks --relative-to='$(bindir)' '$(1)')
HELPERS_FROM_BINDIR := $(call from_bindir,$(pkglibexecdir))
DATA_FROM_BINDIR := $(call from_bindir,$(pkgdatadir))

FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
AM_CPPFLAGS = -D_GNU_SOURCE $(FORTIFY) -include config.h -iquote $(srcdir)/src \
	$(YAJL_CFLAGS) $(SECCOMP_CFLAGS) $(CAP_CFLAGS) $(SYSTEMD_CFLAGS) $(MNL_CFLAGS) \
	$(OPENSSL_CFLAGS) $(NGHTTP2_CFLAGS) \
	-DHELPERS_FROM_BINDIR='"$(HELPERS_FROM_BINDIR)"' -DDATA_FROM_BINDIR='"$(DATA_FROM_BINDIR)"'
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wformat=2 -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -fPIE -fstack-protector-strong -fstack-clash-protection \
	-ffunction-sections -fdata-sections
AM_LDFLAGS = -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections

# By pattern, since a whole folder would bring along what was built in it.
sources = $(wildcard $(addprefix $(srcdir)/,$(1)))
EXTRA_DIST = LICENSE action.yml autogen.sh quickstart.sh test.sh scripts
EXTRA_DIST += .ci/run .clang-format .clang-tidy .gitignore ruff.toml
EXTRA_DIST += debian/changelog debian/control debian/copyright debian/rules debian/source
EXTRA_DIST += debian/lintian-overrides debian/postinst debian/postrm debian/triggers
CLEANFILES =
AM_DISTCHECK_CONFIGURE_FLAGS = --without-apparmordir

include src/src.am
include hooks/hooks.am
include man/man.am
include completions/completions.am
include tests/tests.am
include tests/fuzz/fuzz.am

# `make src/base/text.c.tidy` lints one file. The analyzer's default budget is too slow for CI.
%.c.tidy: %.c config.h
	clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(tests_unit_run_CPPFLAGS) $(AM_CFLAGS) \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=30000

schemadir = $(pkgdatadir)/schemas
dist_schema_DATA = schemas/profile.schema.json
dist_schema_DATA += schemas/report.schema.json

profilesdir = $(pkgdatadir)/profiles
dist_profiles_DATA = profiles/c.toml profiles/java.toml profiles/node.toml profiles/python.toml
dist_profiles_DATA += profiles/rust.toml profiles/go.toml profiles/agent.toml profiles/system.toml

noinst_DATA = $(dist_profiles_DATA:%=share/$(PACKAGE)/%)
CLEANFILES += $(noinst_DATA)
share/$(PACKAGE)/profiles/%: profiles/%
	$(AM_V_GEN)$(INSTALL_DATA) -D $< $@

src/profile/ready.$(OBJEXT) src/profile/ready.c.tidy build/fuzz/src/profile/ready.o: ready_profiles.inc
CLEANFILES += ready_profiles.inc
ready_profiles.inc: $(dist_profiles_DATA)
	$(AM_V_GEN)for file in $^; do printf '%s\0' "$${file##*/}"; cat "$$file"; printf '\0'; done | \
		od -An -v -td1 | sed 's/[0-9][0-9]*/&,/g' >$@

dist_doc_DATA = README.md CHANGELOG.md
guidesdir = $(docdir)/docs/guides
dist_guides_DATA = $(call sources,docs/guides/*.*)
referencedir = $(docdir)/docs/reference
dist_reference_DATA = $(call sources,docs/reference/*.*)
internalsdir = $(docdir)/docs/internals
dist_internals_DATA = $(call sources,docs/internals/*.*)

# Changes when the layout does, be it by configure or by `make install libexecdir=DIR`.
src/base/install.$(OBJEXT): layout.stamp
CLEANFILES += layout.stamp
LAYOUT = printf '%s\n' '$(HELPERS_FROM_BINDIR)' '$(DATA_FROM_BINDIR)'
layout.stamp: FORCE
	@$(LAYOUT) | cmp -s - $@ || $(LAYOUT) >$@
.PHONY: FORCE

# Where bindir is a link, its ".." is not the folder that it seems to be in.
resolved = "$$(realpath --canonicalize-missing '$(DESTDIR)$(1)')"
install-exec-hook:
	@test $(call resolved,$(bindir)/$(HELPERS_FROM_BINDIR)) = $(call resolved,$(pkglibexecdir)) && \
	test $(call resolved,$(bindir)/$(DATA_FROM_BINDIR)) = $(call resolved,$(pkgdatadir)) || { \
		echo '$(bindir) is behind a link, so the program would not find its helpers;' \
			'run `make uninstall`, and configure with' --bindir=$(call resolved,$(bindir)) >&2; \
		exit 1; }

uninstall-hook:
	for folder in '$(DESTDIR)$(pkglibexecdir)' '$(DESTDIR)$(pkgdatadir)' '$(DESTDIR)$(docdir)'; do \
		test ! -d "$$folder" || find "$$folder" -type d -empty -delete || exit; \
	done
