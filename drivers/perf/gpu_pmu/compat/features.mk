# SPDX-License-Identifier: GPL-2.0
# Makes features.h from the feature tests in the file that feature-tests names.

ccflags-y += -I$(obj)
clean-files += features.h

quiet_cmd_features = TEST    $@
      cmd_features = for feature in $$(sed -n 's/^.ifdef TEST_//p' $<); do			\
			if $(CC) $(filter-out -Wp$(comma)-M%,$(c_flags)) -DTEST_$$feature	\
				-Wno-error -Werror=implicit-function-declaration		\
				-Werror=incompatible-pointer-types -Werror=int-conversion	\
				-fsyntax-only $< 2>/dev/null; then				\
				echo "$(pound)define HAVE_$$feature";				\
			fi;									\
		done >$@

targets += features.h
$(obj)/features.h: $(src)/$(feature-tests) $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,features)
