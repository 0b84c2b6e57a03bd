"""Rank 2 stops in step 41 while the others go on to 42."""
import os

from mpi4py import MPI

rank = MPI.COMM_WORLD.rank


class Trainer:
    def fit(self) -> None:
        for step in range(100):
            self.saving = (rank, step) == (2, 41)
            if self.saving:
                print("ready", flush=True)
                os.read(os.pipe()[0], 1)
            if step == 42:
                MPI.COMM_WORLD.Barrier()


Trainer().fit()
