# Finds the libraries and sets the compiler's flags.

quote = '$(subst ','\'',$(1))'

# These goals must work where the libraries are missing: some of them install the libraries.
UNCONFIGURED_GOALS := help clean dist format uninstall demo test test-extended bench aarch64
CONFIGURED := $(filter-out $(UNCONFIGURED_GOALS),$(or $(MAKECMDGOALS),all))

# Variables given on make's command line do not reach $(shell) by themselves before make 4.4.
CONFIGURE := PKG_CONFIG=$(call quote,$(PKG_CONFIG)) PKG_CONFIG_PATH=$(call quote,$(PKG_CONFIG_PATH)) \
    CC=$(call quote,$(CC)) CPPFLAGS=$(call quote,$(CPPFLAGS)) \
    WITH_PMIX=$(WITH_PMIX) WITH_CAPSTONE=$(WITH_CAPSTONE) WITH_LIBUNWIND=$(WITH_LIBUNWIND) \
    scripts/configure $(BUILD) $(VERSION)

ifneq ($(CONFIGURED),)
ifneq ($(shell $(CONFIGURE) && echo ok),ok)
$(error cannot build until that is put right)
endif
include $(BUILD)/config.mk
endif

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat-security \
    $(if $(filter 1,$(WERROR)),-Werror)
SANITIZER := $(if $(filter 1,$(SANITIZE)),-fsanitize=address -fsanitize=undefined \
    -fno-sanitize-recover=undefined -fno-omit-frame-pointer)

# config.h is forced on every file, so that no `#if HAVE_X` is false for want of an include.
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Isrc -I$(BUILD)/include -include config.h $(LIBRARY_CFLAGS)
COMPILE_FLAGS = $(SOURCE_FLAGS) $(WARNINGS) -pthread -ffunction-sections -fdata-sections \
    -fdebug-prefix-map=$(call quote,$(CURDIR))=. $(CPPFLAGS) $(CFLAGS)

# Each shared library adds to start-up time, which is a large part of the first sample.
LINK_FLAGS = -pthread $(CFLAGS) -Wl,--as-needed -Wl,--gc-sections $(RPATH_FLAGS) $(LDFLAGS)
AGENT_LIBS = $(SAMPLER_LIBS) -ldl -lm
ALL_LIBS = $(FRONT_LIBS) $(AGENT_LIBS)
