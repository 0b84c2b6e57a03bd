"""Python frames, against the interpreter's own traceback, and hangs of mpi4py jobs."""

import json
import shutil
import subprocess

import pytest

from harness import ROOT, compile_program, conda_environment, require_program
from programs_at_rest import asleep, functions

DEBIAN = "/usr/bin/python3"


def extended(*values):
    return [pytest.param(value, marks=pytest.mark.extended) for value in values]


VERSIONS = [pytest.param("debian", marks=pytest.mark.sanitize), "3.9", "3.15",
            *extended("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")]


def interpreter(version, scratch):
    """A stripped interpreter, and the environment that it needs."""
    if version == "debian":
        return require_program(DEBIAN), {}
    package = "python-freethreading" if version.endswith("t") else "python"
    prefix = conda_environment(f"python{version}", f"{package}={version.rstrip('t')}")
    (scratch / "bin").mkdir()
    (scratch / "lib").symlink_to(prefix / "lib")
    program = scratch / "bin/python3"
    subprocess.run([require_program("strip"), "-o", program, prefix / "bin/python3"], check=True)
    return program, {"PYTHONHOME": prefix}


def script(name, scratch):
    return shutil.copy(ROOT / "tests/programs/languages" / name, scratch)


def python_frames(frames):
    return [[frame["function"], frame["path"], frame["line"]] for frame in frames
            if frame["module"] is None and frame["file"]]


@pytest.mark.parametrize("version", VERSIONS)
def test_frames_are_those_of_the_traceback(host, jobs, scratch, version):
    python, env = interpreter(version, scratch)
    job = asleep(jobs, python, script("frames.py", scratch), env=env, ready=r"\]\n.*\]\n").settle()
    expected = sorted(json.loads(line) for line in job.stdout.splitlines())

    def classes(*options):
        return host.ranktree_json("tree", "--threads", "--detail", "line", "--processes", job.pid,
                                  *options)["classes"]

    def agrees(*options):
        return sorted(python_frames(each["frames"]) for each in classes(*options)) == expected

    assert agrees()
    assert agrees("--no-stop")
    [main] = [each["frames"] for each in classes() if "cells" in functions(each["frames"])]
    names = functions(main)
    between = main[names.index("cells") + 1:names.index("compare")]
    assert any(frame["function"].startswith("qsort") for frame in between if frame["function"])
    assert not any((frame["module"] or "").startswith("python") for frame in main)


@pytest.mark.parametrize("version", VERSIONS[:-1])
def test_the_holder_of_the_gil_is_shown(host, jobs, scratch, version):
    python, env = interpreter(version, scratch)
    job = jobs.spawn(python, script("gil.py", scratch), env=env, ready="ready").settle()
    tree = host.ranktree_json("tree", "--threads", "--processes", job.pid)
    holders = [functions(each["frames"]) for each in tree["classes"] if each.get("holds_gil")]
    assert ["hog" in each for each in holders] == [True]


@pytest.mark.extended
def test_an_unknown_version_keeps_its_native_frames_and_says_so(host, jobs, scratch):
    python, env = interpreter("3.8", scratch)
    job = asleep(jobs, python, "-uc", "import time; print('ready'); time.sleep(1e6)", env=env)
    tree = host.ranktree_json("tree", "--processes", job.pid)
    assert "_PyEval_EvalFrameDefault" in functions(tree["classes"][0]["frames"])
    assert "before 3.9" in tree["notes"][0]


def test_an_interpreter_that_a_program_loads(host, jobs):
    prefix = conda_environment("python3.9", "python=3.9")
    code = "import time\ndef rest(): print('ready', flush=True); time.sleep(1e6)\nrest()"
    job = asleep(jobs, compile_program("languages/embed.c"), prefix / "lib/libpython3.9.so", code,
                 env={"PYTHONHOME": prefix})
    frames = host.ranktree_json("tree", "--processes", job.pid)["classes"][0]["frames"]
    assert functions(frames)[-4:-1] == ["main", "<module>", "rest"]


def test_a_script_names_its_job_and_is_found_in_its_folder(host, jobs, ranktree, scratch):
    (scratch / "main.py").write_text("import runpy\nrunpy.run_path('nap.py')\n")
    (scratch / "nap.py").write_text("import time\nprint('ready', flush=True)\ntime.sleep(1e6)\n")
    job = asleep(jobs, DEBIAN, "main.py", cwd=scratch)
    assert host.ranktree_json("tree", "--processes", job.pid)["job"]["name"] == "main.py"
    jobs.screen(ranktree, "--processes", job.pid).wait_for("nap.py:3  time.sleep(1e6)")


def start(jobs, openmpi4, scratch, hang):
    return jobs.start(openmpi4, DEBIAN, script("exchange.py", scratch), hang, ranks=3).settle()


