"""Installs packages of conda-forge in a directory, with their licences in licenses/. deps.py runs it with rattler."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, cache: Path, requirements: list[str]) -> None:
    channel = os.environ.get("SEALJET_CONDA_CHANNEL") or "conda-forge"
    gateway, machine = rattler.Gateway(cache / "index"), rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], requirements, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
    for folder in cache.glob("packages/*/info/licenses"):
        shutil.copytree(folder, prefix / "licenses" / folder.parents[1].name.rsplit("-", 2)[0])


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        sys.exit(f"error: {error}\nSEALJET_CONDA_CHANNEL can name a mirror of conda-forge.")
