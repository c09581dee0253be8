"""Run benchmarks, each in a process of its own, and rewrite their tables in the docs."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.page import all_tables, measured_table, replace_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "docs/performance.md", ROOT / "docs/methods.md", ROOT / "benchmarks/README.md"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of data sets that README.md describes.")
    parser.add_argument("names", nargs="*", help="The tables to run, or how their names begin. Default: all.")
    parser.add_argument("--print", action="store_true", help="Print the tables and leave the docs alone.")
    arguments = parser.parse_args()
    chosen = [name for name in all_tables() if name.startswith(tuple(arguments.names) or "")]
    if not chosen:
        parser.error(f"the tables are {', '.join(all_tables())}")
    for name in chosen:
        start = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            text = process.submit(measured_table, name, arguments.data.resolve()).result()
        print(f"{text}\n\n({name} took {time.perf_counter() - start:.0f} s)\n", flush=True)
        if not arguments.print:
            page = next((own for own in PAGES if f"<!-- {name} -->" in own.read_text("utf-8")), PAGES[0])
            page.write_text(replace_table(page.read_text("utf-8"), name, text), "utf-8")


if __name__ == "__main__":
    main()
