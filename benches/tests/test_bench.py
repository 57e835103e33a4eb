"""Uses sealjet-bench, which SEALJET_BENCH names, and the report as a user would."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import baselines
import manual
import report
import results
import service_tables
from results import Name

ROOT = Path(__file__).resolve().parents[2]
SMALL_SET = "--set=1024:40,40,41"


def bench(*arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([os.environ["SEALJET_BENCH"], *arguments], capture_output=True, text=True)


def listed(*arguments: str) -> list[str]:
    return bench("--benchmark_list_tests", *arguments).stdout.split()


class BenchTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.folder = Path(directory.name)
        self.json = self.folder / "results.json"

    def measure(self, *arguments: str) -> results.Results:
        self.process = bench(f"--benchmark_out={self.json}", *arguments)
        self.assertEqual(self.process.returncode, 0, self.process.stderr)
        return results.read(self.json)


class CommandLine(BenchTest):
    def test_lists_every_case_once(self) -> None:
        names = listed()
        self.assertEqual(len(names), len(set(names)))
        self.assertIn("cuda/ckks/n15/rotate/queued", names)
        for algorithm in "dit dif flat pease pease_nc six_step stockham korn_lambiotte".split():
            for backend in ("cpu", "cuda"):
                for set_name in ("n10_q30", "n14_q60", "n10_q60_x16384", "n11_q60_x8192"):
                    self.assertIn(f"{backend}/cyclic/{set_name}/{algorithm}/queued", names)

    def test_a_filter_narrows_a_selection(self) -> None:
        names = listed("--selection=quick", "--benchmark_filter=^cpu/ckks/.*/rotate/")
        self.assertEqual(names, [f"cpu/ckks/{name}/rotate/queued" for name in ("n12", "n13", "n14", "n15")])
        self.assertFalse([name for name in listed("--benchmark_filter=-^cuda") if name.startswith("cuda")])

    def test_names_the_cause_of_a_refusal(self) -> None:
        causes = {
            "--set=1024:forty": "'forty' is not a number",
            "--set=1000:40,40,40": "1000 is not a power of two",
            "--set=1024:40,61,40": "'61' is not a number from 2 to 60",
            "--set=1024:40,40": "at least three primes",
            "--polynomials=4": "needs --set",
            "--batch_ms=nan": "'nan' is not a number",
            "--calls=0": "'0' is not a number from 1",
            "--selection=most": "not 'most'",
            "--benchmark_filter=(": "not a regular expression",
            "--benchmark_filter=nothing": "no case matches",
            "--fast": "unknown option --fast",
        }
        for argument, cause in causes.items():
            with self.subTest(argument):
                run = bench(argument)
                self.assertEqual(run.returncode, 1)
                self.assertIn(cause, run.stderr)

    def test_a_case_that_fails_fails_the_run(self) -> None:
        run = bench("--set=1024:5,5,5", "--benchmark_filter=^cpu/cyclic/custom/dit/queued")
        self.assertEqual(run.returncode, 1)
        self.assertIn("FAILED: no prime of 5 bits", run.stderr)

    def test_shows_progress_and_makes_the_calls_asked_for(self) -> None:
        measured = self.measure(SMALL_SET, "--calls=3", "--benchmark_filter=^(off|cpu)/ckks/custom/add/threads:4")
        self.assertEqual([case["calls_per_batch"] for case in measured.cases.values()], [12, 12])
        self.assertRegex(self.process.stdout, r"1/2 off/ckks/.* us\n2/2 cpu/ckks/.*x stock")


class Cases(BenchTest):
    def test_a_users_set_reaches_the_plans_and_the_algorithms(self) -> None:
        families = {"plan", "reduce", "cyclic", "negacyclic", "negacyclic_inverse", "polymul"}
        names = f"^(off|cpu|emulated)/({'|'.join(families)})/custom/.*/queued"
        chosen = [SMALL_SET, "--polynomials=8", f"--benchmark_filter={names}"]
        measured = self.measure(*chosen, "--calls=1")
        self.assertEqual(["/".join(name) for name in measured.cases], listed(*chosen))
        self.assertEqual({name.family for name in measured.cases}, families)
        labels = {
            run["name"].split("/iterations")[0]: run.get("label")
            for run in json.loads(self.json.read_text())["benchmarks"]
        }
        for operation, choice in {"mul_fused": " fused", "mul_unfused": " unfused", "intt_memory": " memory"}.items():
            self.assertIn(choice, labels[f"emulated/plan/custom/{operation}/queued"])

    def test_the_calls_outside_the_evaluator_run_beside_stock_seal(self) -> None:
        measured = self.measure(SMALL_SET, "--calls=2", "--benchmark_filter=^(off|cpu|emulated.*)/.*_client/custom/")
        shared = {"context", "galois_key", "load_seeded_key", "encrypt_symmetric", "decrypt"}
        integer = shared | {"noise_budget", "batch_encode", "batch_decode"}
        for family, operations in {"bfv_client": integer, "bgv_client": integer, "ckks_client": shared}.items():
            for backend in ("cpu", "emulated", "emulated_secrets"):
                timed = {n.operation for n in measured.cases if n[:2] == (backend, family) and measured.speedup(n)}
                self.assertEqual(timed, operations)

    def test_whole_programs_give_stock_seals_results(self) -> None:
        cases = "--benchmark_filter=^(off|cpu|emulated)(_immediate)?/program/custom/"
        measured = self.measure("--set=1024:50,40,40,40,50", "--calls=1", cases)
        programs = {name.operation for name in map(lambda name: Name(*name.split("/")), listed("--selection=programs"))}
        for backend in ("cpu", "cpu_immediate", "emulated", "emulated_immediate"):
            self.assertEqual({n.operation for n in measured.cases if n.backend == backend and measured.speedup(n)}, programs)
        self.assertEqual(len(programs), 6)

    def test_the_prepared_mode_says_if_no_key_was_prepared(self) -> None:
        for primes, label in {3: "no key was prepared", 64: None}.items():
            chain = ",".join(["60"] * primes)
            self.measure(f"--set=1024:{chain}", "--calls=1", "--benchmark_filter=^cpu/ckks/custom/rotate/prepared")
            self.assertEqual([run.get("label") for run in json.loads(self.json.read_text())["benchmarks"]], [label])

    def test_a_lower_level_takes_less_memory(self) -> None:
        measured = self.measure("--calls=1", "--benchmark_filter=^emulated/ckks/n13/rotate/(queued|limbs)")
        top, lower = (counters["peak_device_bytes"] for counters in measured.cases.values())
        self.assertEqual([name.mode for name in measured.cases], ["queued", "limbs:2"])
        self.assertTrue(0 < lower < top)

    def test_each_mode_moves_the_bytes_that_it_says(self) -> None:
        modes = "--benchmark_filter=^(emulated|auto)/ckks/n12/add/(queued|latency|cold|touched|threads:2)"
        measured, ciphertext = self.measure("--calls=10", modes), 2 * 2 * 4096 * 8
        emulated = {name.mode: row for name, row in measured.cases.items() if name.backend == "emulated"}
        moved = {mode: row["bytes_moved"] / ciphertext for mode, row in emulated.items()}
        self.assertEqual(moved, {"queued": 0, "latency": 0, "cold": 30, "touched": 30, "threads:2": 0})
        # Each of the 32 sets has two operands and a result of its own.
        self.assertGreaterEqual(emulated["queued"]["peak_device_bytes"], 32 * 3 * ciphertext)
        self.assertIn(Name("auto", "ckks", "n12", "add", "touched"), measured.cases)

    def test_services_reply_with_stock_seals_bytes(self) -> None:
        cases = "--benchmark_filter=^((off|cpu)/service/custom/.*|emulated/service/custom/.*/threads:1)$"
        measured = self.measure("--set=1024:50,40,40,40,40,50", "--calls=2", cases)
        services = {tuple(name.split("/")[3:]) for name in listed("--selection=services")}
        self.assertEqual(len(services), 14)
        self.assertEqual({name[3:] for name in measured.cases if name.backend == "cpu" and measured.speedup(name)}, services)
        for name, row in measured.cases.items():
            self.assertEqual(row["device_calls"] > 0, name.backend == "emulated", name)
            self.assertTrue(row["first_us"] > 0 and row["peak_mib"] > 1, name)
        # No request repeats another, and each service has one pair of digests whoever computes it.
        labels = {(run["name"].split("/")[3], run["label"]) for run in json.loads(self.json.read_text())["benchmarks"]}
        self.assertEqual(len(labels), len({service for service, _ in services}) + 2, "retrieval has a client a thread")
        self.assertTrue(all(len(set(label.split())) == 3 for _, label in labels), labels)

    def test_the_baselines_transforms_run(self) -> None:
        measured = self.measure("--calls=1", "--benchmark_filter=^emulated/plan/n12/i?ntt_(poly|1limb)/queued")
        self.assertEqual(len(measured.cases), 3)

    def test_memory_prior_tables_are_no_larger_than_carms(self) -> None:
        measured = self.measure("--calls=1", "--benchmark_filter=^emulated/plan/n1[1-7]_l1/ntt_memory/queued")
        for log_degree, kib in baselines.CARM_TABLE_KIB.items():
            size = measured.cases[Name("emulated", "plan", f"n{log_degree}_l1", "ntt_memory")]["table_bytes"]
            self.assertTrue(0 < size <= 1024 * kib, f"{size} bytes at 2^{log_degree}")

    def test_device_memory_is_the_cases_own(self) -> None:
        def peaks(cases: str) -> list[float]:
            measured = self.measure(SMALL_SET, "--calls=2", f"--benchmark_filter=^emulated/({cases})/latency")
            return [counters["peak_device_bytes"] for counters in measured.cases.values()]

        ciphertext = 2 * 2 * 1024 * 8
        for small, operands in {"ckks/custom/ntt": 2 * ciphertext, "plan/custom/ntt": ciphertext / 2}.items():
            [alone] = peaks(small)
            rotation, afterwards = peaks(f"ckks/custom/rotate|{small}")
            self.assertGreaterEqual(alone, operands)
            self.assertGreater(rotation, alone + ciphertext)
            self.assertLess(afterwards, alone + ciphertext)


class Report(BenchTest):
    def write_report(self) -> str:
        subprocess.run([sys.executable, report.__file__, self.json, "--out", self.folder], check=True)
        for chart in self.folder.glob("*.svg"):
            self.assertTrue(ElementTree.parse(chart).findall("{*}circle"), chart)
        return (self.folder / "results.md").read_text(encoding="utf-8")

    def made_up_run(self, selection: str, **settings: str) -> results.Results:
        """Each case takes 50 µs, and stock SEAL a hundred times that. The opt-in for secrets halves the time."""
        self.measure("--calls=1", "--benchmark_filter=^off/ckks/n12/add/queued")
        document = json.loads(self.json.read_text())
        document["context"].update(settings)
        counters = {"run_type": "iteration", "table_bytes": 1024, "peak_device_bytes": 1 << 20, "per_product_ns": 1}
        counters.update(first_us=7000, peak_mib=20.4)
        document["benchmarks"] = [
            {"name": name, "real_time": {"off": 5000, "cuda_secrets": 25}.get(name.split("/")[0], 50), **counters}
            for name in listed(f"--selection={selection}")
        ]
        self.json.write_text(json.dumps(document))
        return results.read(self.json)

    def test_floors_are_the_published_ones(self) -> None:
        names = [Name("cuda", "ckks", set_name, "rotate") for set_name in ("n15", "n15c", "n16", "n17")]
        self.assertEqual([round(baselines.floor(name)) for name in names], [72, 80, 631, 1643])

    def test_the_fastest_rival_may_use_any_method(self) -> None:
        self.assertEqual(baselines.fastest_rival(Name("cuda", "bfv", "n15", "mul")), (506.2, "phantom-hps"))

    def test_the_summaries_fill_every_table_of_the_manual(self) -> None:
        runs = [self.made_up_run(selection, gpu="H100") for selection in ("summary_gpu", "programs", "services")]
        runs += [self.made_up_run("summary_cpu", SEALJET_THREADS="1", SEALJET_SIMD=simd) for simd in manual.SIMD_LEVELS]
        tables = manual.tables(runs, "later: 4.0 s\nlater: 0.5 s\nThe saved results agree bit for bit.\n")
        for name, table in tables.items():
            self.assertTrue(table, name)
            self.assertNotIn("–", str(table), name)
        self.assertIn("| bfv galois_key | n15 | 5 | 0.0500 (100.0×) | 0.0500 (100.0×) | 0.0250 (200.0×) |", str(tables))
        self.assertIn("| later | 4 | 0.500 |", str(tables))
        self.assertIn("takes 0.500 s where stock SEAL takes 4 s (8.0×)", str(tables))
        self.assertIn("| scoring | 16 | 5 | 0.0500 (100.0×) | 0.0500 (100.0×) | 7 (1.0×) | 20 (20) |", str(tables))
        self.assertIn("| scoring | 16 | 7 | 7 | 7 | 20 | 20 |", service_tables.section(runs[2]))
        self.assertIn("| ckks rotate | 50 (1.0×) | 50 (1.3×) |", str(tables["key-switching"]))
        self.assertIn("| ckks rotate | 100.0×, 100.0×, 100.0× |", str(tables["simd-levels"]))
        # Stock SEAL's quoted 955 µs count at n12, and the run's own 5000 at n14, where the quoted time is longer.
        self.assertIn("| ckks mul_relin_rescale | 0.0500 (19.1×; 8.6×) |", str(tables["one-core"]))
        self.assertIn("| 0.0500 (100.0×; 281.2×) |", str(tables["one-core"]))

    def test_the_manual_shows_the_recorded_results(self) -> None:
        tables = manual.tables([results.read(path) for path in sorted(ROOT.glob("docs/results/*.json"))], None)
        paths = (ROOT / "README.md", ROOT / "docs/reference/performance.md")
        pages = "".join(path.read_text(encoding="utf-8") for path in paths)
        self.assertCountEqual(manual.MARKED_TABLE.findall(pages), tables)
        self.assertEqual(manual.refreshed(pages, tables), pages)

    def test_the_readme_charts_the_recorded_services(self) -> None:
        chart, recorded = self.folder / "chart.svg", "docs/results/services.svg"

        def draw(pattern: str) -> str:
            runs = sorted(map(str, ROOT.glob(f"docs/results/{pattern}")))
            command = [sys.executable, report.__file__, *runs, "--chart", str(chart)]
            return subprocess.run(command, capture_output=True, text=True).stderr

        self.assertIn("--chart needs a run of --selection=services", draw("xeon_*.json"))
        self.assertFalse(chart.exists())
        self.assertEqual(draw("*.json"), "")
        self.assertEqual(chart.read_bytes(), (ROOT / recorded).read_bytes())
        self.assertIn(f"]({recorded})", (ROOT / "README.md").read_text(encoding="utf-8"))

        # The chart has the speed-ups of the table's columns for the default settings and for `cpu`, rounded alike.
        table = service_tables.headline(results.read(ROOT / "docs/results/h100_services.json"))
        tabled = [speedup for row in table.splitlines() for speedup in re.findall(r"[\d.]+×", row)[:2]]
        drawing = ElementTree.parse(chart).getroot()
        labels = [label.text or "" for label in drawing.findall("{*}text")]
        self.assertCountEqual([label for label in labels if re.fullmatch(r"\d+\.\d×", label)], tabled)
        # Dark text is legible on a dark page only if the chart's own background lies under all of it.
        background = {"width": drawing.get("width"), "height": drawing.get("height"), "fill": "white"}
        self.assertEqual(drawing[0].attrib, background)

    def test_refreshing_keeps_the_prose_and_refuses_bad_input(self) -> None:
        self.made_up_run("summary_gpu", gpu="H100")
        page = self.folder / "page.md"

        def refresh(table: str, *arguments: str) -> str:
            page.write_text(f"Before.\n<!-- table: {table} -->\nstale\n<!-- end -->\nAfter.\n")
            command = [sys.executable, report.__file__, str(self.json), "--into", str(page), *arguments]
            return subprocess.run(command, capture_output=True, text=True).stderr

        self.assertEqual(refresh("gpu-headline"), "")
        self.assertRegex(page.read_text(encoding="utf-8"), r"(?s)^Before\.\n.*\| 4096, 3 \| 50 \(1\.5×\).*\nAfter\.\n$")
        self.assertNotIn("stale", page.read_text(encoding="utf-8"))
        self.assertIn("there is no table 'fastest'", refresh("fastest"))
        self.assertIn("one successful run", refresh("whole-program", "--demo", str(self.json)))
        self.assertIn("stale", page.read_text())

    def test_reports_a_real_run(self) -> None:
        self.measure("--batch_ms=0.1", "--benchmark_filter=^(off|cpu)/(ckks/n12/add|cyclic/n1[01]_q60/dit)/queued")
        page = self.write_report()
        self.assertEqual({chart.name for chart in self.folder.glob("*.svg")}, {"ckks.svg", "cyclic_cpu.svg"})
        self.assertRegex(page, r"\| dit \| [\d.,]+ \| [\d.,]+ \|")
        self.assertNotIn("other GPU libraries", page)

    def test_the_papers_selections_have_the_papers_cases(self) -> None:
        for backend in ("gpu", "cpu"):
            self.assertLess(set(listed(f"--selection=papers_{backend}")), set(listed(f"--selection={backend}")))
        self.assertLessEqual(set(baselines.PAPERS), set(self.made_up_run("papers_gpu").cases))

    def test_the_gpu_selection_fills_every_table(self) -> None:
        self.made_up_run("gpu")
        page = self.write_report()

        self.assertIn("| ckks rotate | n12 | 5,000 | 50 | 50 | 51.7 | troy | 1.0× | 2.50 | 20 |", page)
        self.assertIn("| ckks rotate | n13 | 5,000 | 50 | 50 | 69.2 | troy | 1.3× |", page)
        kinds = baselines.HEAVY + baselines.POINTWISE + baselines.TRANSFORMS
        rows = re.findall(r"^\| \w+ \w+ \| n1\w+ \|", page.partition("## Every operation")[0], re.MULTILINE)
        self.assertEqual(len(rows), len(kinds) * len(baselines.SETS))
        self.assertIn("| bfv galois_key | n15 | 5 | 0.0500 (100.0×) | 0.0500 (100.0×) | 0.0250 (200.0×) |", page)
        for name in baselines.PAPERS:
            self.assertIn(f"| {'/'.join(name[1:4])} | 50 |", page)
        self.assertIn("| n15_l16 | intt | 50 | 50 | 1 | 0.0625 |", page)
        self.assertRegex(page, r"\| n15 (\| 1 ){8}\| 1, 2, 4, 6, 8, 16, 21, 32 \|")
        self.assertIn("| ckks/n15/rotate | 50 |", page.replace("cuda/", ""))
        self.assertEqual(len(list(self.folder.glob("*.svg"))), 8)


if __name__ == "__main__":
    unittest.main()
