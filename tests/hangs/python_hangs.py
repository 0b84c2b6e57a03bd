"""mpi4py jobs with a known diagnosis: mpirun -n 4 python3 python_hangs.py CASE"""
import asyncio
import multiprocessing
import os
import subprocess
import sys
import threading
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def exception() -> None:
    if world.rank == 2:
        raise ValueError("bad input on one rank")
    world.allreduce(1)


def late_exception() -> None:
    world.allreduce(1)
    exception()


def crossed_receives() -> None:
    if world.rank < 2:
        world.recv(source=1 - world.rank, tag=12)


def busy() -> None:
    total = 0
    while world.rank == 3:
        total += 1


def poller() -> None:
    if world.rank == 1:
        time.sleep(600)
    while world.rank == 0 and not world.iprobe(source=1):
        time.sleep(0.01)


def read_reply(_: int = 0) -> None:
    os.read(os.pipe()[0], 1)


def idle_helper() -> None:
    if world.rank == 1:
        threading.Thread(target=asyncio.new_event_loop().run_forever, daemon=True).start()
        threading.Event().wait()


def pool_task() -> None:
    if world.rank == 1:
        multiprocessing.get_context("fork").Pool(2).apply(read_reply)


def child_wants_input() -> None:
    if world.rank == 1:
        subprocess.Popen("cat; true", shell=True, stdin=subprocess.PIPE).wait(timeout=1e6)


def all_in_a_handler() -> None:
    try:
        raise ImportError("no accelerator")
    except ImportError:
        crossed_receives()
        world.Barrier()


def spawned_worker() -> None:
    from mpi4py.futures import MPIPoolExecutor
    if world.rank == 0:
        with MPIPoolExecutor(1) as pool:
            pool.submit(report_and_read).result()


def report_and_read() -> None:
    print("submitted", flush=True)
    read_reply()


def wrong_barrier() -> None:
    if world.rank == 2:
        world.Barrier()
    world.Allreduce(MPI.IN_PLACE, [bytearray(8), MPI.DOUBLE])


def one_falls_back() -> None:
    try:
        if world.rank == 0:
            raise ImportError("no accelerator")
    except ImportError:
        wrong_barrier()
    else:
        wrong_barrier()


def healthy() -> None:
    while True:
        world.allreduce(1)


if __name__ == "__main__":
    world.Barrier()
    if world.rank == 0:
        print("ready", flush=True)
    globals()[sys.argv[1]]()
    world.Barrier()
