"""From the sources to a working prefix, as a user without root."""

import re
import shutil
import subprocess

import pytest

from gated_jobs import write_script
from harness import ROOT, Unavailable, conda_environment, require_program

# Without optimisation the whole product builds in seconds.
QUICK = ["-j2", "CFLAGS=-O0", "WERROR=1"]
BARE = ["WITH_PMIX=0", "WITH_CAPSTONE=0", "WITH_LIBUNWIND=0"]


def unpack_archive(host, folder):
    made = host.workspace.folder()
    subprocess.run(["make", "-C", ROOT, "dist", f"DIST_FOLDER={made}"], check=True)
    [archive] = made.iterdir()
    assert re.fullmatch(r"ranktree-\d+\.\d+\.\d+\.tar\.gz", archive.name)
    host.run("tar", "xf", archive, cwd=folder)
    return folder / archive.name.removesuffix(".tar.gz")


def clone(host, folder):
    if not (ROOT / ".git").exists():
        raise Unavailable("these sources are not a git checkout")
    git = require_program("git")
    subprocess.run([git, "-C", ROOT, "bundle", "create", "-q", folder / "bundle", "HEAD"],
                   check=True)
    host.run(git, "clone", "-q", "bundle", "ranktree", cwd=folder)
    return folder / "ranktree"


def make(host, sources, *args, **options):
    return host.run("make", *args, cwd=sources, timeout=600, **options)


def install_and_move(host, sources, *settings, **options):
    """The prefix, once the sources are deleted and it has been moved, and what make said."""
    folder = host.workspace.folder()
    said = make(host, sources, "install", f"PREFIX={folder}/first", *settings, **options).stdout
    shutil.rmtree(sources)
    return (folder / "first").rename(folder / "moved prefix"), said


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def libraries_of(host, program):
    return host.run("ldd", program).stdout


def sample_across_hosts(cluster, jobs, mpi, prefix):
    jobs.start(mpi, mpi.compile("hangs.c"), "ring", ranks=2, hosts=cluster.nodes[:2])
    tree = cluster.login.run(prefix / "bin/ranktree", "tree", "--format", "json").json
    assert [rank["host"] for rank in tree["ranks"]] == ["node1", "node2"]
    functions = {each["ranks"]: [frame["function"] for frame in each["frames"]]
                 for each in tree["classes"]}
    assert "wait_for_licence" in functions["1"]
    # Cutting at MPI takes the installed models.conf.
    assert functions["0"][-1] == "MPI_Waitall"
    return tree


@pytest.fixture(scope="module")
def installed(host):
    """A prefix from the archive, and a second installation staged under DESTDIR."""
    sources = unpack_archive(host, host.workspace.folder())
    staged = host.workspace.folder()
    make(host, sources, "install", f"DESTDIR={staged}", "PREFIX=/opt/site tools", *QUICK)
    return install_and_move(host, sources, *QUICK)[0], staged


def test_a_moved_prefix_from_the_archive_samples_across_hosts(installed, cluster, jobs, openmpi5):
    assert sample_across_hosts(cluster, jobs, openmpi5, installed[0])["job"]["via"] == "pmix"


@pytest.mark.extended
def test_a_clone_builds_without_the_optional_parts_and_says_so(cluster, jobs, openmpi5, scratch):
    host = cluster.login
    prefix, said = install_and_move(host, clone(host, scratch), *QUICK, *BARE)
    assert "without PMIx" in said and "without Capstone" in said
    version = host.run(prefix / "bin/ranktree", "--version").stdout
    assert all(f"without {part}" in version for part in ("PMIx", "Capstone", "libunwind"))
    assert not (prefix / "libexec/ranktree/ranktree-pmix").exists()
    assert sample_across_hosts(cluster, jobs, openmpi5, prefix)["job"]["via"] == "ssh"
    report = host.run(prefix / "bin/ranktree", "report", "--format", "json").json
    assert report["diagnosis"]["suspects"] == "1"


def test_the_prefix_has_its_parts_and_leaves_a_real_padb_alone(installed):
    prefix, staged = installed
    files = files_under(prefix)
    assert {name for name in files if name.startswith("bin/")} == {"bin/ranktree"}
    assert files >= {"libexec/ranktree/ranktree-agent", "share/ranktree/models.conf",
                     "share/man/man1/ranktree.1", "share/bash-completion/completions/ranktree"}
    assert (prefix / "libexec/ranktree/padb").resolve() == prefix / "bin/ranktree"
    assert files_under(staged) == {f"opt/site tools/{name}" for name in files}


