"""PBS, LSF, Flux, Cray PALS and mpirun_rsh, by stand-ins. Their commands are scripts that print
their layouts, their daemons are tests/programs/stand_in.c, and their ranks are MPICH's, or plain
processes with their variables."""

import re
import shlex
import shutil

import pytest

from gated_jobs import Gated, errors_of, wait_for_no_helpers, write_script
from harness import ROOT, compile_program, get_mpi

SYSTEMS = {
    "pbs": ("qstat", "4711[2].pbs01.example.org", {"PBS_JOBID": "4711[2].pbs01.example.org"}),
    "lsf": ("bjobs", "4711[2]", {"LSB_JOBID": "4711", "LSB_JOBINDEX": "2"}),
}
NO_SSH = {"RANKTREE_REMOTE_SHELL": "false"}


def stand_in(folder, name):
    return shutil.copy(compile_program("stand_in.c"), folder / name)


def places_in(tree):
    return [(row["host"], row["pid"]) for row in tree["ranks"] if not row["error"]]


def site_with(command, folder):
    listing = shutil.copy(ROOT / f"tests/data/batch/{command}.txt", folder)
    write_script(folder / command, f"cat {listing}")
    return {"PATH": f"{folder}:/usr/bin"}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_batch_job_is_listed_and_reached_by_ssh(cluster, jobs, mpich, scratch, system):
    command, full_id, variables = SYSTEMS[system]
    env = site_with(command, scratch)
    place = {"ranks": 3, "hosts": cluster.nodes[:2], "on": cluster["node1"]}
    gated = Gated(jobs, mpich, **place, prefix=["env", *map("=".join, variables.items())])
    Gated(jobs, mpich, **place)  # outside the batch job, on the same hosts
    assert cluster.login.ranktree_json("jobs", env=env)["jobs"] == [
        {"id": full_id, "name": "ocean = big", "launcher": "hydra", "size": 3,
         "hosts": "node[1-2]", "age_seconds": 93784, "arguments": f"--job '{full_id}'"}]
    for target in ([], [full_id], ["4711[2]"], ["--job", "4711"]):
        gated.check_tree(cluster.login.ranktree_json("tree", *target, env=env), via="ssh")
    gated.check_tree(cluster.login.ranktree_json("tree", full_id, env=env, user="root"))
    for job_id, reason in (("4712", "not running"), ("4713", "belongs to someone"),
                           ("4711[3]", "no batch job")):
        assert reason in cluster.login.ranktree("tree", job_id, env=env, expect=1).stderr


@pytest.mark.parametrize("command, script, job_id", [
    ("qstat", """[ $1 = -x ] || { echo "qstat: 77.p Job has finished, use -x" >&2; exit 35; }
        printf 'Job Id: 77.p\\n    Job_Owner = tester@login\\n    job_state = F\\n'""", "77.p"),
    ("bjobs", "echo '77777|0|tester|EXIT|5 second(s)|node1|old'", "77777"),
    ("flux", "echo 'ƒ77|tester|TIMEOUT|5|node1|old'", "ƒ77")], ids=["pbs", "lsf", "flux"])
def test_a_finished_job_is_said_to_have_ended(cluster, scratch, command, script, job_id):
    write_script(scratch / command, script)
    env = {"PATH": f"{scratch}:/usr/bin", "FLUX_URI": "local:///stand-in"}
    assert f"job {job_id} has ended" in cluster.login.ranktree(job_id, env=env, expect=1).stderr


def test_a_batch_system_that_hangs_is_named(cluster, scratch):
    write_script(scratch / "qstat", "exec sleep 600")
    result = cluster.login.ranktree("tree", "--timeout", "500ms", expect=1,
                                    env={"PATH": f"{scratch}:/usr/bin"})
    assert "qstat did not answer" in result.stderr


@pytest.mark.extended
def test_pbs_names_the_hosts_that_a_tree_of_proxies_hides(cluster, jobs, scratch):
    write_script(scratch / "qstat", r"printf 'Job Id: 7.p\n Job_Owner = tester@login\n "
                 r"job_state = R\n exec_host = node1/0+node2/0+node3/0+node4/0\n'")
    first = cluster["node1"]
    gated = Gated(jobs, get_mpi("intel-ofi"), ranks=4, hosts=cluster.nodes, on=first,
                  options=["-ppn", "1"],
                  prefix=["env", "I_MPI_HYDRA_BRANCH_COUNT=2", "PBS_JOBID=7.p"])
    shell = write_script(scratch / "shell", '[ "$1" != node3 ] && exec ssh "$@"')
    tree = first.ranktree_json("tree", *gated.target, "--remote-shell", shell, expect=3,
                               env={"PATH": f"{scratch}:/usr/bin"})
    gated.check_tree(tree, unread=[2])  # of the proxies, only node3's knows of node4


