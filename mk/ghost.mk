# The ghost runs a rank's MPI library on a copy of the rank's memory, at the rank's own addresses.
# So it has no libc, and is linked below the lowest address that any ordinary program uses.
ranktree-ghost_STANDALONE = 1
ranktree-ghost_CFLAGS = -ffreestanding -fno-pie -fno-stack-protector -fno-lto -fcf-protection=none \
    -fno-strict-aliasing -U_FORTIFY_SOURCE
ranktree-ghost_LDFLAGS = -static -nostdlib -no-pie -Wl,-Ttext-segment=0x20000 \
    -Wno-unused-command-line-argument
$(eval $(call helper,ranktree-ghost,src/programs/mpi_reader))
