"""More PyTorch jobs with a known diagnosis, on 4 workers: torchrun ... torch_hangs.py CASE"""
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist


def read_reply() -> None:
    os.read(os.pipe()[0], 1)


def start() -> int:
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    return dist.get_rank()


def ready() -> None:
    dist.barrier()
    if dist.get_rank() == 0:
        print("ready", flush=True)


def barriers() -> None:
    start()
    ready()
    while True:
        dist.barrier()


def large_sums() -> None:
    start()
    data = torch.zeros(100_000_000)
    ready()
    while True:
        dist.all_reduce(data)


def serial_phase() -> None:
    rank = start()
    ready()
    total = 0
    while rank == 0:
        total += 1
    dist.broadcast(torch.zeros(4), src=0)


def crossed_receives() -> None:
    rank = start()
    ready()
    if rank < 2:
        dist.recv(torch.zeros(4), src=1 - rank, tag=12)
    dist.barrier()


def other_collective() -> None:
    rank = start()
    ready()
    if rank == 3:
        dist.all_gather_object([None] * 4, "metrics")
    dist.all_reduce(torch.zeros(4))


def halves() -> None:
    rank = start()
    groups = [dist.new_group(members) for members in ([0, 1], [2, 3])]
    ready()
    if rank == 3:
        read_reply()
    dist.all_reduce(torch.zeros(4), group=groups[rank // 2])
    dist.barrier()


def unknown_group() -> None:
    rank = start()
    groups = [dist.new_group(members) for members in ([0, 1], [2, 3])]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4),
                                                      process_group=groups[rank // 2])
    ready()
    if rank == 3:
        read_reply()
    model(torch.zeros(4)).sum().backward()
    dist.barrier()


def late_request() -> None:
    rank = start()
    ready()
    if rank == 1:
        read_reply()
    dist.all_reduce(torch.zeros(4), async_op=True).wait()


def begun_and_blocking() -> None:
    rank = start()
    ready()
    if rank == 3:
        read_reply()
    begun = dist.all_reduce(torch.zeros(4), async_op=rank == 1)
    if rank == 0:
        dist.send(torch.zeros(4), dst=1)
    if rank == 1:
        dist.recv(torch.zeros(4), src=0)
        begun.wait()


def lone_group() -> None:
    rank = start()
    ready()
    if rank == 0:
        dist.new_group([0, 1, 2, 3])
    dist.barrier()


def late_start() -> None:
    folder = Path(__file__).parent
    (folder / f"arrived.{os.environ['RANK']}").touch()
    if os.environ["RANK"] == "2":
        while len(list(folder.glob("arrived.*"))) < 4:
            time.sleep(0.01)
        print("ready", flush=True)
        read_reply()
    start()


def raises() -> None:
    rank = start()
    ready()
    try:
        dist.all_reduce(torch.zeros(4) + 1 / (rank - 2))
    finally:
        dist.barrier()


class Samples(torch.utils.data.Dataset):
    def __init__(self, stuck: bool) -> None:
        self.stuck = stuck

    def __len__(self) -> int:
        return 1000

    def __getitem__(self, index: int) -> torch.Tensor:
        if self.stuck and index == 1:
            read_reply()
        return torch.zeros(4)


def loader_worker() -> None:
    rank = start()
    batches = iter(torch.utils.data.DataLoader(Samples(rank == 2), num_workers=2))
    next(batches)
    ready()
    for batch in batches:
        dist.all_reduce(batch)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