def test_the_ranks_of_pals_are_recognised(cluster, jobs, scratch):
    def identity(rank):  # which need not give the size
        return {"PALS_APID": "5f1c", "PALS_RANKID": rank, "PALS_LOCAL_SIZE": 1}

    env = site_with("qstat", scratch)
    pids = [jobs.spawn("sleep", "600", on=node, env={**identity(rank), **SYSTEMS["pbs"][2]}).pid
            for rank, node in enumerate(cluster.nodes[:2])]
    tree = cluster.login.ranktree_json("tree", env=env)
    assert tree["job"]["launcher"] == "pals"
    assert [(row["host"], row["pid"]) for row in tree["ranks"]] == [
        ("node1", pids[0]), ("node2", pids[1])]
    only_node1 = write_script(scratch / "shell", '[ "$1" = node1 ] && exec ssh "$@"')
    partial = cluster.login.ranktree_json("tree", "--remote-shell", only_node1, env=env, expect=3)
    assert "node2" in errors_of(partial)[1]


def test_agents_join_the_group_of_a_project(new_cluster, jobs, scratch):
    cluster = new_cluster(2)
    groups = cluster.path / "etc/group"
    known = groups.read_text()
    groups.write_text(known + "ocean:x:5151:tester\n")
    env = site_with("qstat", scratch)
    listing = scratch / "qstat.txt"
    listing.write_text(listing.read_text().replace("  queue", "  group_list = ocean\n    queue"))
    places = []
    # As after an ssh from mpirun, node2's rank has the login's group.
    for rank, (node, prefix) in enumerate(zip(cluster.nodes, (["sg", "ocean"], ["sh", "-c"]))):
        identity = {"PALS_APID": "5f1c", "PALS_RANKID": rank, **SYSTEMS["pbs"][2]}
        job = jobs.spawn(*prefix, "echo pid $$.; exec sleep 600", on=node, env=identity,
                         ready=r"pid \d+\.")
        places.append((node.name, int(re.search(r"\d+", job.stdout)[0])))
    for host in (cluster.login, cluster["node1"]):
        assert places_in(host.ranktree_json("tree", env=env)) == places
    groups.write_text(known + "ocean:x:5151:\n")
    refused = cluster.login.ranktree_json("tree", env=env, expect=3)
    assert "group ocean, which you do not belong to" in errors_of(refused)[0]


# What each does with its arguments. Like the real ones, they give a task neither our input nor our
# variables, and its output is the job's. Those of PBS hand on the words as they are.
QUOTED = """words=$(printf ' %q' "$@")"""
TASK_STARTERS = {
    "pbs_tmrsh": ("pbs", f"host=$1; shift; {QUOTED}"),
    "pbsdsh": ("pbs", f'[ "$1 $3" = "-h --" ] || exit 2; host=$2; shift 3; {QUOTED}'),
    "blaunch": ("lsf", '[ "$1" = -n ] && shift; host=$1; shift; words="$*"'),
}


def add_task_starter(folder, name):
    write_script(folder / name, "").write_text(f"""#!/bin/bash
        {TASK_STARTERS[name][1]}
        echo "$words" >>{folder}/commands; cat ~/.ranktree-contact-* >{folder}/script
        stat -c %a ~/.ranktree-contact-* >{folder}/mode
        ssh -n $host "$words" >>{folder}/output 2>&1; echo $? >>{folder}/statuses""")


@pytest.mark.parametrize("starter", TASK_STARTERS)
def test_agents_start_as_tasks_where_ssh_is_barred(cluster, jobs, mpich, scratch, starter):
    system = TASK_STARTERS[starter][0]
    command, full_id, variables = SYSTEMS[system]
    outside = {**site_with(command, scratch), **NO_SSH}
    inside = {**outside, **variables}
    add_task_starter(scratch, starter)
    first = cluster["node1"]
    gated = Gated(jobs, mpich, hosts=cluster.nodes[:2], on=first,
                  prefix=["env", *map("=".join, variables.items())])
    gated.check_tree(first.ranktree_json("tree", env=inside), via=system)
    assert [(scratch / name).read_text() for name in ("output", "statuses", "mode")] == [
        "", "0\n", "600\n"]
    token = re.search(r"[0-9a-f]{32}", (scratch / "script").read_text())[0]
    assert token not in (scratch / "commands").read_text()
    assert not list(first.home.glob(".ranktree-contact-*"))
    wait_for_no_helpers(cluster)
    assert "inside" in first.ranktree("tree", "--via", system, env=outside, expect=1).stderr
    if system == "lsf":
        fatal = {**inside, "LSB_DJOB_RTASK_GONE_ACTION": "KILLJOB_TASKDONE"}
        gated.check_tree(first.ranktree_json("tree", env=fatal, expect=3), unread=[1])


