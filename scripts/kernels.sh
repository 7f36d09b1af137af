# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The kernels that the bench knows, and how each gets into the cache.
#
# A finished kernel's directory holds build/ (its KDIR), release, and, if it
# boots, vmlinuz and modules/.

: "${top:?source lib.sh first}" "${cache:?source lib.sh first}"
# shellcheck source=scripts/debian.sh
. "$top/scripts/debian.sh"

KERNEL_NAMES='6.1 6.12 6.12-rt newest arm64 debug armhf minimal'
BOOT_MODULES='virtio_pci 9pnet_virtio 9p overlay'
GPU_MODULES='gpu_sched virtio_gpu'
GUEST_PACKAGES=(base-passwd bash dash coreutils findutils grep sed mawk kmod util-linux
	mount libc-bin libcap2-bin python3)
BUILD_PACKAGES=(make gcc libc6-dev binutils diffutils xz-utils)
GL_PACKAGES=(glmark2-es2-drm libgl1-mesa-dri libegl1 libgles2)

# select_kernel NAME
# Sets kernel, kernel_dir, suite, arch, flavour and cross.
select_kernel() {
	local series=

	[ "$(uname -m)" = x86_64 ] || die "the bench needs an x86-64 host"
	refuse_spaces "$top" "$cache"
	kernel=$1 suite=$(host_suite) arch=amd64 flavour='' cross=''
	: "${suite:=bookworm}"
	[ "$suite" != bookworm ] || series=6.12-

	case $kernel in
	6.1) suite=bookworm flavour=amd64 ;;
	6.12) flavour=${series}amd64 ;;
	6.12-rt) flavour=${series}rt-amd64 ;;
	newest) suite=trixie-backports flavour=amd64 ;;
	arm64) arch=arm64 flavour=${series}arm64 cross=aarch64-linux-gnu- ;;
	armhf) arch=armhf flavour=${series}armmp cross=arm-linux-gnueabihf- ;;
	debug | minimal) ;;
	*) die "unknown kernel '$kernel'; choose from: $KERNEL_NAMES" ;;
	esac

	kernel_dir=$cache/kernels/$kernel
	# A change of configuration gives a new directory, and so a new build.
	[ -n "$flavour" ] || kernel_dir+=-$(sha256sum <"$top/tests/guest/$kernel.config" | cut -c 1-8)
}

is_foreign_suite() {
	[ -n "$flavour" ] && [ "$suite" != "$(host_suite)" ]
}

# in_root ROOT COMMAND...
in_root() {
	local root=$1

	shift
	need bwrap:bubblewrap
	bwrap --ro-bind "$root/usr" /usr --ro-bind "$root/etc" /etc \
		--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
		--proc /proc --dev /dev --tmpfs /tmp --bind "$cache" "$cache" \
		--bind "$top" "$top" --setenv PATH /usr/bin --setenv TMPDIR /tmp "$@"
}

fill_root() {
	local packages=("${GUEST_PACKAGES[@]}" "linux-perf/$suite") python=(in_root "$1" python3)

	say "fetching a Debian $suite root for $arch"
	[ "$suite" = trixie-backports ] || packages[-1]=linux-perf
	[ -n "$cross" ] || packages+=("${BUILD_PACKAGES[@]}" "${GL_PACKAGES[@]}")
	debian_root "$suite" "$arch" "$1" "${packages[@]}"
	# Compiling Python's library at each start takes an emulated CPU far too long.
	[ -z "$cross" ] || python=(/usr/bin/python3)
	"${python[@]}" -m compileall -q "$1"/usr/lib/python3.*
}

# Prints the directory that a guest gets as its root: the host's, where the
# host's programs suit the kernel.
guest_root() {
	local dir=$cache/roots/$suite-$arch

	if is_foreign_suite || [ -n "$cross" ]; then
		once "$dir" fill_root "$dir"
		echo "$dir"
	else
		echo /
	fi
}

# Runs a command where the selected kernel's compiler and build tools work.
with_toolchain() {
	local root

	if [ -n "$cross" ] || ! is_foreign_suite; then
		need make:make gcc:gcc /usr/include/stdio.h:libc6-dev /usr/include/gelf.h:libelf-dev
		[ -z "$cross" ] || need "${cross}gcc:gcc-${cross%-}" \
			"/usr/${cross%-}/include/stdio.h:libc6-dev-$arch-cross"
		"$@"
		return
	fi
	root=$(guest_root)
	in_root "$root" "$@"
}

