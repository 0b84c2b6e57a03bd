# The agent runs on compute nodes, which may lack ncurses, PMIx and PCRE2: a use of any
# of them fails here, at link time.
ranktree-agent_LIBS = $(AGENT_LIBS)
$(eval $(call helper,ranktree-agent,src/programs/agent))
