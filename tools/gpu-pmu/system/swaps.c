// SPDX-License-Identifier: GPL-2.0
/*
 * Where a library has the functions that end a frame. The library is only read: loading it
 * would run a container's code with our rights, and could wake a GPU.
 *
 * libglvnd exports eglSwapBuffers() and glXSwapBuffers(), and its GetProcAddress functions
 * return those same two. It leaves extensions to the vendor's library, which exports none.
 * Mesa's has them in a table of names and addresses.
 */

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "system/layer.h"
#include "system/swaps.h"

/* Mesa has a name in two tables. A file made to have it in millions must not hold us up. */
#define MAX_TABLES	8

static const struct {
	const char *name;
	bool is_extension;
} swaps[NR_SWAPS] = {
	[SWAP_EGL] = { "eglSwapBuffers", false },
	[SWAP_EGL_DAMAGE_KHR] = { "eglSwapBuffersWithDamageKHR", true },
	[SWAP_EGL_DAMAGE_EXT] = { "eglSwapBuffersWithDamageEXT", true },
	[SWAP_GLX] = { "glXSwapBuffers", false },
	[SWAP_GLX_OML] = { "glXSwapBuffersMscOML", true },
	[SWAP_VULKAN_LOADER] = { "vkQueuePresentKHR", false },
	[SWAP_VULKAN_LAYER] = { LAYER_PRESENT, false },
};

/* @data is NULL if the file has no such section. */
struct section {
	GElf_Shdr header;
	Elf_Data *data;
};

static struct section find_section(Elf *elf, const char *name)
{
	struct section section;
	Elf_Scn *each = NULL;
	size_t names;

	while (!elf_getshdrstrndx(elf, &names) && (each = elf_nextscn(elf, each))) {
		if (!gelf_getshdr(each, &section.header) ||
		    strcmp(elf_strptr(elf, names, section.header.sh_name) ?: "", name))
			continue;
		section.data = elf_getdata(each, NULL);
		if (section.data && section.data->d_buf)
			return section;
	}
	return (struct section){};
}

/* Returns 0 unless @address is in a section of code. */
static uint64_t offset_of_code(Elf *elf, uint64_t address)
{
	Elf_Scn *each = NULL;
	GElf_Shdr header;

	while ((each = elf_nextscn(elf, each))) {
		if (gelf_getshdr(each, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    address - header.sh_addr < header.sh_size)
			return address - header.sh_addr + header.sh_offset;
	}
	return 0;
}

/* Returns whether the library may have further functions that it does not export. */
static bool find_exported(Elf *elf, uint64_t offsets[NR_SWAPS])
{
	struct section symbols = find_section(elf, ".dynsym");
	uint64_t addresses[NR_SWAPS] = {};
	bool is_vendors = false;
	GElf_Sym symbol;

	for (int i = 0; symbols.data && gelf_getsym(symbols.data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, symbols.header.sh_link, symbol.st_name) ?: "";

		/* This is libglvnd's libGL, which only passes calls on to its libGLX. */
		if (symbol.st_shndx == SHN_UNDEF && !strcmp(name, "__glXGLLoadGLXFunction"))
			return false;
		if (symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
			continue;
		is_vendors |= !strcmp(name, "__egl_Main") || !strcmp(name, "__glx_Main");
		for (enum swap swap = 0; swap < NR_SWAPS; swap++) {
			if (!strcmp(name, swaps[swap].name))
				addresses[swap] = symbol.st_value;
		}
	}
	for (enum swap swap = 0; swap < NR_SWAPS; swap++)
		offsets[swap] = addresses[swap] ? offset_of_code(elf, addresses[swap]) : 0;
	return is_vendors || offsets[SWAP_EGL] || offsets[SWAP_GLX];
}

/* Returns the library's constant pointers, as they would be if it were loaded at 0. */
static uint64_t *read_pointers(Elf *elf, size_t *count)
{
	struct section table = find_section(elf, ".data.rel.ro");
	struct section relocations = find_section(elf, ".rela.dyn");
	size_t size = gelf_getclass(elf) == ELFCLASS64 ? sizeof(uint64_t) : sizeof(uint32_t);
	GElf_Rela relocation;
	uint64_t *pointers;

	*count = table.data ? table.data->d_size / size : 0;
	pointers = must(calloc(*count + 1, sizeof(*pointers)));
	for (size_t i = 0; i < *count; i++) {
		if (size == sizeof(uint64_t))
			pointers[i] = ((uint64_t *)table.data->d_buf)[i];
		else
			pointers[i] = ((uint32_t *)table.data->d_buf)[i];
	}
	/* Other kinds of relocation keep the address in the pointer itself. */
	for (int i = 0; relocations.data && gelf_getrela(relocations.data, i, &relocation); i++) {
		uint64_t index = (relocation.r_offset - table.header.sh_addr) / size;

		if (index < *count && !GELF_R_SYM(relocation.r_info))
			pointers[index] = relocation.r_addend;
	}
	return pointers;
}

static bool points_to(const struct section *strings, uint64_t address, const char *text)
{
	uint64_t at = address - strings->header.sh_addr;

	return at < strings->data->d_size && strlen(text) < strings->data->d_size - at &&
	       !memcmp((char *)strings->data->d_buf + at, text, strlen(text) + 1);
}

static bool mentions(const struct section *strings, const char *text)
{
	return strings->data &&
	       memmem(strings->data->d_buf, strings->data->d_size, text, strlen(text));
}

/*
 * Only Mesa's table is known to have each function's address right after its name. Returns false
 * if the library has the name of an extension that cannot be found.
 */
static bool find_extensions(Elf *elf, uint64_t offsets[NR_SWAPS])
{
	struct section strings = find_section(elf, ".rodata");
	uint64_t *pointers = NULL;
	bool complete = true;
	size_t count = 0;

	if (mentions(&strings, "Mesa Project"))
		pointers = read_pointers(elf, &count);
	for (enum swap swap = 0; swap < NR_SWAPS; swap++) {
		if (!swaps[swap].is_extension)
			continue;
		for (size_t i = 1, left = MAX_TABLES; !offsets[swap] && i < count && left; i++) {
			if (!points_to(&strings, pointers[i - 1], swaps[swap].name))
				continue;
			offsets[swap] = offset_of_code(elf, pointers[i]);
			left--;
		}
		complete &= offsets[swap] || !mentions(&strings, swaps[swap].name);
	}
	free(pointers);
	return complete;
}

/*
 * Gives each function's place in the file, or 0. Of two names for one function, one is kept.
 * Returns false if the library seems to have further ones.
 */
bool find_swaps(int fd, uint64_t offsets[NR_SWAPS])
{
	bool complete = true;
	Elf *elf;

	memset(offsets, 0, NR_SWAPS * sizeof(*offsets));
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && find_exported(elf, offsets))
		complete = find_extensions(elf, offsets);
	elf_end(elf);

	for (enum swap swap = 0; swap < NR_SWAPS; swap++) {
		for (enum swap earlier = 0; earlier < swap; earlier++) {
			if (offsets[earlier] == offsets[swap])
				offsets[swap] = 0;
		}
	}
	return complete;
}
