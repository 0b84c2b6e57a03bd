"""Real PyTorch jobs with gloo, from Debian and conda-forge. The answers are model-labelled."""

import shutil
import socket

import pytest

from harness import conda_environment, require_program
from known_hangs import HANGS, Case, all_of, examine, row
from programs_at_rest import functions

pytestmark = pytest.mark.extended

# Debian's torchrun works on its Python only with these options, and then buffers the output.
BUILDS = {"debian": ["-r1", "-t1"], "conda": []}
ENV = {"GLOO_SOCKET_IFNAME": "lo", "PYTHONUNBUFFERED": "1"}
START_SECONDS = 300


def case(name, verdicts, suspects, cause, *says, never="MPI"):
    return Case(name, tuple(verdicts.split("|")), suspects, all_of(*says), 4, (cause,), never)


CASES = {each.name: each for each in [
    case("torch-healthy", "progressing", "", None),
    case("torch-loader", "stalled", "2", "rank", row(2, "read_reply"),
         row("0-1,3", r"for rank 2 in backward \(field.py:\d+\)")),
    case("torch-extra-barrier", "deadlock", "1", "mismatch", row(1, "in barrier"),
         row("0,2-3", "in backward.* on the default process group")),
    case("barriers", "progressing", "", None),
    case("large-sums", "progressing", "", None),
    case("serial-phase", "waiting", "0", None, row("1-3", "in broadcast.* with root 0")),
    case("crossed-receives", "deadlock", "0-1", "cycle", row(0, "for rank 1 in recv.*tag 12")),
    case("other-collective", "deadlock", "3", "mismatch", row(3, "in all_gather_object")),
    case("halves", "stalled", "3", "rank", row(2, "for rank 3 in all_reduce.* of ranks 2-3")),
    case("unknown-group", "stalled", "3", "rank", row(2, "in backward.*for whom is unknown")),
    case("late-request", "stalled", "1", "rank", row("0,2-3", r"in Work\.wait")),
    case("begun-and-blocking", "stalled", "3", "rank", row(1, "for rank 0 in recv")),
    case("lone-group", "deadlock|stalled", "0", "mismatch", row(0, "in new_group")),
    case("late-start", "stalled", "2", "rank", row("0-1,3", "in init_process_group")),
    case("raises", "deadlock", "2", "left", "is handling ZeroDivisionError"),
    case("loader-worker", "stalled", "2", "rank",
         r"child process \d+ .* is blocked reading a pipe.* read_reply \S+ < __getitem__"),
]}


def torchrun(build, name, scratch, *options):
    python = (require_program("/usr/bin/python3") if build == "debian" else conda_environment(
        "pytorch", "pytorch-cpu", "libblas=*=*openblas", "pytorch=*=cpu_generic*", "numpy")
        / "bin/python")
    script = HANGS / ("field.py" if name.startswith("torch-") else "torch_hangs.py")
    return [python, "-m", "torch.distributed.run", *BUILDS[build], *options,
            shutil.copy(script, scratch), name]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("build", BUILDS)
def test_the_verdict(host, jobs, scratch, build, name):
    job = jobs.spawn(*torchrun(build, name, scratch, "--nproc_per_node=4",
                               f"--master_port={free_port()}"), env=ENV)
    job.wait_for("ready", timeout=START_SECONDS)
    examine(host, job, CASES[name], scratch / "saved")


def test_srun_torchrun_on_two_hosts(slurm, jobs, scratch):
    words = torchrun("conda", "torch-loader", scratch, "--nnodes=2", "--nproc_per_node=2",
                     "--rdzv_backend=c10d", "--rdzv_endpoint=node1:29500", "--rdzv_id=7")
    job = jobs.spawn("srun", "-N2", "-n2", "-w", "node[1-2]", *words, on=slurm.login)
    job.wait_for("ready", timeout=START_SECONDS)
    report = examine(slurm.login, job, CASES["torch-loader"], scratch / "saved")
    assert [each["host"] for each in report["ranks"]] == ["node1", "node1", "node2", "node2"]
    assert {each["ranks"]: functions(each["frames"])[-2:] for each in report["classes"]} == {
        "0-1,3": ["train", "backward"], "2": ["read_reply", "read"]}
