AC_PREREQ([2.69])
AC_INIT([sandlock-oci], [0.2.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])
m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing (Debian: pkgconf)])])

AS_IF([test "$program_transform_name" != s,x,x,],
    [AC_MSG_ERROR([the programs find each other by name, and cannot be renamed; use --prefix])])
AS_CASE(["$prefix$exec_prefix$bindir$libexecdir$datarootdir$datadir"], [*\'* | *\"* | *\\* | *\`* | *\@%:@*],
    [AC_MSG_ERROR([make cannot install to a folder with a quote, a backslash or a @%:@ in its name])])

AC_ARG_WITH([apparmordir],
    [AS_HELP_STRING([--with-apparmordir=DIR],
        [where AppArmor 4, if it is there, is given our profile @<:@/etc/apparmor.d@:>@])],
    [], [with_apparmordir=/etc/apparmor.d])
AC_SUBST([system_apparmordir], ["${with_apparmordir#no}"])

AC_ARG_WITH([getent],
    [AS_HELP_STRING([--with-getent=PATH], [look accounts up with this getent @<:@/usr/bin/getent@:>@])])
AS_CASE([$with_getent], [*\"* | *\\* | @<:@!/@:>@*],
    [AC_MSG_ERROR([--with-getent needs an absolute path, with no quote or backslash])])
AC_DEFINE_UNQUOTED([PINNED_GETENT], ["$with_getent"], [The only getent to use, or "".])

AC_ARG_ENABLE([static],
    [AS_HELP_STRING([--disable-static],
        [link dynamically; it starts slower, and lacks convert and the podman hook])],
    [], [enable_static=yes])
AM_CONDITIONAL([LINKS_STATICALLY], [test "$enable_static" != no])

AC_ARG_ENABLE([systemd],
    [AS_HELP_STRING([--disable-systemd], [build without libsystemd, for a host without systemd])])
AM_CONDITIONAL([USES_SYSTEMD], [test "$enable_systemd" != no])

dnl MISSING(WHAT, DEBIAN-PACKAGE) notes it, so that one message can name all.
AC_DEFUN([MISSING], [missing="$missing$as_nl  $1"; missing_packages="$missing_packages $2"])
AC_DEFUN([STOP_IF_MISSING], [AS_IF([test -n "$missing"], [AC_MSG_ERROR([the build needs$missing
On Debian or Ubuntu: apt install$missing_packages])])])
missing= missing_packages=

AC_CHECK_TOOLS([CC], [gcc cc clang])
AS_IF([test -z "$CC"], [MISSING([a C compiler], [gcc libc6-dev])])
AS_IF([${MAKE-make} --version 2>&1 | grep GNU >/dev/null], [], [MISSING([GNU make], [make])])
AC_PATH_TOOL([PKG_CONFIG], [pkg-config])
AS_IF([test -z "$PKG_CONFIG"], [MISSING([pkg-config], [pkgconf])])
STOP_IF_MISSING

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

dnl IF_LINKS(WHAT, FLAGS, FUNCTION, YES, NO). Sanitizers rule out a static program, and a build with
dnl them makes none.
AC_DEFUN([IF_LINKS], [
    AC_MSG_CHECKING([for $1])
    saved_libs=$LIBS
    LIBS="-fPIE -fno-sanitize=all $2 $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([char $3(void);], [return $3();])], [links=yes], [links=no])
    LIBS=$saved_libs
    AC_MSG_RESULT([$links])
    AS_IF([test $links = yes], [$4], [$5])])

dnl NEED_LIBRARY(VARIABLE, MODULE, DEBIAN-PACKAGE, [ARCHIVE, FUNCTION])
AC_DEFUN([NEED_LIBRARY], [
    PKG_CHECK_MODULES([$1], [$2], [m4_ifval([$4], [
        AC_SUBST([$1_STATIC_LIBS], [$(echo " $$1_LIBS" | sed 's/ -l@<:@a-z@:>@*/ -l$4/')])
        AS_IF([test $static_libc = yes],
            [IF_LINKS([lib$4.a], [-static-pie $$1_STATIC_LIBS], [$5], [],
                [MISSING([the static library lib$4.a, or else --disable-static], [$3])])])], [:])],
        [MISSING([$2], [$3])])])

dnl musl has no macro of its own. Each C library is known to be new enough by one function.
AC_CHECK_DECL([__GLIBC__], [libc='glibc >= 2.36' recent=pidfd_open],
    [libc='musl >= 1.2.3' recent=qsort_r], [#include <limits.h>])
AM_CONDITIONAL([USES_MUSL], [test $ac_cv_have_decl___GLIBC__ = no])
AC_CHECK_HEADER([sys/queue.h], [], [MISSING([sys/queue.h (Alpine: bsd-compat-headers)], [libc6-dev])])

static_libc=no
AS_IF([test "$enable_static" = no],
    [IF_LINKS([$libc], [], [$recent], [], [MISSING([$libc], [libc6-dev])])],
    [IF_LINKS([the static $libc], [-static-pie -lm], [$recent], [static_libc=yes],
        [MISSING([$libc, with its static libraries], [libc6-dev])])])
NEED_LIBRARY([YAJL], [yajl >= 2.1], [libyajl-dev], [yajl_s], [yajl_version])
NEED_LIBRARY([SECCOMP], [libseccomp >= 2.5], [libseccomp-dev], [seccomp], [seccomp_version])
NEED_LIBRARY([CAP], [libcap >= 2.66], [libcap-dev], [cap], [cap_get_proc])
AS_IF([test "$enable_systemd" != no],
    [NEED_LIBRARY([SYSTEMD], [libsystemd >= 237], [libsystemd-dev])])
NEED_LIBRARY([MNL], [libmnl >= 1.0.4], [libmnl-dev])
NEED_LIBRARY([OPENSSL], [openssl >= 3.0], [libssl-dev])
NEED_LIBRARY([NGHTTP2], [libnghttp2 >= 1.50], [libnghttp2-dev])
STOP_IF_MISSING

dnl Only for the tests.
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])
IF_LINKS([-static-libasan, which clang does unasked], [-static-libasan], [getpid],
    [AC_SUBST([STATIC_ASAN], [-static-libasan])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
