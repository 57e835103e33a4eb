"""Compiles CUDA to PTX with the build's compiler and the flags of cmake/kernels/CMakeLists.txt."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
OUTPUT = ROOT / "build/constant_time"


def compile_to_ptx(source: Path) -> Path:
    """The file is kept, since findings cite its lines."""
    nvcc = shutil.which("nvcc") or DEPS / "cuda/nvidia/cu13/bin/nvcc"
    target = OUTPUT / f"{source.stem}.ptx"
    OUTPUT.mkdir(parents=True, exist_ok=True)
    flags = ["-std=c++17", "-O3", "--fmad=false", "-arch=sm_90", f"-I{ROOT / 'kernels'}"]
    subprocess.run([nvcc, *flags, "-ptx", source, "-o", target], check=True)
    return target
