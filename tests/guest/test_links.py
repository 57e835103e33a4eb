"""Links the staged archive beside other code. Run through make, once tests/guest is built."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
STOCK_HEADERS = ROOT / (os.environ.get("SEAL_DIR") or DEPS / "seal") / "native/src"
PREFIX = ROOT / "build/prefix"
[ARCHIVE] = PREFIX.glob("lib/libseal-*.a")
[HEADERS] = PREFIX.glob("include/SEAL-*")
CXX = shlex.split(os.environ.get("CXX", "c++"))
LIBRARIES: list[str | Path] = [ARCHIVE, "-pthread", "-ldl"]

# It declares one of SEAL's classes, as a program's own headers may.
PROGRAM = """
namespace seal { class Ciphertext; }
int size_of(const seal::Ciphertext &);
#include <seal/ciphertext.h>
int size_of(const seal::Ciphertext &ciphertext) { return static_cast<int>(ciphertext.save_size() == 0); }
extern "C" int other_library() __attribute__((weak));
int main() { return size_of(seal::Ciphertext()) + (other_library != nullptr ? other_library() : 0); }
"""

RUST = """
#[unsafe(no_mangle)]
pub extern "C" fn other_library() -> i32 {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).map_or(0, |()| 1)
}
"""


class Links(unittest.TestCase):
    home: Path

    @classmethod
    def setUpClass(cls) -> None:
        home = tempfile.TemporaryDirectory(prefix="sealjet-links-")
        cls.addClassCleanup(home.cleanup)
        cls.home = Path(home.name)
        (cls.home / "program.cpp").write_text(PROGRAM)
        cls.call(*CXX, "-std=c++17", "-fPIC", f"-I{HEADERS}", "-c", "program.cpp")

    @classmethod
    def call(cls, *command: str | Path, fails: bool = False) -> str:
        result = subprocess.run(command, cwd=cls.home, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if (result.returncode != 0) != fails:
            raise AssertionError(f"{shlex.join(map(str, command))} exited with {result.returncode}:\n{result.stdout}")
        return result.stdout

    def link_and_run(self, *arguments: str | Path) -> int:
        """Returns the program's size."""
        self.assertEqual(self.call(*CXX, "-s", "program.o", *arguments, "-o", "program"), "")
        self.call("./program")
        return (self.home / "program").stat().st_size

    def test_object_for_stock_seal_is_refused(self) -> None:
        (self.home / "stock.cpp").write_text("#include <seal/ciphertext.h>\nvoid make() { seal::Ciphertext c; }\n")
        # The package supplies only config.h and GSL.
        self.call(*CXX, "-std=c++17", "-fPIC", f"-I{STOCK_HEADERS}", f"-I{HEADERS}", "-c", "stock.cpp")
        # Nothing calls it, and the linker has seen all its inline functions in program.o already.
        for options in (["-Wl,--gc-sections"], ["-shared"]):
            error = self.call(*CXX, *options, "program.o", "stock.o", *LIBRARIES, fails=True)
            self.assertIn("compiled_against_stock_SEAL_headers", error)

    def test_beside_rust_with_lto(self) -> None:
        (self.home / "other.rs").write_text(RUST)
        self.call("rustc", "--edition=2024", "--crate-type=staticlib", "-Clto", "-Copt-level=1", "other.rs")
        self.link_and_run("-Wl,--undefined=other_library", "libother.a", *LIBRARIES)

    def test_whole_archive_beside_all_of_zlib_and_zstd(self) -> None:
        archives = [ARCHIVE, PREFIX / "checks/libz.a", PREFIX / "checks/libzstd.a"]
        self.link_and_run("-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive", "-pthread", "-ldl")

    def test_unused_code_is_dropped(self) -> None:
        self.link_and_run(*LIBRARIES, "-Wl,--gc-sections,-Map=map")
        dropped = (self.home / "map").read_text().partition("Discarded input sections")[2].partition("Memory Conf")[0]
        self.assertRegex(dropped, r"\.text\.\S*evaluate")
        self.assertRegex(dropped, r"\.text\.ZSTD_")

    def test_every_global_symbol_is_ours_or_cpp(self) -> None:
        table = self.call("readelf", "--wide", "--symbols", ARCHIVE)
        names = set(re.findall(r"(?m) (?:GLOBAL|WEAK) +\w+ +\d+ (\S+)$", table))
        self.assertGreater(len(names), 500)
        # The C functions are SEAL's hashes, which stock SEAL exports too.
        allowed = re.compile(r"_Z|.*sealjet|DW\.ref\.(_Z|__gxx)|__clang_|blake2|shake|sha3_")
        of_rust = re.compile(r".*cxxbridge|_ZN.*17h[0-9a-f]{16}E")
        self.assertEqual({name for name in names if not allowed.match(name) or of_rust.match(name)}, set())

    def test_copies_share_no_variable_of_ours(self) -> None:
        # The loader keeps one of each unique symbol for the whole process, even under RTLD_LOCAL.
        table = self.call("readelf", "--wide", "--demangle", "--symbols", ARCHIVE)
        names = set(re.findall(r"(?m) UNIQUE +DEFAULT +\d+ (?:guard variable for )?(.+)$", table))
        self.assertIn("seal::MemoryManager::GetMMProf()::mm_prof", names)
        self.assertEqual({name for name in names if not name.startswith(("seal::", "std::"))}, set())

    def test_every_function_of_the_c_api_is_guarded(self) -> None:
        sources = "".join(path.read_text() for path in PREFIX.glob("checks/c_api/*.cpp"))
        headers = "".join(path.read_text() for path in HEADERS.glob("seal/c/*.h"))
        defined = set(re.findall(r"SEAL_C_FUNC\s+(\w+)\s*\(", sources))
        self.assertNotIn("\ufeff", sources, "a byte-order mark does not compile after the guard's #include")
        self.assertGreater(len(defined), 0.9 * headers.count("SEAL_C_FUNC"))
        self.assertEqual(defined, set(re.findall(r"call_from_c\(\[&\] \{ return unguarded_(\w+)", sources)))


if __name__ == "__main__":
    unittest.main()
