# For Spack 1.0 or later, which has never run it. docs/guide/install.md says how to use it.
import os

from spack_repo.builtin.build_systems.makefile import MakefilePackage

from spack.package import depends_on, variant, version


class Ranktree(MakefilePackage):
    """Names the stuck ranks of a hung MPI job, and says why."""

    url = f"file://{os.getcwd()}/ranktree-0.2.0.tar.gz"
    manual_download = True

    version("0.2.0")

    variant("pmix", default=True, description="Reach Open MPI 5 jobs through PMIx")
    variant("capstone", default=True, description="Read the arguments of MPI calls")
    variant("libunwind", default=True, description="Follow stacks where unwind tables end")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("elfutils")
    depends_on("ncurses")
    depends_on("pcre2")
    depends_on("zlib-api")
    depends_on("pmix@4.2:", when="+pmix")
    depends_on("capstone@4:", when="+capstone")
    depends_on("libunwind", when="+libunwind")

    @property
    def build_targets(self):
        return [f"WITH_{part.upper()}={int(self.spec.satisfies('+' + part))}"
                for part in ("pmix", "capstone", "libunwind")]

    @property
    def install_targets(self):
        return ["install", f"PREFIX={self.prefix}", *self.build_targets]
