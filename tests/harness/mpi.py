"""The MPIs: how to compile for each, and how to start its jobs."""

import functools
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from .conda import conda_environment
from .programs import COMPILERS, DEFAULT_FLAGS, Source, compile_program, language_of
from .util import Word, require_program

MPI_NAMES = ("openmpi4", "openmpi5", "mpich")

OB1 = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_osc": "^ucx"}
# Without the last two, Open MPI takes UCX only on a host with a fast network.
UCX = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_osc": "^ucx",
       "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
# With NOLOCAL, the ranks of one host talk as those of two hosts would.
NETWORK = {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp"}

# Each stack's library, and the variables that choose its messaging layer.
STACKS: dict[str, tuple[str, dict[str, str]]] = {
    "openmpi4": ("openmpi4", {**OB1, "OMPI_MCA_btl": "self,vader,tcp"}),
    "openmpi5": ("openmpi5", {**OB1, "OMPI_MCA_btl": "self,sm,tcp"}),
    "openmpi4-ucx": ("openmpi4", UCX),
    "openmpi5-ucx": ("openmpi5", UCX),
    "mpich": ("mpich", {}),
    "mpich5": ("mpich5", {}),
    "mpich5-ucx": ("mpich5", {**NETWORK, "MPIR_CVAR_CH4_NETMOD": "ucx"}),
    "mpich5-ofi": ("mpich5", {**NETWORK, "MPIR_CVAR_CH4_NETMOD": "ofi"}),
    "mvapich": ("mvapich", {}),
    "mvapich-ofi": ("mvapich", {**NETWORK, "MPIR_CVAR_CH4_NETMOD": "ofi"}),
    "intel": ("intel", {"I_MPI_FABRICS": "shm"}),
    "intel-ofi": ("intel", {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp"}),
}
DEBIAN_TOOLS = {"openmpi4": "{}.openmpi", "mpich": "{}.mpich"}
CONDA_PACKAGES = {"openmpi5": "openmpi=5", "mpich5": "mpich=5", "mvapich": "mvapich=4",
                  "intel": "impi_rt"}

WRAPPERS = {"c": ("mpicc", "CC"), "c++": ("mpicxx", "CXX"), "fortran": ("mpifort", "FC")}


@dataclass(frozen=True)
class Mpi:
    name: str
    tool_pattern: str
    variables: Mapping[str, str] = field(default_factory=dict, compare=False)
    prefix: str = ""  # of a library from conda-forge

    @property
    def is_open_mpi(self) -> bool:
        return self.name.startswith("openmpi")

    @property
    def launcher(self) -> str:
        return self.tool("mpirun" if self.is_open_mpi else "mpiexec")

    def tool(self, name: str) -> str:
        return require_program(self.tool_pattern.format(name))

    def compile(self, *sources: Source, flags: str = DEFAULT_FLAGS, compiler: str = "",
                name: str = "") -> Path:
        """compile_program through this MPI's wrapper; `compiler` is what the wrapper runs."""
        language = language_of(sources[0])
        if self.prefix and not self.is_open_mpi:
            flags += f" -Wl,-rpath,{self.prefix}/lib -Wl,--allow-shlib-undefined"
        if self.name.startswith("intel"):  # it comes without headers, and has MPICH's ABI
            headers = f"-I/usr/include/{sysconfig.get_config_var('MULTIARCH')}/mpich"
            return compile_program(*sources, compiler=compiler, name=name,
                                   flags=f"{flags} {headers} {self.prefix}/lib/libmpi.so.12")
        wrapper, variable = WRAPPERS[language]
        prefix = "OMPI" if self.is_open_mpi else "MPICH"
        env = {f"{prefix}_{variable}": require_program(compiler or COMPILERS[language])}
        return compile_program(*sources, flags=flags, compiler=self.tool(wrapper), name=name,
                               env=env)

    def settings(self) -> dict[str, str]:
        """The launcher's variables."""
        return dict(self.variables)

    def launch_words(self, ranks: int, hosts: Sequence[str],
                     env: Mapping[str, Word]) -> list[Word]:
        """The launcher and its options. Ranks fill `hosts` in blocks, leaving no free slot."""
        words: list[Word] = [self.launcher]
        if self.is_open_mpi:
            words += ["--bind-to", "none"] + ([] if hosts else ["--oversubscribe"])
        if hosts:
            share, extra = divmod(ranks, len(hosts))
            slots = [f"{host}:{share + (index < extra)}" for index, host in enumerate(hosts)]
            words += ["--host" if self.is_open_mpi else "-hosts", ",".join(slots[:ranks])]
        for key, value in env.items():
            words += ["-x", f"{key}={value}"] if self.is_open_mpi else ["-genv", key, value]
        return words + ["-n", ranks]


@functools.cache
def get_mpi(name: str) -> Mpi:
    library, variables = STACKS[name]
    if library in DEBIAN_TOOLS:
        return Mpi(name, DEBIAN_TOOLS[library], variables)
    prefix = conda_environment(library, CONDA_PACKAGES[library])
    if library == "intel":
        variables = {**variables, "I_MPI_ROOT": str(prefix), "FI_PROVIDER_PATH": f"{prefix}/lib",
                     "I_MPI_PIN": "0"}
    return Mpi(name, f"{prefix}/bin/{{}}", variables, str(prefix))
