# A libFuzzer program for each tests/fuzz/fuzz_NAME.c. They are built by clang, with the sanitizers,
# in a folder of their own. FUZZ limits a run to some of the targets that scripts/fuzz lists.

FUZZ_BUILD := build-fuzz
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_FLAGS := -gline-tables-only -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION \
    -Werror=incompatible-pointer-types
FUZZ_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))

$(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/%.c.o $(BUILD)/obj/tests/fuzz/views.c.o $(ARCHIVE)
	$(call step,LINK,$@)
	$(Q)$(LINK) -fsanitize=fuzzer $(ALL_LIBS)

# $(call fuzz_build,OPTIMISATION)
fuzz_build = $(MAKE) BUILD=$(FUZZ_BUILD) CC=$(call quote,$(FUZZ_CC)) SANITIZE=1 \
    CFLAGS='$(1) $(FUZZ_FLAGS)' fuzz-programs

.PHONY: fuzz fuzz-short fuzz-programs
fuzz-programs: $(FUZZ_PROGRAMS)

fuzz:
	+$(Q)$(call fuzz_build,-O1)
	$(Q)scripts/fuzz $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZ)

# Compiling takes longer than these runs, so they do without optimisation.
fuzz-short:
	+$(Q)$(call fuzz_build,-O0)
	$(Q)scripts/fuzz $(FUZZ_BUILD) short $(FUZZ)
