"""A toy heat model that hangs in h5py: rank 0 alone reads a mask that nobody ever writes."""

import os

import h5py
import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD


def write_checkpoint(step: int, field: np.ndarray) -> None:
    with h5py.File(f"state{step}.h5", "w", driver="mpio", comm=comm) as out:
        data = out.create_dataset("field", (comm.size, field.size), "f8")
        mask = out.create_dataset("mask", (field.size,), "f8")
        data[comm.rank] = field
        if comm.rank == 0:
            print("reading the mask", flush=True)
            mask[:] = np.loadtxt("mask.txt")


def main() -> None:
    if comm.rank == 0:
        os.mkfifo("mask.txt")
    field = np.zeros(1000)
    for step in range(10):
        field += comm.allreduce(1.0)
        write_checkpoint(step, field)


main()
