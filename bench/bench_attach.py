"""Attaching across hosts: real agents on 32 test hosts, then simulated agents at scale."""

import shutil

from benchlib import Bench, Measure, Series, simulated
from harness import Cluster, get_mpi

HOSTS = 32
RANKS_PER_HOST = 2


def compare_with_ssh_loop(bench: Bench, cluster: Cluster, mpi_name: str, route: str) -> None:
    mpi = get_mpi(mpi_name)
    job = bench.jobs.start(mpi, mpi.compile("hangs.c"), "ring", ranks=HOSTS * RANKS_PER_HOST,
                           hosts=cluster.nodes, idle="still")
    job.make_still()
    ranks = job.ranks
    lines = "".join(
        f"{node} '{'; '.join(f'eu-stack -p {rank.pid}' for rank in ranks if rank.host is node)}'\n"
        for node in cluster.nodes)
    times = bench.compare({
        "ours": bench.command(bench.ranktree, "tree", "--threads", "--via", route,
                              on=cluster.login),
        "loop": bench.command("xargs", f"-P{HOSTS}", "-L1", "ssh", input=lines, on=cluster.login),
    }, rounds=5)
    # Beside ranktree, where it finds the same helpers.
    resampler = shutil.copy(bench.program("resample_job"), bench.ranktree.parent)
    agent = bench.workspace.prefix / "libexec/ranktree/ranktree-agent"
    resample = Series(float(cluster.login.run(resampler, job.pid, route, agent, 9).stdout)
                      for _ in range(3))
    job.close()
    label = f"{HOSTS} hosts by {route}"
    bench.milliseconds(f"{label}: attach and first sample", times["ours"].wall)
    bench.milliseconds(f"{label}: resample", resample)
    bench.milliseconds(f"{label}: parallel ssh loop of eu-stack", times["loop"].wall)
    bench.ratio(f"{label}: loop over attach", times["loop"].wall, times["ours"].wall, at_least=1)
    bench.ratio(f"{label}: loop over resample", times["loop"].wall, resample, at_least=5)


def simulated_job(bench: Bench, hosts: int) -> Measure:
    return bench.command(bench.ranktree, "tree", *simulated.OPTIONS,
                         env={"PATH": simulated.slurm_path(bench, hosts)})


def measure_scale(bench: Bench) -> None:
    times = bench.compare({"whole": simulated_job(bench, 8192), "tenth": simulated_job(bench, 819)},
                          rounds=5)
    label = f"simulated, 8,192 hosts of {simulated.RANKS_PER_HOST} ranks"
    bench.figure(f"{label}: front-end CPU", times["whole"].cpu, "s", at_most=3)
    bench.figure(f"{label}: peak memory", times["whole"].peak_bytes / 2 ** 20, "MiB",
                 at_most=1024)
    bench.ratio("simulated, ten times the ranks: CPU", times["whole"].cpu, times["tenth"].cpu,
                at_most=12)


def run(bench: Bench) -> None:
    measure_scale(bench)
    cluster = bench.cluster(HOSTS)
    compare_with_ssh_loop(bench, cluster, "openmpi5", "pmix")
    compare_with_ssh_loop(bench, cluster, "openmpi4", "ssh")