def test_run_watches_the_ranks_that_pals_starts_for_it(cluster, jobs, ranktree, scratch):
    env = {**site_with("qstat", scratch), **NO_SSH, **SYSTEMS["pbs"][2]}
    add_task_starter(scratch, "pbs_tmrsh")
    another_job = {**env, "PALS_APID": "0", "PALS_RANKID": 0}
    jobs.spawn("sleep", "600", on=cluster["node1"], env=another_job)
    saved = scratch / "saved"
    run = jobs.spawn(ranktree, "run", "--hang-after=2s", "--save", saved, "--",
                     stand_in(scratch, "mpiexec"), on=cluster["node1"], ready="mark .*\n",
                     env={**env, "STAND_IN_RUNS": "echo mark $RANKTREE_RUN; read line"})
    # palsd starts them, with mpiexec's variables.
    passed = {**env, "RANKTREE_RUN": run.stdout.split()[1], "PALS_APID": "5f1c"}
    places = [(node.name, jobs.spawn("sleep", "600", on=node, env={**passed, "PALS_RANKID": n}).pid)
              for n, node in enumerate(cluster.nodes[:2])]
    run.wait_for("saved ")
    run.send("\n")
    assert run.wait() == 0
    tree = cluster.login.ranktree_json("tree", saved)
    assert (places_in(tree), tree["job"]["via"]) == (places, "pbs")


FLUX = r"""#!/bin/bash
cd "$(dirname "$0")"
if [ "$1" = jobs ]; then
    id=${*: -1}
    [[ $id == --user=* ]] && exec cat jobs
    grep "^ƒ${id#f}|" jobs || { echo "JobID $id unknown" >&2; exit 1; }
    exit
fi
# flux exec --dir=/ --jobid=ID --rank=PLACES: input goes to all, and whole lines come back, but
# through a buffer.
exec > >(sed '')
grep -q "^ƒ${3#--jobid=f}|" jobs || exit 1
nodes=(node2 node1) inputs=
for place in $(tr ,- '  ' <<<"${4#--rank=}"); do
    exec {fd}> >(ssh "${nodes[place]}" "$(printf ' %q' "${@:5}")" | grep --line-buffered '')
    inputs+=" /dev/fd/$fd"
done
tee $inputs >/dev/null
"""


def flux_site(folder, *ids):
    """An instance whose jobs run on node2 and node1, in that order."""
    write_script(folder / "flux", "").write_text(FLUX)
    (folder / "jobs").write_text("".join(f"{id}|tester|RUN|75|node[2,1]|sleep\n" for id in ids) +
                                 "ƒ9z|tester|SCHED|0||later\n")
    return {"PATH": f"{folder}:/usr/bin", "FLUX_URI": "local:///stand-in", **NO_SSH}


def flux_task(folder, path, rank):
    """A line of shell for a broker, which hides its own job from the job that it starts."""
    task = (f"echo pid $(hostname) $$; exec env FLUX_JOB_ID={path.split('/')[-1]} "
            f"FLUX_JOB_ID_PATH=/{path} FLUX_TASK_RANK={rank} "
            f"FLUX_JOB_SIZE=2 PMI_RANK={rank} PALS_APID=7 PALS_RANKID={rank} sleep 600")
    return f"exec env -i STAND_IN_RUNS={shlex.quote(task)} {folder}/flux-shell"


def printed_places(job):
    return [(host, int(pid)) for host, pid in re.findall(r"pid (\w+) (\d+)", job.stdout)]


def start_flux_job(cluster, jobs, folder, path, **outer):
    started = [jobs.spawn(folder / "flux-broker", on=cluster[node], ready=r"pid.*\n",
                          env={**outer, "STAND_IN_RUNS": flux_task(folder, path, rank)})
               for rank, node in enumerate(["node2", "node1"])]
    return [printed_places(job)[0] for job in started]


@pytest.fixture
def flux_programs(scratch):
    for name in ("flux-broker", "flux-shell", "flux-job"):
        stand_in(scratch, name)
    return scratch


