# SPDX-License-Identifier: GPL-2.0
# Makes probes.h from the probes.c of the directory that includes this.

ccflags-y += -I$(obj)
clean-files += probes.h

quiet_cmd_probes = PROBE   $@
      cmd_probes = for probe in $$(sed -n 's/^.ifdef PROBE_//p' $<); do			\
			if $(CC) $(filter-out -Wp$(comma)-M%,$(c_flags)) -DPROBE_$$probe	\
				-Wno-error -Werror=implicit-function-declaration		\
				-Werror=incompatible-pointer-types -Werror=int-conversion	\
				-fsyntax-only $< 2>/dev/null; then				\
				echo "$(pound)define HAVE_$$probe";				\
			fi;									\
		done >$@

targets += probes.h
$(obj)/probes.h: $(src)/probes.c $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,probes)
