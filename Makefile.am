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

EXTRA_DIST = LICENSE autogen.sh
CLEANFILES =

include src/src.am
include hooks/hooks.am
include tests/tests.am

# `make src/base/text.c.tidy` lints one file. The analyzer's default budget is too slow for CI.
%.c.tidy: %.c config.h
	clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(tests_unit_run_CPPFLAGS) $(AM_CFLAGS) \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=30000

schemadir = $(pkgdatadir)/schemas
dist_schema_DATA = schemas/profile.schema.json
dist_schema_DATA += schemas/report.schema.json

profilesdir = $(pkgdatadir)/profiles
dist_profiles_DATA = profiles/c.toml profiles/java.toml profiles/node.toml profiles/python.toml
dist_profiles_DATA += profiles/rust.toml
