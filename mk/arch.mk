# Chooses the folder of src/arch for the processor that the compiler targets.

# The names are those of `uname -m`, which compilers for Linux use too.
CPU := $(firstword $(subst -, ,$(shell $(CC) $(CFLAGS) -dumpmachine 2>/dev/null)))
CPUS := $(patsubst src/arch/%/cpu.h,%,$(wildcard src/arch/*/cpu.h))
ARCH_FOLDER := src/arch/$(CPU)

ifneq ($(CONFIGURED),)
ifeq ($(filter $(CPU),$(CPUS)),)
$(error $(CC) compiles for "$(CPU)", and ranktree runs only on: $(CPUS). \
    src/arch/README.md says how to add a processor)
endif
endif

CLAIMED += $(filter-out $(ARCH_FOLDER),$(addprefix src/arch/,$(CPUS)))
SOURCE_FLAGS += -iquote $(ARCH_FOLDER)

# A cross build, against Debian's arm64 packages. AARCH64_GOALS may add unit-programs.
AARCH64_BUILD ?= build-aarch64
AARCH64_ROOT ?= $(AARCH64_BUILD)/root
AARCH64_GOALS ?= all
AARCH64_CC ?= aarch64-linux-gnu-gcc
aarch64_root = $(abspath $(AARCH64_ROOT))
# The compiler has headers of its own C library, which must not mix with the root's.
aarch64_flags = --sysroot=$(aarch64_root) -isystem $(aarch64_root)/usr/include/aarch64-linux-gnu

$(AARCH64_ROOT)/usr/include/libelf.h:
	$(Q)scripts/arm64-root $(AARCH64_ROOT)

.PHONY: aarch64
aarch64: $(AARCH64_ROOT)/usr/include/libelf.h
	+$(Q)PKG_CONFIG_SYSROOT_DIR=$(aarch64_root) \
	    PKG_CONFIG_LIBDIR=$(aarch64_root)/usr/lib/aarch64-linux-gnu/pkgconfig \
	    $(MAKE) BUILD=$(AARCH64_BUILD) CC='$(AARCH64_CC) $(aarch64_flags)' \
	    AR=aarch64-linux-gnu-ar $(AARCH64_GOALS)
