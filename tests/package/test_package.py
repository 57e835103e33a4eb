"""Builds a user's program outside the checkout, in each way that SEAL can be linked. Run through make."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import ClassVar

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
SEAL_SOURCE = ROOT / (os.environ.get("SEAL_DIR") or DEPS / "seal")
[VERSION] = re.findall(r"project\(SEAL VERSION ([\d.]+)", (SEAL_SOURCE / "CMakeLists.txt").read_text())
SERIES = VERSION.rpartition(".")[0]
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))


class Outside(unittest.TestCase):
    """Has a copy of the user's project in a directory of its own."""

    home: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        cls.home = Path(tempfile.mkdtemp(prefix="sealjet-package-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        shutil.copytree(ROOT / "tests/package/consumer", cls.home, dirs_exist_ok=True)

    @classmethod
    def attempt(cls, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        # Through MAKEFLAGS, the outer make's variables would override those of the test.
        environment = {**os.environ, "MAKEFLAGS": "", **variables}
        return subprocess.run(
            command, cwd=cls.home, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    @classmethod
    def call(cls, *command: str | Path, **variables: str) -> str:
        result = cls.attempt(*command, **variables)
        if result.returncode != 0:
            raise AssertionError(f"{shlex.join(map(str, command))} exited with {result.returncode}:\n{result.stdout}")
        return result.stdout

    def failure(self, *command: str | Path, **variables: str) -> str:
        result = self.attempt(*command, **variables)
        self.assertNotEqual(result.returncode, 0, result.stdout)
        return result.stdout

    @classmethod
    def cmake(cls, *options: str) -> None:
        cls.call("cmake", "-S", ".", "-B", "build", *options)
        cls.call("cmake", "--build", "build")

    def build_after_moving(self, prefix: Path, *targets: str) -> str:
        """Moves an install, builds against it in moved_build, and returns what CMake printed while configuring."""
        moved = prefix.rename(self.home / "moved elsewhere")
        output = self.call("cmake", "-S", ".", "-B", "moved_build", f"-DCMAKE_PREFIX_PATH={moved}")
        self.call("cmake", "--build", "moved_build", "--target", *targets)
        return output

    def check_program(self, program: str, **variables: str) -> str:
        """Asserts that the program computes the right result, and does so in sealjet."""
        report = self.home / "statistics.json"
        report.unlink(missing_ok=True)
        output = self.call(self.home / program, SEALJET_BACKEND="cpu", SEALJET_STATS=str(report), **variables)
        self.assertIn("12^2 = 144", output)
        statistics = json.loads(report.read_text())
        self.assertEqual(statistics["backend"], "cpu")
        self.assertGreater(statistics["accelerated_calls"], 0)
        return output


class Tarball(Outside):
    """`make package`, unpacked far from where it was made."""

    prefix: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        output = cls.call("make", "-C", ROOT, "package", SEALJET_SEAL_OPTIONS="-DBUILD_SHARED_LIBS=ON")
        [tarball] = [line.removeprefix("Packed ") for line in output.splitlines() if line.startswith("Packed ")]
        cls.call("tar", "xzf", tarball)
        [cls.prefix] = cls.home.glob("sealjet-*")
        cls.cmake(f"-DCMAKE_PREFIX_PATH={cls.prefix}", f"-DSERIES={SERIES}")

    def pkg_config(self, *arguments: str) -> list[str]:
        return shlex.split(self.call("pkgconf", *arguments, PKG_CONFIG_PATH=str(self.prefix / "lib/pkgconfig")))

    def link(self, program: str, *flags: str | Path) -> None:
        self.call(*CXX, "main.cpp", "build/CMakeFiles/square.dir/square.cpp.o", "-o", program, *flags)

    def test_find_package(self) -> None:
        self.assertIn("transparent: refused", self.check_program("build/static"))

    def test_needs_no_library_beyond_the_runtime(self) -> None:
        needed = [line for line in self.call("readelf", "--dynamic", "build/static").splitlines() if "NEEDED" in line]
        self.assertTrue(needed)
        for line in needed:
            self.assertRegex(line, r"\[(lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux)")

    def test_headers_come_from_the_package(self) -> None:
        headers = self.call(*CXX, "-M", "square.cpp", *self.pkg_config("--cflags", "seal")).split()
        for name in ("seal/seal.h", "gsl/span", "sealjet/sealjet.h"):
            found = {Path(header).resolve() for header in headers if header.endswith(f"/{name}")}
            self.assertEqual(found, {(self.prefix / f"include/SEAL-{SERIES}" / name).resolve()})

    def test_no_text_file_names_the_checkout(self) -> None:
        texts = [path for path in self.prefix.rglob("*") if path.suffix in (".h", ".cmake", ".pc")]
        self.assertEqual([path for path in texts if f"{ROOT}/".encode() in path.read_bytes()], [])

    def test_licences_of_all_that_the_archive_holds(self) -> None:
        licences = self.prefix / "share/licenses/sealjet"
        owners = {"LICENSE": "sealjet", "LICENSE.SEAL": "Microsoft", "gsl/LICENSE": "Microsoft"}
        for name, owner in {**owners, "zlib/LICENSE": "Adler", "zstd/LICENSE": "Meta"}.items():
            self.assertIn(owner, (licences / name).read_text())
        # The installed archive has all of these in one member.
        members = self.call("ar", "t", TARGET / "release/libsealjet.a")
        standard = Path(self.call("rustc", "--print=target-libdir").strip())
        crates = {
            name.replace("_", "?")
            for name, suffix in re.findall(r"(?m)^(\w+)-([0-9a-f]{16})\..*\.rcgu\.o$", members)
            if name != "sealjet" and not (standard / f"lib{name}-{suffix}.rlib").exists()
        }
        self.assertIn("cxx", crates)
        self.assertEqual({name for name in crates if not list(licences.glob(f"crates/{name}-[0-9]*/*"))}, set())

    def test_another_series_is_not_accepted(self) -> None:
        remedies = {"4.9": "SEAL_DIR=", "3.7": "SEAL_VERSION=3.7", "4.0.0": "SEAL_VERSION=4.0"}
        for series, remedy in remedies.items():
            if not series.startswith(SERIES):
                options = [f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DSERIES={series}"]
                output = self.failure("cmake", "-S", ".", "-B", "other", *options)
                self.assertIn("not accepted", output)
                self.assertIn(remedy, output)

    def test_archive_in_a_shared_object(self) -> None:
        self.check_program("build/plugin_host")

    def test_archive_by_path(self) -> None:
        self.link("by_path", self.prefix / f"lib/libseal-{SERIES}.a", "-pthread", "-ldl")
        self.check_program("by_path")

    def test_pkg_config(self) -> None:
        self.link("by_pkg_config", *self.pkg_config("--libs", "seal"))
        self.check_program("by_pkg_config")

    def test_shared_library(self) -> None:
        self.assertIn(f"[libseal.so.{SERIES}-sealjet]", self.call("readelf", "--dynamic", "build/shared"))
        self.check_program("build/shared")

    def test_shared_library_has_all_that_the_headers_call(self) -> None:
        flags = self.pkg_config("--cflags", "--libs", "seal_shared")
        self.call(*CXX, "-fkeep-inline-functions", "-fPIC", "-shared", "-Wl,-z,defs", "every_inline.cpp", *flags)

    def test_nothing_has_the_name_that_programs_for_stock_seal_load(self) -> None:
        names = {path.name for path in self.prefix.glob("lib/libseal.so*")}
        self.assertEqual(names, {"libseal.so", f"libseal.so.{SERIES}-sealjet", f"libseal.so.{VERSION}-sealjet"})

    def test_shared_library_refuses_an_object_for_stock_seal(self) -> None:
        (self.home / "stock.cpp").write_text("#include <seal/plaintext.h>\nint main() { seal::Plaintext plain; }\n")
        flags = [f"-I{SEAL_SOURCE}/native/src", *self.pkg_config("--cflags", "--libs", "seal_shared")]
        self.assertIn("compiled_against_stock_SEAL_headers", self.failure(*CXX, "stock.cpp", *flags))

    def test_doctor(self) -> None:
        self.assertIn(VERSION, self.call(self.prefix / "bin/sealjet", "doctor"))

    def test_plan_from_c(self) -> None:
        flags = [f"-I{self.prefix}/include/SEAL-{SERIES}", *self.pkg_config("--libs", "seal_shared")]
        self.call(*CC, "-std=c99", ROOT / "tests/tools/plan_test.c", "-o", "plan", *flags)
        self.call(self.home / "plan", "cpu", LD_LIBRARY_PATH=str(self.prefix / "lib"))

    def test_shared_library_by_pkg_config(self) -> None:
        self.link("shared_by_pkg_config", *self.pkg_config("--libs", "seal_shared"))
        self.check_program("shared_by_pkg_config", LD_LIBRARY_PATH=str(self.prefix / "lib"))


class Install(Outside):
    """`make install` as a packager runs it, and then moved to a path with a space."""

    def test_destdir_and_moving(self) -> None:
        destination = [f"DESTDIR={self.home}/root", "PREFIX=/opt/sealjet", "PROGRAMS=off"]
        self.call("make", "-C", ROOT, "install", *destination, SEALJET_SEAL_OPTIONS="-DBUILD_SHARED_LIBS=ON")
        output = self.build_after_moving(self.home / "root/opt/sealjet", "static", "shared")
        self.assertIn("transparent check: ON, C++17: ON", output)
        self.check_program("moved_build/static")
        self.check_program("moved_build/shared")

        search = str(self.home / "moved elsewhere/lib/pkgconfig")
        flags = shlex.split(self.call("pkgconf", "--cflags", "--libs", "seal", PKG_CONFIG_PATH=search))
        self.call(*CXX, "main.cpp", "square.cpp", "-o", "by_pkg_config", *flags)
        self.check_program("by_pkg_config")


class Version(Outside):
    """The package in SEALJET_PREFIX has the version of the SEAL tree that it was built from."""

    prefix = ROOT / os.environ.get("SEALJET_PREFIX", "build/prefix")

    def test_cmake(self) -> None:
        options = [f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DSERIES={VERSION};EXACT"]
        self.call("cmake", "-S", ".", "-B", "build", *options)
        self.call("cmake", "--build", "build", "--target", "static")
        self.assertIn(f"SEAL {VERSION}\n", self.check_program("build/static"))

    def test_pkg_config(self) -> None:
        found = self.call("pkgconf", "--modversion", "seal", PKG_CONFIG_PATH=str(self.prefix / "lib/pkgconfig"))
        self.assertEqual(found.strip(), VERSION)

    def test_file_names(self) -> None:
        for name in (f"lib/libseal-{SERIES}.a", f"lib/cmake/SEAL-{SERIES}", f"include/SEAL-{SERIES}/seal/seal.h"):
            self.assertTrue((self.prefix / name).exists(), name)


class Series(Outside):
    """SEAL_VERSION fetches a tree of that series, and builds on it."""

    def test_each_series(self) -> None:
        for typed, version in {"3.7": "3.7.1", "v4.0.0": "4.0.0"}.items():
            settings = ["CUDA=off", "SEAL_DIR=", f"SEAL_VERSION={typed}"]
            self.call("make", "-C", ROOT, "setup", *settings)
            tree = DEPS / f"seal-{version[:3]}"
            self.assertIn(f"project(SEAL VERSION {version} ", (tree / "CMakeLists.txt").read_text())
            commands = self.call("make", "-C", ROOT, "--dry-run", "test-seal", *settings)
            self.assertIn(f'SEAL_DIR="{tree}"', commands)


class Subdirectory(Outside):
    """add_subdirectory of this checkout, reusing what it has built."""

    def test_add_subdirectory_and_install(self) -> None:
        self.cmake(f"-DCHECKOUT={ROOT}", f"-DSEALJET_DEPS={DEPS}", f"-DSEALJET_TARGET_DIR={TARGET}")
        self.check_program("build/static")
        self.check_program("build/unqualified")
        self.call("cmake", "--install", "build", "--prefix", "installed")
        self.build_after_moving(self.home / "installed", "static")
        self.check_program("moved_build/static")


class Fetched(Outside):
    """FetchContent of the last commit, with other options. It builds everything anew, without the kernels."""

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        commit = cls.call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        source = [f"-DREPOSITORY={ROOT.as_uri()}", f"-DCOMMIT={commit}", f"-DSEALJET_DEPS={DEPS}", "-DSEALJET_CUDA=OFF"]
        cls.cmake(*source, "-DSEAL_THROW_ON_TRANSPARENT_CIPHERTEXT=OFF", "-DSEAL_BUILD_SEAL_C=ON")

    def test_options_reach_seal(self) -> None:
        self.assertIn("transparent: allowed", self.check_program("build/static"))

    def test_install_keeps_the_options_and_the_c_api(self) -> None:
        self.call("cmake", "--install", "build", "--prefix", "installed")
        self.assertIn("transparent check: OFF", self.build_after_moving(self.home / "installed", "static", "c_api"))
        self.assertIn("transparent: allowed", self.check_program("moved_build/static"))
        self.check_program("moved_build/c_api")

    def test_c_api_shared_and_static(self) -> None:
        for static in (False, True):
            self.cmake(f"-DSEAL_BUILD_STATIC_SEAL_C={'ON' if static else 'OFF'}")
            self.assertEqual("[libsealc.so" in self.call("readelf", "--dynamic", "build/c_api"), not static)
            self.check_program("build/c_api")


class Conan(Outside):
    """The recipe in a cache of its own, for another series and with one of SEAL's options. It builds everything anew."""

    def conan(self, *arguments: str | Path) -> None:
        variables = {"PYTHONPATH": str(DEPS / "conan"), "CONAN_HOME": str(self.home / "cache")}
        self.call(sys.executable, "-m", "conans.conan", *arguments, **variables)

    def test_a_cmake_project_finds_the_package(self) -> None:
        chosen = ("cuda=False", "seal_version=4.0", "throw_on_transparent_ciphertext=False")
        options = ["--no-remote", *(f"--options=sealjet/*:{option}" for option in chosen)]
        self.conan("profile", "detect")
        self.conan("create", ROOT, *options)
        generators = ["--generator=CMakeToolchain", "--generator=CMakeDeps", "--output-folder=conan"]
        self.conan("install", "--requires=sealjet/[*]", *options, *generators)
        toolchain = ["--toolchain", str(self.home / "conan/conan_toolchain.cmake"), "-DCMAKE_BUILD_TYPE=Release"]
        self.call("cmake", "-S", ".", "-B", "build", "-DSERIES=4.0", *toolchain)
        self.call("cmake", "--build", "build", "--target", "static")
        output = self.check_program("build/static")
        self.assertIn("SEAL 4.0.0\n", output)
        self.assertIn("transparent: allowed", output)


class Crate(Outside):
    """A Rust program that wants plans alone, with nothing fetched: no SEAL, no CMake and no nvcc."""

    def test_plan_without_default_features(self) -> None:
        crate = self.home / "crate"
        dependency = f'sealjet = {{ path = "{ROOT}", default-features = false }}'
        (crate / "Cargo.toml").write_text(f'[package]\nname = "user"\nedition = "2024"\n[dependencies]\n{dependency}\n')
        # The same versions as the checkout's, which cargo has already.
        shutil.copy(ROOT / "Cargo.lock", crate)
        # The checkout's target directory has the dependencies compiled.
        variables = {"SEALJET_DEPS": str(self.home / "nothing"), "CARGO_TARGET_DIR": str(TARGET)}
        options = ["--manifest-path", str(crate / "Cargo.toml"), "--message-format=json"]
        output = self.call("cargo", "run", *options, **variables)
        self.assertIn("(1 + 2x)(3 + x^3) = [1, 6, 0, 1]", output)

        messages = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        [script] = [message for message in messages if "out_dir" in message and "path+" in message["package_id"]]
        # Each native project leaves its archive or its fatbins there.
        outputs = [path for path in Path(script["out_dir"]).rglob("*") if path.suffix in (".a", ".fatbin")]
        self.assertEqual((script["linked_libs"], outputs), ([], []))


class Refusals(Outside):
    """What can't be built stops the build, by name."""

    def error(self, **variables: str) -> str:
        options = ["--manifest-path", str(ROOT / "Cargo.toml"), "--no-default-features", "--features", "seal"]
        return self.failure("cargo", "check", *options, **variables)

    def test_unsupported_version(self) -> None:
        for version in ("3.5.9", "4.5.0"):
            (self.home / "CMakeLists.txt").write_text(f"project(SEAL VERSION {version} LANGUAGES CXX)\n")
            self.assertIn(f"SEAL {version} is not supported", self.error(SEAL_DIR=str(self.home)))

    def error_of_fork(self, old: str, new: str) -> str:
        fork = shutil.copytree(SEAL_SOURCE, self.home / self.id())
        evaluator = fork / "native/src/seal/evaluator.cpp"
        evaluator.write_text(evaluator.read_text().replace(old, new))
        return self.error(SEAL_DIR=str(fork))

    def test_missed_anchor(self) -> None:
        error = self.error_of_fork("negate_inplace", "renamed")
        self.assertRegex(error, r"evaluator\.cpp: the anchor `.*negate_inplace")

    def test_parameter_that_a_hook_would_ignore(self) -> None:
        error = self.error_of_fork("Evaluator::square_inplace(", "Evaluator::square_inplace(bool lazily, ")
        self.assertRegex(error, r"evaluator\.cpp: the anchor `.*square_inplace")

    def test_a_series_that_no_registry_has(self) -> None:
        self.assertRegex(self.failure("make", "-C", ROOT, "setup", "SEAL_VERSION=3.6"), "No registry .* SEAL_DIR")

    def test_a_series_beside_a_tree(self) -> None:
        self.assertIn("not both", self.failure("make", "-C", ROOT, "setup", "SEAL_VERSION=4.0", "SEAL_DIR=tree"))

    def test_unknown_option(self) -> None:
        error = self.error(SEALJET_SEAL_OPTIONS="-DSEAL_USE_ZSDT=OFF")
        self.assertIn("has no option SEAL_USE_ZSDT", error)


if __name__ == "__main__":
    unittest.main()
