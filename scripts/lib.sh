# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the scripts in this directory.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${GPU_PMU_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gpu_pmu}
export top cache
shopt -s inherit_errexit
PATH=$PATH:/usr/sbin:/sbin
# What is fetched and built here becomes a guest's system, which all its users must read.
umask 022

say() {
	echo "==> $*" >&2
}

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# refuse_spaces PATH...
# For what Kbuild or make will be given, since they split a path at a space.
refuse_spaces() {
	local path

	for path; do
		[[ $path != *[[:space:]]* ]] || die "this path must not contain spaces: $path"
	done
}

# Prints the host's Debian release, or nothing on any other system.
host_suite() {
	sed -nE 's/^VERSION_CODENAME=(bookworm|trixie)$/\1/p' /etc/os-release
}

as_root() {
	if [ "$EUID" = 0 ]; then
		"$@"
	else
		command -v sudo >/dev/null || die "run as root or install sudo, to run: $*"
		sudo "$@"
	fi
}

# need FILE:PACKAGE...
# Installs each PACKAGE whose FILE, a command or an absolute path, is missing.
need() {
	local pair file files=() packages=()

	for pair; do
		file=${pair%%:*}
		if [[ $file = /* && -e $file ]] || command -v "$file" >/dev/null; then
			continue
		fi
		files+=("$file")
		packages+=("${pair#*:}")
	done
	[ "${#files[@]}" != 0 ] || return 0
	[ -n "$(host_suite)" ] ||
		die "this is not Debian 12 or 13, so please install: ${files[*]} (in Debian: ${packages[*]})"

	say "installing ${packages[*]}"
	mkdir -p "$cache"
	(
		# Two guests may be starting at once, and apt does not queue.
		flock 9
		as_root apt-get -q update || say "some package lists are out of date; going on"
		as_root env DEBIAN_FRONTEND=noninteractive \
			apt-get -q -y --no-install-recommends install "${packages[@]}"
	) >&2 9>"$cache/install.lock"
}

# once DIRECTORY COMMAND...
# Has COMMAND fill DIRECTORY, unless a run of it has finished before.
once() {
	local dir=$1

	shift
	[ ! -e "$dir/.complete" ] || return 0
	mkdir -p "$(dirname "$dir")"
	(
		flock 9
		[ ! -e "$dir/.complete" ] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		"$@" >&2
		touch "$dir/.complete"
	) 9>"$dir.lock"
}
