# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Downloads and unpacks packages of any Debian suite and architecture. apt runs
# on private state, so this needs no privilege and installs nothing on the host.

: "${cache:?source lib.sh first}"

# Prints the Debian mirror that the host's apt uses.
debian_mirror() {
	local uri

	# shellcheck disable=SC2016 # apt expands this
	uri=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
		grep -m 1 -E '/debian/?$' || true)
	echo "${GPU_PMU_MIRROR:-${uri:-http://deb.debian.org/debian/}}"
}

# debian_apt SUITE ARCH TOOL ARGUMENT...
debian_apt() {
	local state=$cache/apt/$1-$2 arch=$2 tool=$3

	shift 3
	"$tool" -q -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" \
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" \
		-o "Dir::Cache=$state" -o "Dir::Etc::SourceList=$state/sources.list" \
		-o Dir::Etc::SourceParts=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
		-o Acquire::Languages=none -o Acquire::Retries=3 -o Debug::NoLocking=1 \
		-o "APT::Sandbox::User=$(id -un)" "$@"
}

# debian_update SUITE ARCH
# Point releases leave the mirrors, so lists older than an hour are fetched anew.
debian_update() {
	local state=$cache/apt/$1-$2 base=${1%-backports} mirror
	local deb='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	[ -z "$(find "$state/updated" -mmin -60 2>/dev/null)" ] || return 0
	need apt-get:apt dpkg-deb:dpkg \
		/usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring
	mirror=$(debian_mirror)
	mkdir -p "$state/lists/partial" "$state/archives/partial"
	touch "$state/status"
	{
		echo "$deb $mirror $base main"
		echo "$deb ${mirror%/}-security $base-security main"
		[ "$base" = "$1" ] || echo "$deb $mirror $1 main"
	} >"$state/sources.list"
	debian_apt "$1" "$2" apt-get update >&2
	touch "$state/updated"
}

# debian_depends SUITE ARCH PACKAGE PATTERN
# Prints the dependencies of PACKAGE's newest version that match PATTERN.
debian_depends() {
	debian_apt "$1" "$2" apt-cache -t "$1" depends --important "$3" |
		sed -n 's/^ *|\?Depends: //p' | grep -E "$4" | sort -u
}

unpack_debs() {
	local deb

	for deb in "$1"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$2"
	done
	rm -r "$1"
}

make_merged_usr() {
	local dir

	for dir in bin sbin lib lib64; do
		mkdir -p "$1/usr/$dir"
		ln -sfn "usr/$dir" "$1/$dir"
	done
}

# debian_unpack SUITE ARCH DIRECTORY PACKAGE...
debian_unpack() {
	local suite=$1 arch=$2 dir=$3

	shift 3
	debian_update "$suite" "$arch"
	make_merged_usr "$dir"
	mkdir "$dir/debs"
	(cd "$dir/debs" && debian_apt "$suite" "$arch" apt-get -t "$suite" download "$@")
	unpack_debs "$dir/debs" "$dir"
}

# debian_root SUITE ARCH DIRECTORY PACKAGE...
# Unpacks the packages with all that they depend on. No maintainer script runs.
debian_root() {
	local suite=$1 arch=$2 dir=$3

	shift 3
	debian_update "$suite" "$arch"
	make_merged_usr "$dir"
	mkdir -p "$dir"/{debs/partial,dev,proc,sys,tmp,run,root,etc}
	debian_apt "$suite" "$arch" apt-get -o "Dir::Cache::Archives=$dir/debs" -y \
		--download-only --no-install-recommends install "$@"
	unpack_debs "$dir/debs" "$dir"
	ln -sf mawk "$dir/usr/bin/awk"
	cp "$dir/usr/share/base-passwd/passwd.master" "$dir/etc/passwd"
	cp "$dir/usr/share/base-passwd/group.master" "$dir/etc/group"
}
