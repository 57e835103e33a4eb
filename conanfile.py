"""The Conan 2 recipe. `conan create .` puts the package in the local cache, where it stands in for SEAL's."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import build_jobs
from conan.tools.files import copy

# Each is SEAL's CMake option of that name, in capitals and after `SEAL_`, with SEAL's default.
SEAL_SWITCHES = {
    "avoid_branching": False,
    "build_seal_c": False,
    "throw_on_transparent_ciphertext": True,
    "use_gaussian_noise": False,
    "use_intrin": True,
    "use_msgsl": True,
    "use_zlib": True,
    "use_zstd": True,
}


class Sealjet(ConanFile):  # type: ignore[misc]  # Conan has no type annotations.
    name = "sealjet"
    version = "0.1.0"
    provides = "seal"
    description = "Microsoft SEAL with a bit-exact GPU and SIMD backend"
    license = "MIT"
    package_type = "library"
    # Conan replaces these two declarations with objects of its own. SEAL is always built in Release mode.
    settings: Any = "os", "arch", "compiler"
    options: Any = {
        "shared": [True, False],
        "cuda": [True, False],
        "cuda_archs": [None, "ANY"],
        "cuda_version": ["auto", "12", "13"],
        "seal_version": ["3.7", "4.0", "4.1"],
        **{name: [True, False] for name in SEAL_SWITCHES},
    }
    default_options = {
        "shared": False,
        "cuda": True,
        "cuda_archs": None,
        "cuda_version": "auto",
        "seal_version": "4.1",
        **SEAL_SWITCHES,
    }
    exports_sources = (
        *("Cargo.*", "LICENSE", "Makefile", "*.mk", "*.rs", "!target/*", "!build/*", "!.deps/*"),
        *(f"{folder}/*" for folder in ("cli", "cmake", "cpp", "kernels", "scripts", "seal_patch")),
    )

    def validate(self) -> None:
        if self.settings.os != "Linux":
            raise ConanInvalidConfiguration("sealjet builds on Linux only")

    def seal_options(self) -> list[str]:
        # A default is left unsaid, since an older SEAL may lack that option.
        changed = [name for name, default in SEAL_SWITCHES.items() if bool(self.options.get_safe(name)) != default]
        options = [f"-DSEAL_{name.upper()}={'OFF' if SEAL_SWITCHES[name] else 'ON'}" for name in changed]
        return options + (["-DBUILD_SHARED_LIBS=ON"] if self.options.shared else [])

    def build(self) -> None:
        variables = {
            "PREFIX": Path(self.build_folder, "prefix"),
            "JOBS": build_jobs(self),
            "BENCH": "off",
            "CUDA": "on" if self.options.cuda else "off",
            "SEAL_DIR": "",
            "SEAL_VERSION": self.options.seal_version,
            "SEALJET_CUDA_ARCHS": self.options.cuda_archs or "",
            "SEALJET_CUDA_VERSION": self.options.cuda_version,
            "SEALJET_SEAL_OPTIONS": " ".join(self.seal_options()),
        }
        self.run(shlex.join(["make", "install", *(f"{name}={value}" for name, value in variables.items())]))

    def package(self) -> None:
        copy(self, "*", Path(self.build_folder, "prefix"), self.package_folder)

    def package_info(self) -> None:
        series = self.options.seal_version
        # CMake takes the package's own files, which have SEAL's version, targets and variables.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = [f"lib/cmake/SEAL-{series}"]
        self.cpp_info.set_property("pkg_config_name", "seal")
        self.cpp_info.includedirs = [f"include/SEAL-{series}"]
        self.cpp_info.libs = ["seal" if self.options.shared else f"seal-{series}"]
        self.cpp_info.system_libs = ["pthread", "dl"]
