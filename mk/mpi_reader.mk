# The MPI reader runs a rank's MPI library on a copy of the rank's memory, at the rank's own
# addresses. So it has no libc, and is linked below the lowest address that ordinary programs use.
ranktree-mpi-reader_STANDALONE = 1
ranktree-mpi-reader_SOURCES = src/runtimes/mpi_abi.c $(wildcard $(ARCH_FOLDER)/standalone/*.c)
ranktree-mpi-reader_CFLAGS = -ffreestanding -fno-pie -fno-stack-protector -fno-lto \
    -fcf-protection=none -fno-strict-aliasing -U_FORTIFY_SOURCE
ranktree-mpi-reader_LDFLAGS = -static -nostdlib -no-pie -Wl,-Ttext-segment=0x20000 \
    -Wl,-e,reader_start -Wno-unused-command-line-argument
$(eval $(call helper,ranktree-mpi-reader,src/programs/mpi_reader))

CLAIMED += $(ARCH_FOLDER)/standalone
