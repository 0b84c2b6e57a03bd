# The only program linked to libpmix, so that nothing else pays for loading it.
ifeq ($(HAVE_PMIX),1)
ranktree-pmix_CFLAGS = $(PMIX_CFLAGS)
ranktree-pmix_LIBS = $(PMIX_LIBS) $(AGENT_LIBS)
$(eval $(call helper,ranktree-pmix,src/programs/pmix))
else
CLAIMED += src/programs/pmix
LEFT_OUT += $(LIBEXEC)/ranktree-pmix
endif
