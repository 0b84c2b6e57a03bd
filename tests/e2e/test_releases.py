"""What a release did, this build does: its commands, options, exit statuses, JSON and sessions.

tests/data/frozen/VERSION holds sessions that the release saved from live jobs, and what it printed.
To record a new release, run this file on its build with RANKTREE_RECORD set to its version.
"""

import json
import os
import re
import shutil

import pytest

from files import DATA
from harness import get_mpi

RECORDING = os.environ.get("RANKTREE_RECORD")
RELEASES = [RECORDING] if RECORDING else sorted(
    path.name for path in (DATA / "frozen").iterdir() if path.is_dir())
pytestmark = pytest.mark.parametrize("release", RELEASES)

# The MPI, the program and its arguments, the ranks, and whether the recorder is preloaded.
JOBS = {
    "wrong-tag": ("openmpi4", ["wrong_tag.c"], 4, True),
    "pipeline": ("mpich", ["hangs.c", "pipeline"], 8, False),
    "split-comm": ("openmpi5", ["hangs.c", "split-comm"], 8, False),
}
LIVE = ["report --check --locals --format json", "tree --threads --format json",
        "procs --format json", "queues --format json",
        "watch --samples 2 --interval 100ms --format json"]
# Programs read these layouts. Those for people may be reworded, so only their status is kept.
SAVED = ["report --check", "tree", "procs", "queues", "watch",
         "report --locals --format json", "tree --detail line --no-cut --ranks 1-2 --format json",
         "queues --format json", "watch --format json", "watch --format trace",
         "diff session --format json", "report --format dot", "tree --threads --format folded",
         "-xt", "--stack-trace --rank 1 -O stack-shows-locals=1", "--mpi-queue --compress",
         "--deadlock", "--mpi-watch", "--proc-summary", "--list-threads"]
PROSE = {"headline", "text", "next", "notes", "error", "limitation", "unwatched", "near_miss"}

COMMANDS = ["session", "jobs", "report session", "tree session", "procs session", "queues session",
            "watch session", "diff session session", "run"]
VALUES = {
    "--format": "text json dot folded trace", "--save": "copy", "--ranks": "0-1,3",
    "--hosts": "node[1-2]", "--detail": "function line pc offset", "--samples": "1",
    "--interval": "500ms", "--observe": "3s", "--cut": "OpenMP", "--hide": "MPI",
    "--models": "models.conf", "--source-path": ".", "--via": "pmix slurm ssh local",
    "--timeout": "2", "--remote-shell": "ssh", "--agent": "/bin/false", "--user": "tester",
    "--hang-after": "5m", "--grace": "1h", "--color": "auto always never",
}
PADB = ["--stack-trace", "-x", "--core-stack", "-Q", "-q", "--message-queue", "-j", "--show-jobs",
        "-h", "-V", "-x --tree", "-xc", "-xC", "-x --compress-long", "-xv", "-x --verbose --norc",
        "-x -r 1", "-x --config-option thread-id=1", "--proc-summary --proc-format rank,pid",
        "-x --strip-below-main", "-x --no-strip-below-main", "-x --nostrip-below-main",
        "-x --strip-above-wait", "-x --no-strip-above-wait", "-x --nostrip-above-wait",
        "-x --exe app", "-x -u tester", "-xi", "-x --input-file", "-x --file", "-x --core",
        "--full-report"]


def as_recorded(release, name, observed):
    """What the release observed. While recording, that is what was observed now."""
    path = DATA / "frozen" / release / f"{name}.json"
    if RECORDING:
        rows = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in observed.items())
        path.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    return json.loads(path.read_text())


def losses(old, new, where=""):
    """Later builds may add keys, fill in what was null, and reword prose."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{where}/{key} is gone"
            elif key not in PROSE or not isinstance(new[key], type(value)):
                yield from losses(value, new[key], f"{where}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from losses(*pair, f"{where}/{index}")
    elif old is not None and (old != new or isinstance(old, bool) != isinstance(new, bool)):
        yield f"{where} was {old!r} and is {new!r}"


def key_paths(value, where=""):
    if isinstance(value, list):
        return {path: True for item in value for path in key_paths(item, f"{where}[]")}
    if isinstance(value, dict):
        return {path: True for key, item in value.items()
                for path in [f"{where}.{key}", *key_paths(item, f"{where}.{key}")]}
    return {}


@pytest.mark.parametrize("name", JOBS)
def test_a_live_job_gives_the_same_keys_and_statuses(cluster, jobs, ranktree, scratch, release,
                                                     name):
    mpi_name, (source, *arguments), ranks, recorded = JOBS[name]
    mpi = get_mpi(mpi_name)
    job = jobs.start(mpi, mpi.compile(source, flags="-O0 -g"), *arguments, ranks=ranks,
                     hosts=cluster.nodes[:2], cwd=scratch,
                     prefix=[ranktree, "run", "--record", "--"] if recorded else []).settle()
    observed = {}
    for line in ["jobs --format json", *LIVE]:
        result = cluster.login.ranktree(*line.split(), expect=None)
        observed[line] = {"status": result.returncode, "keys": key_paths(result.json)}
    if RECORDING:
        (DATA / "frozen" / release).mkdir(exist_ok=True)
        cluster.login.ranktree("report", "--locals", "--samples", "2", "--save", scratch / "saved")
        shutil.copyfile(scratch / "saved", DATA / "frozen" / release / f"{name}.ranktree")
    assert job.running
    assert list(losses(as_recorded(release, f"{name}.live", observed), observed)) == []


@pytest.mark.sanitize
@pytest.mark.parametrize("name", JOBS)
def test_a_saved_session_gives_the_same_results(host, scratch, release, name):
    shutil.copy(DATA / "frozen" / release / f"{name}.ranktree", scratch / "session")
    observed = {}
    for line in SAVED:
        result = host.ranktree(*line.split(), "session", cwd=scratch, expect=None)
        observed[line] = {"status": result.returncode}
        if line.endswith(("json", "trace")):
            observed[line]["output"] = result.json
        elif "--format" in line or line.startswith("-"):
            observed[line]["output"] = result.stdout.splitlines()
    assert list(losses(as_recorded(release, name, observed), observed)) == []


def command_lines(host):
    """Each option of --help with each command. Live targets are left to the test above."""
    flags = re.findall(r"^  (--[a-z-]+)(?=  )", host.ranktree("--help").stdout, re.M)
    valued = [f"{name} {value}" for name in VALUES for value in VALUES[name].split()]
    options = ["", *flags, *valued]
    return [f"{command} {option}" + " -- true" * (command == "run")
            for command in COMMANDS for option in options] + [f"{flags} session" for flags in PADB]


def test_a_command_line_that_worked_still_does(host, scratch, ranktree, release):
    def statuses(lines):
        script = 'while read -r line; do "$0" $line </dev/null >/dev/null 2>&1; echo $?; done'
        printed = host.run("sh", "-fc", script, ranktree, input="\n".join(lines) + "\n",
                           cwd=scratch, timeout=300).stdout
        return dict(zip(lines, map(int, printed.split()), strict=True))

    shutil.copy(DATA / "frozen" / release / "wrong-tag.ranktree", scratch / "session")
    shutil.copy(DATA / "frozen/models.conf", scratch)
    tried = statuses(command_lines(host)) if RECORDING else {}
    worked = as_recorded(release, "command-lines",
                         {line: status for line, status in tried.items() if status not in (1, 2)})
    if not host.isolated:  # that user and those hosts belong to the test cluster
        worked = {line: worked[line] for line in worked if not re.search("tester|node", line)}
    assert len(worked) > 100 and statuses(worked) == worked
