# Builds ranktree. `make help` lists the targets and settings; docs/guide/install.md explains them.

VERSION := 0.2.0

PREFIX ?= /usr/local
# Not taken from the environment, where conda's compilers put their own BUILD.
BUILD := $(if $(filter 1,$(SANITIZE)),build-asan,build)
CFLAGS ?= $(if $(filter 1,$(SANITIZE)),-O1,-O2) -g
# On a Cray, cc is a wrapper that would link MPI and aim at the compute nodes' processor.
ifeq ($(origin CC),default)
CC := $(if $(CRAYPE_VERSION),gcc,cc)
endif
PKG_CONFIG ?= pkg-config
# Another python3 often stands before the one that the system's pytest package belongs to.
PYTHON ?= $(shell python3 -c 'import xdist' 2>/dev/null && echo python3 || echo /usr/bin/python3)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include mk/core/config.mk
include mk/core/rules.mk
include $(sort $(wildcard mk/*.mk))
include mk/core/build.mk
include mk/core/install.mk
include mk/core/check.mk
include mk/core/lint.mk

.PHONY: help
help:
	@cat mk/core/help.txt
