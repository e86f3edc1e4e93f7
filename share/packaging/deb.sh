#!/usr/bin/env bash
# deb.sh VERSION BUILD
# Packages what is in BUILD, as BUILD/sbx_VERSION_ARCH.deb. The source names no maintainer, so that
# is whoever builds: DEBFULLNAME and DEBEMAIL, else git's user.name and user.email.
set -euo pipefail

version=$1 build=$2

refuse() {
    echo "make deb: $1" >&2
    exit 2
}

from_git() { git config "$1" 2>/dev/null || true; }

find_maintainer() {
    local name=${DEBFULLNAME:-$(from_git user.name)} email=${DEBEMAIL:-$(from_git user.email)}
    if [[ $email =~ ^(.+)\ \<(.+)\>$ ]]; then # Debian's tools take this form too
        name=${DEBFULLNAME:-${BASH_REMATCH[1]}} email=${BASH_REMATCH[2]}
    fi
    [[ -n $name && $email == ?*@?* && $name$email != *$'\n'* ]] ||
        refuse "a package needs a maintainer, and the source names none; set DEBFULLNAME and DEBEMAIL"
    echo "$name <$email>"
}

command -v dh >/dev/null || refuse "debhelper is not installed; run make deps deb"
maintainer=$(find_maintainer)
SOURCE_DATE_EPOCH=$(share/packaging/source_date.sh)
export SOURCE_DATE_EPOCH SBX_SOURCE=$PWD SBX_BUILD=$build/deb/relinked
unset MAKEFLAGS # the directories are the package's own

umask 022
rm -rf "$build/deb"
mkdir -p "$SBX_BUILD/libexec"
cp -a "$build"/{gen,obj,static,libsbx.a} "$SBX_BUILD"
cp -a "$build"/libexec/sbx-{agent-*,launcher} "$SBX_BUILD/libexec"
cp -r share/packaging/debian "$build/deb"
cd "$build/deb"
{ echo "Maintainer: $maintainer" && cat "$SBX_SOURCE/share/packaging/debian/control"; } >debian/control
cat >debian/changelog <<CHANGELOG
sbx ($version) unstable; urgency=medium

  * Package sbx $version.

 -- $maintainer  $(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")
CHANGELOG
DH_QUIET=1 make --silent --file debian/rules binary
echo "The source states no licence and no home page, so neither does the package."
echo "$build/sbx_${version}_$(dpkg --print-architecture).deb"
