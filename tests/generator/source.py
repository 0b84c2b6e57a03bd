"""Writes programs as C. Each call has a line of its own, shared by the ranks that make it there."""

from pathlib import Path
from typing import Iterable, Sequence

from .cases import Case
from .program import (ANY, COLLECTIVES, PROBES, RECEIVES, SENDS, WAITS_FOR_ANY, Call, Program,
                      Statement)

PRELUDE = Path(__file__).with_name("prelude.h")
# -O2 would merge equal calls from different lines.
FLAGS = "-O1 -g"

ARGUMENTS = {
    "MPI_Sendrecv": "out, {data}, {peer}, {tag}, {into}, {data}, {source}, {tag}, {comm}, statuses",
    "MPI_Recv": "{into}, {data}, {peer}, {tag}, {comm}, statuses",
    "MPI_Probe": "{peer}, {tag}, {comm}, statuses",
    "MPI_Iprobe": "{peer}, {tag}, {comm}, &flag, statuses",
    "MPI_Start": "{request}",
    "MPI_Startall": "{requests}, {request}",
    "MPI_Request_free": "{request}",
    "MPI_Wait": "{request}, statuses",
    "MPI_Waitall": "{requests}, {request}, statuses",
    "MPI_Waitany": "{requests}, {request}, &which, statuses",
    "MPI_Test": "{request}, &flag, statuses",
    "MPI_Testall": "{requests}, {request}, &flag, statuses",
    "MPI_Testany": "{requests}, {request}, &which, &flag, statuses",
}
# By the collective's blocking form.
COLLECTIVE_ARGUMENTS = {
    "barrier": "{comm}",
    "bcast": "{into}, {data}, {root}, {comm}",
    "reduce": "out, {into}, {data}, MPI_SUM, {root}, {comm}",
    "allreduce": "out, {into}, {data}, MPI_SUM, {comm}",
    "scatter": "out, {data}, {into}, {data}, {root}, {comm}",
    "gather": "out, {data}, {into}, {data}, {root}, {comm}",
    "allgather": "out, {data}, {into}, {data}, {comm}",
    "alltoall": "out, {data}, {into}, {data}, {comm}",
}


def arguments_of(call: Call) -> str:
    request = ", {request}" if call.requests else ""
    if call.name in ARGUMENTS:
        return ARGUMENTS[call.name]
    if call.name in COLLECTIVES:
        return COLLECTIVE_ARGUMENTS[call.name[4:].removeprefix("I").lower()] + request
    if call.name in SENDS + RECEIVES:
        buffer = "out" if call.name in SENDS else "{into}"
        return buffer + ", {data}, {peer}, {tag}, {comm}" + request
    return ""


def by_rank(size: int, values: dict[int, str]) -> str:
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    return f"BY_RANK({', '.join(values.get(rank, '0') for rank in range(size))})"


def call_text(program: Program, calls: Statement) -> str:
    """For calls that differ at most in their peers, tags and roots."""
    call = next(iter(calls.values()))

    def local(field: str) -> str:
        return by_rank(program.size, {
            rank: "MPI_ANY_SOURCE" if peer in (ANY, None)
            else str(program.group(call.comm, rank).index(peer))
            for rank, each in calls.items() for peer in [getattr(each, field)]})

    first = call.requests[0] if call.requests else 0
    tags = {rank: "MPI_ANY_TAG" if each.tag == ANY else str(each.tag)
            for rank, each in calls.items()}
    arguments = arguments_of(call).format(
        comm=call.comm, data=f"{call.count}, MPI_DOUBLE", tag=by_rank(program.size, tags),
        peer=local("peer"), source=local("source"), root=local("root"),
        into=f"in[{first} % BUFFERS]" if call.requests else "in[BUFFERS]",
        request=f"requests + {first}", requests=len(call.requests))
    return f"{call.name}({arguments});"


def loops_around(call: Call) -> list[str]:
    loops = []
    if call.name in WAITS_FOR_ANY:
        loops.append(f"for (int i = 0; i < {len(call.requests)}; i++)")
    if call.name.startswith("MPI_Test") or call.name == PROBES[1]:
        loops.append("for (flag = 0; !flag;)")
    return loops


def statement_lines(program: Program, place: int, statement: Statement) -> Iterable[str]:
    sites: dict[tuple[str, str], Statement] = {}
    for rank, call in statement.items():
        sites.setdefault((call.name, call.comm), {})[rank] = call
    for calls in sites.values():
        call = next(iter(calls.values()))
        text = call_text(program, calls)
        lines = [f"if (AT({place}, 0b{sum(1 << rank for rank in calls):0{program.size}b}))",
                 *loops_around(call),
                 "MPI_Finalize(), exit(0);" if call.name == "MPI_Finalize" else text]
        yield from ("    " * depth + line for depth, line in enumerate(lines))


def communicator_lines(program: Program) -> Iterable[str]:
    if "copy" in program.comms:
        yield "MPI_Comm_dup(MPI_COMM_WORLD, &copy);"
    if groups := program.comms.get("part"):
        colours = {rank: str(colour) for colour, group in enumerate(groups) for rank in group}
        keys = {rank: str(key) for group in groups for key, rank in enumerate(group)}
        yield (f"MPI_Comm_split(MPI_COMM_WORLD, {by_rank(program.size, colours)}, "
               f"{by_rank(program.size, keys)}, &part);")


def indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


def function_lines(case: Case) -> list[str]:
    program = case.program
    body = [line for place, statement in enumerate(program.statements, 1)
            for line in statement_lines(program, place, statement)]
    if program.loops:
        body = ["while (!never) {", *indented(body), "}"]
    return [f"/* {program.size} ranks; {case.bug}. */",
            f"FRAME static void program_{case.seed}(void)", "{",
            *indented([*communicator_lines(program), *body]), "}", ""]


def source_of(cases: Sequence[Case]) -> str:
    """One file, whose first argument chooses among the cases."""
    choices = [line for case in cases
               for line in (f"if (seed == {case.seed})", f"    program_{case.seed}();")]
    return "\n".join([PRELUDE.read_text(),
                      *(line for case in cases for line in function_lines(case)),
                      "int main(int argc, char **argv)", "{",
                      *indented(["int seed = start(argc, argv);", *choices, "return 2;"]), "}", ""])
