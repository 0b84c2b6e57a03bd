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