# copy_module TREE NAME
# Copies a module and those that it needs, unless it is built in.
copy_module() {
	local name=${2//-/_} file dependency

	[ ! -e "$kernel_dir/modules/$name.ko" ] || return 0
	file=$(find "$1" -name "${name//_/[-_]}.ko*" -print -quit)
	[ -n "$file" ] || return 0
	xz -dcf "$file" >"$kernel_dir/modules/$name.ko"
	for dependency in $(modinfo -F depends "$kernel_dir/modules/$name.ko" | tr , ' '); do
		copy_module "$1" "$dependency"
	done
}

copy_modules() {
	local name

	mkdir "$kernel_dir/modules"
	for name in $BOOT_MODULES $GPU_MODULES; do
		copy_module "$1" "$name"
	done
	touch "$kernel_dir"/modules/modules.{order,builtin,builtin.modinfo}
	find "$1" -maxdepth 1 -name modules.builtin -exec cp {} "$kernel_dir/modules/" \;
}

fetch_stock_image() {
	local release=$1 dir=$kernel_dir/image parts

	mapfile -t parts < <(debian_depends "$suite" "$arch" "linux-image-$release" \
		'^linux-(base|binary|modules)-')
	debian_unpack "$suite" "$arch" "$dir" "linux-image-$release" "${parts[@]}"
	cp "$(find "$dir" -type f -name 'vmlinuz*' -print -quit)" "$kernel_dir/vmlinuz"
	copy_modules "$dir/usr/lib/modules/$release"
	rm -r "$dir"
}

fetch_stock() {
	local dir=$kernel_dir/headers headers release common kbuild

	debian_update "$suite" "$arch"
	headers=$(debian_depends "$suite" "$arch" "linux-headers-$flavour" '^linux-headers-')
	release=${headers#linux-headers-}
	say "fetching Debian's Linux $release"
	common=$(debian_depends "$suite" "$arch" "$headers" '^linux-headers-.*-common')
	kbuild=$(debian_depends "$suite" "$arch" "$headers" '^linux-kbuild-')
	debian_unpack "$suite" "$arch" "$dir" "$headers" "$common"
	debian_unpack "$suite" amd64 "$dir" "$kbuild"
	# The packages expect to be installed, and name each other by absolute paths.
	sed -i "s|/usr/src/|$dir&|" "$dir/usr/src/$headers/Makefile"
	ln -s "headers/usr/src/$headers" "$kernel_dir/build"
	echo "$release" >"$kernel_dir/release"
	[ "$arch" = armhf ] || fetch_stock_image "$release"
}

fetch_source() {
	local base

	say "fetching the source of Linux 6.12"
	base=$(host_suite)
	debian_unpack "${base:-bookworm}" amd64 "$1" linux-source-6.12
	tar -xf "$1/usr/src/linux-source-6.12.tar.xz" -C "$1"
	rm "$1"/usr/src/*.xz
}

# Prints the path of an unpacked Linux 6.12.
linux_source() {
	refuse_spaces "$cache"
	need xz:xz-utils
	once "$cache/linux-source" fetch_source "$cache/linux-source"
	echo "$cache/linux-source/linux-source-6.12"
}

need_kernel_build_tools() {
	need make:make gcc:gcc flex:flex bison:bison bc:bc perl:perl \
		/usr/include/stdio.h:libc6-dev /usr/include/gelf.h:libelf-dev
}

# configure_kernel BUILD FRAGMENT
configure_kernel() {
	local build=$1 fragment=$2 source

	need_kernel_build_tools
	source=$(linux_source)
	make -s -C "$source" O="$build" tinyconfig >/dev/null
	(cd "$build" && "$source/scripts/kconfig/merge_config.sh" -m .config "$fragment") >/dev/null
	make -s -C "$build" olddefconfig
	! grep ^CONFIG "$fragment" | grep -vxFf "$build/.config" ||
		die "the options above did not take effect"
}

build_from_source() {
	local build=$kernel_dir/build

	configure_kernel "$build" "$top/tests/guest/$kernel.config"
	say "building the $kernel kernel, which takes some minutes"
	make -C "$build" -j "$(nproc)" bzImage modules |
		awk '/^  CC/ && ++n % 100 == 0 { print "    " n " files compiled"; fflush() }'
	cp "$build/include/config/kernel.release" "$kernel_dir/release"
	[ "$kernel" = debug ] || return 0
	cp "$build/arch/x86/boot/bzImage" "$kernel_dir/vmlinuz"
	copy_modules "$build"
}

fetch_kernel() {
	need xz:xz-utils modinfo:kmod
	if [ -n "$flavour" ]; then
		once "$kernel_dir" fetch_stock
	else
		once "$kernel_dir" build_from_source
	fi
}