def test_flux_jobs_are_listed_and_reached_by_flux_exec(cluster, jobs, flux_programs):
    env = flux_site(flux_programs, "ƒ2Ab", "ƒ3Cd")
    places = start_flux_job(cluster, jobs, flux_programs, "ƒ2Ab")
    start_flux_job(cluster, jobs, flux_programs, "f3Cd")
    listed = cluster.login.ranktree_json("jobs", env=env)["jobs"]
    assert [(job["id"], job["launcher"], job["size"], job["hosts"]) for job in listed] == [
        ("f2Ab", "flux", 2, "node[1-2]"), ("f3Cd", "flux", 2, "node[1-2]")]
    client = jobs.spawn(flux_programs / "flux-job", "attach", "ƒ2Ab", on=cluster.login,
                        env={"STAND_IN_RUNS": "echo ready; read line"}, ready="ready")
    for host, target in ((cluster.login, ["ƒ2Ab"]), (cluster.login, client.target),
                         (cluster["node2"], ["f2Ab"])):
        tree = host.ranktree_json("tree", *target, env=env)
        assert (places_in(tree), tree["job"]["via"], tree["job"]["id"]) == (places, "flux", "f2Ab")
    flux = flux_programs / "flux"
    flux.write_text(FLUX.replace("nodes=(", "echo 'flux-exec: no shell' >&2; exit 1; nodes=("))
    refused = cluster.login.ranktree("tree", "f2Ab", "--via=flux", env=env, expect=1).stderr
    assert "flux-exec: no shell" in refused and "did not answer" not in refused
    for job_id, reason in (("f9z", "SCHED"), ("f8y", "no batch job")):
        assert reason in cluster.login.ranktree("tree", job_id, env=env, expect=1).stderr


def test_a_job_in_a_flux_batch_job_is_found_by_either_id(cluster, jobs, flux_programs):
    # The broker is a task of the outer job, and its services inherit that.
    places = start_flux_job(cluster, jobs, flux_programs, "ƒ2Ab/ƒ5", FLUX_JOB_ID="ƒ2Ab",
                            FLUX_TASK_RANK=0, STAND_IN_RUNS_TOO="exec sleep 600")
    for known in ("ƒ2Ab", "ƒ5"):  # to the system's instance, and to the batch job's own
        env = flux_site(flux_programs, known)
        for host in (cluster.login, cluster["node1"]):
            assert places_in(host.ranktree_json("tree", env=env)) == places


def test_a_flux_batch_script_is_shown_without_the_services(cluster, jobs, flux_programs):
    env = flux_site(flux_programs, "ƒ2Ab")
    service = shutil.copy("/bin/sleep", flux_programs / "flux-module")
    script = "echo pid $(hostname) $$; exec env -u FLUX_JOB_ID sleep 600"
    job = jobs.spawn(flux_programs / "flux-broker", on=cluster["node2"], ready=r"pid.*\n", env={
        "FLUX_JOB_ID": "ƒ2Ab", "STAND_IN_RUNS": f"exec {service} 600", "STAND_IN_RUNS_TOO": script})
    job.settle()
    assert places_in(cluster.login.ranktree_json("tree", env=env)) == printed_places(job)


def test_flux_inside_slurm_shows_its_ranks_and_not_its_brokers(slurm, jobs, flux_programs):
    start = write_script(flux_programs / "start", "\n".join(
        f"[ $SLURM_PROCID = {rank} ] && STAND_IN_RUNS="
        f"{shlex.quote(flux_task(flux_programs, 'ƒ5', 1 - rank))} exec {flux_programs}/flux-broker"
        for rank in (0, 1)))
    job = jobs.spawn("srun", "-N2", "--job-name=flux", start, on=slurm.login,
                     ready=r"pid.*\npid.*\n")
    for host in (slurm.login, slurm["node1"]):
        tree = host.ranktree_json("tree", env=NO_SSH)
        assert places_in(tree) == sorted(printed_places(job), reverse=True)
        assert (tree["job"]["launcher"], tree["job"]["via"]) == ("flux", "slurm")


def test_mpirun_rsh_is_followed_to_its_ranks(cluster, jobs, scratch):
    spawn = stand_in(scratch, "mpispawn")
    shells = []
    for rank in (0, 1):
        task = write_script(scratch / f"rank{rank}", f"""echo pid $(hostname) $$
            MV2_COMM_WORLD_RANK={rank} PMI_ID={rank} exec sh -c 'exec sleep 600' """)
        shells.append(f'ssh -q node{rank + 1} "cd /tmp; /usr/bin/env USE_LINEAR_SSH=1 '
                      "MPISPAWN_MPIRUN_HOST=login MPISPAWN_MPIRUN_ID=$PPID "
                      "MPISPAWN_GLOBAL_NPROCS=2 RANKTREE_TEST_TAG=$RANKTREE_TEST_TAG "
                      f'STAND_IN_RUNS=\'exec {task}\' {spawn} 0"')
    job = jobs.spawn(stand_in(scratch, "mpirun_rsh"), on=cluster.login, ready=r"pid.*\npid.*\n",
                     env={f"STAND_IN_RUNS{suffix}": f"exec {shell}"
                          for suffix, shell in zip(("", "_TOO"), shells)})
    for host in (cluster.login, cluster["node2"]):
        tree = host.ranktree_json("tree")
        assert places_in(tree) == sorted(printed_places(job))
        assert tree["job"]["launcher"] == "mpirun_rsh"