def test_compute_nodes_need_none_of_the_front_ends_libraries(installed, host):
    prefix = installed[0]
    agent = libraries_of(host, prefix / "libexec/ranktree/ranktree-agent")
    assert "libc.so" in agent
    assert not re.search("ncurses|tinfo|pmix|pcre2|capstone|libunwind|libmpi", agent)
    assert not re.search("pmix|capstone|libmpi", libraries_of(host, prefix / "bin/ranktree"))


def test_the_module_file_finds_a_moved_prefix_through_a_link(installed, host, scratch):
    prefix = installed[0]
    [module] = (prefix / "share/modulefiles/ranktree").iterdir()
    (scratch / "ranktree").mkdir()
    (scratch / "ranktree" / module.name).symlink_to(module)
    script = 'eval "$("$0" sh load ranktree)" && command -v ranktree && ranktree --version'
    said = host.run("sh", "-c", script, require_program("modulecmd"), env={"MODULEPATH": scratch})
    assert said.stdout.splitlines()[0] == str(prefix / "bin/ranktree")
    assert module.name in said.stdout


def test_uninstall_removes_ranktree_and_nothing_else(installed, host, scratch):
    prefix = scratch / "a prefix"
    host.run("cp", "-a", installed[0], prefix)
    others = {"bin/padb", "share/man/man1/other.1"}
    host.run("touch", *others, cwd=prefix)
    make(host, unpack_archive(host, scratch), "uninstall", f"PREFIX={prefix}")
    assert files_under(prefix) == others


def test_missing_libraries_are_named_with_their_packages(host, scratch):
    sources = unpack_archive(host, scratch)
    said = make(host, sources, env={"PKG_CONFIG_LIBDIR": scratch}, expect=2).stderr
    assert re.search("cannot find .*libdw.*libpcre2", said)
    for line in ("apt-get install .*libdw-dev", "dnf install .*elfutils-devel",
                 "conda-forge .*elfutils"):
        assert re.search(line, said)


def test_on_a_cray_the_compiler_wrapper_is_used_only_when_named(host, scratch):
    sources = unpack_archive(host, scratch)
    write_script(scratch / "cc", "exit 1")
    cray = {"PATH": f"{scratch}:/usr/bin:/bin", "CRAYPE_VERSION": "2.7.30"}
    assert re.search("^gcc .* -c src/", make(host, sources, "-n", env=cray).stdout, re.M)
    assert "'cc' does not work" in make(host, sources, "-n", "CC=cc", env=cray, expect=2).stderr


@pytest.mark.extended
@pytest.mark.parametrize("setting", BARE)
def test_each_optional_part_can_be_left_out_alone(cluster, jobs, openmpi5, scratch, setting):
    sources = unpack_archive(cluster.login, scratch)
    prefix, said = install_and_move(cluster.login, sources, *QUICK, setting)
    assert said.count("without ") == 1
    sample_across_hosts(cluster, jobs, openmpi5, prefix)


@pytest.mark.extended
def test_conda_forge_alone_builds_a_prefix_that_needs_no_activation(cluster, jobs, openmpi5,
                                                                    scratch):
    host = cluster.login
    sources = unpack_archive(host, scratch)
    listed = host.run(sources / "scripts/install-packages", "--list", "build", "optional").stdout
    packages = re.search("-c conda-forge (.*)", listed)[1]
    assert packages in re.sub(r"\\\n +", "", (ROOT / "docs/guide/install.md").read_text())
    conda = conda_environment("build", *packages.split())
    active = {"PATH": f"{conda}/bin:/usr/bin:/bin", "CONDA_PREFIX": conda}
    prefix, _ = install_and_move(host, sources, "-j2", "WERROR=1", env=active)
    assert f"{conda}/lib/libdw" in libraries_of(host, prefix / "libexec/ranktree/ranktree-agent")
    sample_across_hosts(cluster, jobs, openmpi5, prefix)


@pytest.mark.extended
def test_the_compiler_and_c_library_of_rhel_8_build_a_working_prefix(cluster, jobs, openmpi5,
                                                                     scratch):
    host = cluster.login
    conda = conda_environment("gcc8", "gcc_linux-64=8", "sysroot_linux-64=2.28", "elfutils",
                              "liblzma-devel", "zlib", "ncurses", "pcre2", "pkg-config")
    prefix, _ = install_and_move(
        host, unpack_archive(host, scratch), "-j2", "CC=x86_64-conda-linux-gnu-gcc",
        env={"PATH": f"{conda}/bin:/usr/bin:/bin", "CONDA_PREFIX": conda})
    needs = host.run("objdump", "-p", prefix / "bin/ranktree",
                     *(prefix / "libexec/ranktree").glob("*ranktree*")).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
    sample_across_hosts(cluster, jobs, openmpi5, prefix)
