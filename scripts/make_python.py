"""Installs a Python that can load TFX into the given folder, from conda-forge. `run` calls this.

TFX's wheels need glibc 2.39. On an older system this Python is linked to conda-forge's own glibc.
"""

import asyncio
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

TFX_GLIBC = (2, 39)
PRELOADED = ("libstdc++.so.6", "librt.so.1")


async def install_packages(prefix: Path, specs: "list[str]") -> None:
    """Installs these conda-forge packages into the folder `prefix`."""
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


def link_to_own_glibc(prefix: Path) -> None:
    """Makes the Python in `prefix` use the glibc that was installed beside it."""
    libraries = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    python = (prefix / "bin/python").resolve()
    # Patch a copy: the original is a hard link into the package cache.
    patched = Path(shutil.copy(python, prefix / "bin/python.patched"))
    loader = ["--set-interpreter", libraries / "ld-linux-x86-64.so.2"]
    search_path = ["--force-rpath", "--set-rpath", f"{libraries}:{prefix / 'lib'}"]
    # Loaded at start, or a wheel with a search path of its own would bring in the system's older ones.
    preloads = [word for name in PRELOADED for word in ("--add-needed", name)]
    for change in (loader, search_path, preloads):
        subprocess.run([prefix / "bin/patchelf", *change, patched], check=True)
    patched.replace(python)


def main(prefix: Path) -> None:
    """Installs Python into `prefix`, with a glibc of its own if the system's is too old for TFX."""
    is_old = tuple(map(int, platform.libc_ver()[1].split(".")[:2])) < TFX_GLIBC
    extras = ["sysroot_linux-64=2.39", "patchelf"] if is_old else []
    asyncio.run(install_packages(prefix, ["python=3.11", "libstdcxx", *extras]))
    if is_old:
        link_to_own_glibc(prefix)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