def test_a_cycle_of_mpi4py_receives(host, jobs, openmpi4, scratch):
    job = start(jobs, openmpi4, scratch, "cycle")
    ends = {each["ranks"]: functions(each["frames"])[-3:]
            for each in host.ranktree_json("tree", *job.target)["classes"]}
    assert ends == {"0": ["<module>", "receive_buffer", "MPI_Recv"],
                    "1": ["<module>", "receive_object", "MPI_Mprobe"],
                    "2": ["<module>", "reduce_residual", "MPI_Barrier"]}
    diagnosis = host.ranktree_json("report", *job.target)["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("deadlock", "0-1")


def test_a_rank_that_left_through_an_exception(host, jobs, openmpi4, scratch):
    job = start(jobs, openmpi4, scratch, "exception")
    assert "MPI_Finalize" in host.ranktree("tree", *job.target).stdout
    diagnosis = host.ranktree_json("report", *job.target)["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("deadlock", "1")
    assert "exception" in " ".join(finding["text"] for finding in diagnosis["findings"])


def test_a_pool_of_futures_has_one_root(host, jobs, openmpi4, scratch):
    (scratch / "pool.py").write_text("""import os
from mpi4py.futures import MPIPoolExecutor
def work():
    print("ready", flush=True)
    os.read(os.pipe()[0], 1)
if __name__ == "__main__":
    MPIPoolExecutor().submit(work).result()
""")
    job = jobs.start(openmpi4, DEBIAN, "-m", "mpi4py.futures", scratch / "pool.py", ranks=3)
    rows = host.ranktree("tree", *job.target).stdout.split("RANKS\n")[1].splitlines()
    assert rows[0].split()[0] == "3"


def test_waiting_for_the_gil_is_not_a_sign_of_life(host, jobs, openmpi4, scratch):
    job = start(jobs, openmpi4, scratch, "gil")
    assert "waits for the GIL" in host.ranktree("tree", *job.target).stdout
    diagnosis = host.ranktree_json("report", *job.target)["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("stalled", "1")
    assert any("in hog" in finding["text"] and "holds Python's global" in finding["text"]
               for finding in diagnosis["findings"])


@pytest.mark.parametrize("version", ["debian", "3.15", *extended("3.12", "3.13", "3.14")])
def test_a_loop_of_naps_is_alive_only_if_a_variable_changes(host, jobs, scratch, version):
    python, env = interpreter(version, scratch)
    loops = [asleep(jobs, python, script("naps.py", scratch), case, env=env)
             for case in ("idle", "counts_globally", "iterates")]
    report = host.ranktree_json("report", "--processes", ",".join(str(job.pid) for job in loops))
    assert sorted(finding["ranks"] for finding in report["diagnosis"]["findings"]
                  if "at work" in finding["text"]) == ["1", "2"], report["diagnosis"]


@pytest.mark.parametrize("version", VERSIONS)
def test_values_are_those_of_the_interpreter(host, jobs, scratch, version):
    python, env = interpreter(version, scratch)
    job = asleep(jobs, python, script("values.py", scratch), env=env, ready=r"\}\n")
    paths = {"trainer.step": "41", "trainer.at.x": "-3", "trainer.history[1][-1]": "2",
             "spilled.extra99": "99", "exposed.step": "43", "epoch": "7", "__main__::epoch": "7",
             'config["grid"][1]': "4", "config[5]": "'five'", "outer::scale": "2.5",
             "long_list[999]": "999", "math.pi": "3.141592653589793"}
    tree = host.ranktree_json("tree", "--locals", "--processes", job.pid,
                              *[word for path in paths for word in ("--print", path)])
    assert {each["name"]: each["values"][0]["value"] for each in tree["values"]} == paths
    found = {frame["function"]: {each["name"]: each["values"][0]["value"]
                                 for each in frame["variables"]} for frame in tree["locals"]}
    assert found["inner"] == {
        **json.loads(job.stdout), "long_list": "[0, 1, 2, 3, 4, 5, ...] (1000 items)",
        "long_text": repr("x" * 80) + "...",
        **dict.fromkeys(["trainer", "spilled", "exposed"], "<Trainer>")}
    assert found["<module>"] == {"epoch": "7", "config": "{'dt': 0.1, 'grid': (3, 4), 5: 'five'}"}
    [outer] = [frame for frame in tree["locals"] if frame["function"] == "outer"]
    assert {each["name"]: each["values"][0]["value"]
            for each in outer["variables"] if each["parameter"]} == {
        "shared": "5", "more": "(6,)", "scale": "2.5", "named": "{'flag': True}"}


@pytest.mark.extended
@pytest.mark.parametrize("build", ["debian", "conda"])
def test_arrays_show_their_shape(host, jobs, scratch, build):
    python = DEBIAN if build == "debian" else conda_environment(
        "pytorch", "pytorch-cpu", "libblas=*=*openblas", "pytorch=*=cpu_generic*", "numpy"
    ) / "bin/python"
    job = asleep(jobs, python, script("arrays.py", scratch))
    tree = host.ranktree_json("tree", "--locals", "--print", "model._parameters['weight']",
                              "--processes", job.pid)
    [module] = tree["locals"]
    assert {each["name"]: each["values"][0]["value"] for each in module["variables"]} == {
        "field": "<numpy.ndarray float64 (3, 4)>", "counts": "<numpy.ndarray int32 (5,)>",
        "step": "-41", "small": "200", "half": "0.1", "ratio": "0.25", "done": "True",
        "batch": "<Tensor (4, 10)>", "loss": "<Tensor ()>", "deep": "<Tensor (1, 2, 1, 2, 1, 3)>",
        "model": "<Linear>"}
    assert tree["values"][0]["values"][0]["value"] == "<Parameter (2, 10)>"
