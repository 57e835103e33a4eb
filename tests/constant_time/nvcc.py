"""The PTX of a CUDA file for sm_90, the first architecture whose kernels have `await_operands`."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
OUTPUT = ROOT / "build/constant_time"
KERNELS = ROOT / "kernels"
TARGET = ROOT / (os.environ.get("CARGO_TARGET_DIR") or "target")
NVCC = DEPS / f"nvcc-{os.environ.get('SEALJET_CUDA_VERSION') or 'auto'}/bin/nvcc"


def ptx_of_kernels(source: Path) -> Path:
    """What cmake/kernels has left of a file in kernels/. A build for older GPUs alone leaves no such PTX."""
    inputs = [source, NVCC, KERNELS / "nvcc.options", ROOT / "cmake/kernels/CMakeLists.txt", *KERNELS.glob("*/*.cuh")]
    changed = max(path.stat().st_mtime_ns for path in inputs)
    for path in TARGET.glob(f"native/kernels-*/build/intermediates/{source.stem}.*ptx"):
        if path.stat().st_mtime_ns > changed and "\n.target sm_90\n" in path.read_text():
            return path
    return compile_to_ptx(source)


def compile_to_ptx(source: Path) -> Path:
    """The file is kept, since findings cite its lines."""
    target = OUTPUT / f"{source.stem}.ptx"
    OUTPUT.mkdir(parents=True, exist_ok=True)
    flags = [f"--options-file={KERNELS / 'nvcc.options'}", "-arch=sm_90", f"-I{KERNELS}"]
    subprocess.run([NVCC, *flags, "-ptx", source, "-o", target], check=True)
    return target
