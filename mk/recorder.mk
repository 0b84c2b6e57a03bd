# The libraries that `ranktree run` preloads into a job. Only what they wrap is exported.
PRELOAD_CFLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-lto \
    -fno-plt -fasynchronous-unwind-tables
PRELOAD_LDFLAGS := -shared -pthread -static-libgcc -Wl,-z,defs -Wl,-z,nodelete

libranktree-recorder.so_STANDALONE = 1
libranktree-recorder.so_SOURCES = src/runtimes/mpi_abi.c src/runtimes/mpi_calls.c src/runtimes/libraries.c
libranktree-recorder.so_CFLAGS = $(PRELOAD_CFLAGS)
libranktree-recorder.so_LDFLAGS = $(PRELOAD_LDFLAGS)
libranktree-recorder.so_LIBS = -ldl
$(eval $(call helper,libranktree-recorder.so,src/programs/recorder))

libranktree-ptracer.so_STANDALONE = 1
libranktree-ptracer.so_SOURCES = src/programs/recorder/asan_options.c
libranktree-ptracer.so_CFLAGS = $(PRELOAD_CFLAGS)
libranktree-ptracer.so_LDFLAGS = $(PRELOAD_LDFLAGS)
$(eval $(call helper,libranktree-ptracer.so,src/programs/ptracer))
