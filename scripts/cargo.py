"""Runs cargo and reports where this crate's outputs are."""

import fcntl
import json
import os
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import deps

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / (os.environ.get("CARGO_TARGET_DIR") or "target")


@dataclass
class Outputs:
    version: str
    out_dir: Path
    """What the build script wrote."""
    artifacts: list[Path]
    dependency_sources: dict[tuple[str, str], Path]
    """By name and version."""
    dependency_out_dirs: dict[str, Path]


def name_and_version(package_id: str) -> tuple[str, str]:
    """For a package from a registry, whose identifier ends in #name@version."""
    name, _, version = package_id.rpartition("#")[2].partition("@")
    return name, version


@contextmanager
def exclusive() -> Iterator[None]:
    """Keeps other scripts from building while the caller reads the outputs. Cargo's own lock ends with its build."""
    # Not in the target directory, which cargo marks as a cache only if it creates that itself.
    with open(deps.DEPS / f"target-{zlib.crc32(bytes(TARGET)):08x}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run(command: str, *arguments: str) -> Outputs:
    result = subprocess.run(
        ["cargo", command, "--message-format=json-render-diagnostics", *arguments], cwd=ROOT, stdout=subprocess.PIPE
    )
    if result.returncode != 0:
        sys.exit(result.returncode)
    messages = [json.loads(line) for line in result.stdout.splitlines()]
    # Every dependency comes from a registry.
    ours = [message for message in messages if message.get("package_id", "").startswith("path+")]
    [out_dir] = {message["out_dir"] for message in ours if "out_dir" in message}
    # A package's identifier ends in #version or #name@version.
    version = re.split("[#@]", ours[0]["package_id"])[-1]
    artifacts = [Path(name) for message in ours for name in message.get("filenames", [])]
    theirs = [(name_and_version(message["package_id"]), message) for message in messages if "package_id" in message]
    sources = {crate: Path(message["manifest_path"]).parent for crate, message in theirs if "manifest_path" in message}
    out_dirs = {name: Path(message["out_dir"]) for (name, _), message in theirs if "out_dir" in message}
    return Outputs(version, Path(out_dir), artifacts, sources, out_dirs)
