"""Correct programs, put together from the usual patterns of communication."""

from random import Random

from .program import (ANY, BLOCKING_COLLECTIVES, COLLECTIVES, FROM_ROOT, LARGE, LARGE_COLLECTIVE,
                      MOST_RANKS, PROBES, SMALL, TO_ROOT, WAITS_FOR_ANY, WORLD, Call, Group,
                      Program, Statement)


def communicators(random: Random, size: int) -> dict[str, list[Group]]:
    """A split shuffles the ranks, so that a peer's number there is not its world rank."""
    everyone = tuple(range(size))
    comms = {WORLD: [everyone]}
    if random.random() < 0.6:
        comms["copy"] = [everyone]
    if random.random() < 0.7:
        order, cut = tuple(random.sample(everyone, size)), random.randint(2, size)
        comms["part"] = [group for group in (order[:cut], order[cut:]) if group]
    return comms


class Builder:
    """Each pattern completes without buffering, and has tags and requests of its own."""

    def __init__(self, random: Random) -> None:
        size = random.randint(3, MOST_RANKS)
        self.random = random
        self.program = Program(size, communicators(random, size), [])
        # One count for all, so that collectives which meet by mistake truncate nothing.
        self.collective_count = random.choice((1, 1, LARGE_COLLECTIVE))
        self.requests = 0
        self.comm, self.tag, self.count = WORLD, 0, SMALL

    @property
    def groups(self) -> list[Group]:
        return [group for group in self.program.comms[self.comm] if len(group) > 1]

    @property
    def members(self) -> list[int]:
        return [rank for group in self.groups for rank in group]

    def neighbours(self, step: int) -> dict[int, int]:
        return {rank: group[(index + step) % len(group)]
                for group in self.groups for index, rank in enumerate(group)}

    def new_requests(self, count: int) -> tuple[int, ...]:
        self.requests += count
        return tuple(range(self.requests - count, self.requests))

    def add(self, statement: Statement) -> None:
        if statement:
            self.program.statements.append(statement)

    def message(self, name: str, peers: dict[int, int], *requests: int, tag: int = 0) -> None:
        self.add({rank: Call(name, self.comm, peer, tag or self.tag, self.count, requests=requests)
                  for rank, peer in peers.items()})

    def on_requests(self, name: str, ranks: list[int], *requests: int) -> None:
        self.add({rank: Call(name, requests=requests) for rank in ranks})

    def complete(self, ranks: list[int], *requests: int) -> None:
        names = ["MPI_Wait", "MPI_Wait", "MPI_Test"]
        if len(requests) > 1:
            names += ["MPI_Waitall"] * 4 + ["MPI_Testall", *WAITS_FOR_ANY]
        name = self.random.choice(names)
        if name in ("MPI_Wait", "MPI_Test"):
            for request in requests:
                self.on_requests(name, ranks, request)
        else:
            self.on_requests(name, ranks, *requests)

    def transfer(self, name: str, peers: dict[int, int], tag: int = 0) -> None:
        requests = self.new_requests(1) if name.startswith("MPI_I") else ()
        self.message(name, peers, *requests, tag=tag)
        if requests:
            self.complete(list(peers), *requests)

    def send(self, peers: dict[int, int]) -> None:
        self.transfer(self.random.choice(("MPI_Send", "MPI_Ssend", "MPI_Isend", "MPI_Issend")),
                      peers)

    def receive(self, peers: dict[int, int]) -> None:
        tag = ANY if ANY not in peers.values() and self.random.random() < 0.15 else 0
        if self.random.random() < 0.25:
            self.message(self.random.choice(PROBES), peers, tag=tag)
        self.transfer(self.random.choice(("MPI_Recv", "MPI_Recv", "MPI_Irecv")), peers, tag)

    def ping_pong(self) -> None:
        there = {first: second for group in self.groups
                 for order in [self.random.sample(group, len(group))]
                 for first, second in zip(order[::2], order[1::2])}
        back = {second: first for first, second in there.items()}
        self.send(there)
        self.receive(back)
        self.tag += 1
        self.send(back)
        self.receive(there)

    def pipeline(self) -> None:
        self.receive({b: a for group in self.groups for a, b in zip(group, group[1:])})
        self.send({a: b for group in self.groups for a, b in zip(group, group[1:])})

    def shift(self) -> None:
        left, right = self.neighbours(-1), self.neighbours(1)
        self.add({rank: Call("MPI_Sendrecv", self.comm, right[rank], self.tag, self.count,
                             source=left[rank]) for rank in self.members})

    def ring(self) -> None:
        request, = self.new_requests(1)
        self.message("MPI_Irecv", self.neighbours(-1), request)
        self.send(self.neighbours(1))
        self.complete(self.members, request)

    def post_halo(self, receive: str, send: str) -> tuple[int, ...]:
        requests = self.new_requests(4)
        self.message(receive, self.neighbours(-1), requests[0])
        self.message(receive, self.neighbours(1), requests[1], tag=self.tag + 1)
        self.message(send, self.neighbours(1), requests[2])
        self.message(send, self.neighbours(-1), requests[3], tag=self.tag + 1)
        return requests

    def halo(self) -> None:
        send = self.random.choice(("MPI_Isend", "MPI_Issend"))
        self.complete(self.members, *self.post_halo("MPI_Irecv", send))

    def persistent_halo(self) -> None:
        send = self.random.choice(("MPI_Send_init", "MPI_Ssend_init"))
        requests = self.post_halo("MPI_Recv_init", send)
        for _ in range(self.random.randint(1, 2)):
            if self.random.random() < 0.5:
                self.on_requests("MPI_Startall", self.members, *requests)
            else:
                for request in requests:
                    self.on_requests("MPI_Start", self.members, request)
            self.complete(self.members, *requests)
        for request in requests:
            self.on_requests("MPI_Request_free", self.members, request)

    def fan_in(self) -> None:
        group = self.random.choice(self.groups)
        master, *workers = self.random.sample(group, len(group))
        wildcard = self.random.random() < 0.6
        self.send({worker: master for worker in workers})
        for worker in workers:
            self.receive({master: ANY if wildcard else worker})

    def collective_on(self, name: str, *requests: int) -> None:
        rooted = name in FROM_ROOT + TO_ROOT
        self.add({rank: Call(name, self.comm, count=self.collective_count, root=root,
                             requests=requests)
                  for group in self.groups
                  for root in [self.random.choice(group) if rooted else None] for rank in group})

    def collective(self) -> None:
        self.collective_on(self.random.choice(BLOCKING_COLLECTIVES))

    def overlapped_collective(self) -> None:
        request, = self.new_requests(1)
        names = [name for name in COLLECTIVES if name not in BLOCKING_COLLECTIVES]
        self.collective_on(self.random.choice(names), request)
        if self.random.random() < 0.4:
            self.shift()
        self.complete(self.members, request)


PATTERNS = (Builder.ping_pong, Builder.pipeline, Builder.shift, Builder.ring, Builder.halo,
            Builder.halo, Builder.persistent_halo, Builder.fan_in, Builder.collective,
            Builder.collective, Builder.collective, Builder.overlapped_collective)


def correct_program(random: Random, loops: bool) -> Program:
    builder = Builder(random)
    program = builder.program
    for number in range(1, random.randint(3, 6) + 1):
        builder.comm = random.choice([WORLD, *program.comms])
        builder.tag, builder.count = 10 * number, random.choice((SMALL, SMALL, LARGE))
        random.choice(PATTERNS)(builder)
    # In a loop, this keeps a wildcard from taking a message of the next round.
    if loops or random.random() < 0.75:
        builder.comm = WORLD
        builder.collective_on(random.choice(("MPI_Barrier", "MPI_Allreduce")))
    if not loops:
        builder.add({rank: Call("MPI_Finalize") for rank in range(program.size)})
    program.loops = loops
    return program
