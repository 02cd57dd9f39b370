"""`python -m benchmarks [suite ...]` times the suites and ranks the results, worst first."""

import argparse
import importlib

from benchmarks.harness import Result

SUITES = [
    "stored",
    "solvers",
    "group_lasso",
    "targets",
    "specialists",
    "many_rows",
    "regularisers",
    "on_the_fly",
    "estimators",
    "losses",
    "reference",
    "theory",
    "startup",
    "features",
    "growth",
]


def row(result: Result) -> str:
    verdict = ""
    if result.target is not None:
        verdict = f"≤ {result.target:.3g}: {'met' if result.ratio <= result.target else 'MISSED'}"
    baseline = f"{result.baseline} ({result.baseline_seconds:.3g} s)"
    cells = result.name, f"{result.seconds:.3g} s", baseline, f"{result.ratio:.3g}", verdict
    return " | ".join([*cells, result.note])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    results = []
    for suite in parser.parse_args().suites:
        print(f"\n{suite}: what | time | baseline | ratio | target | note")
        for result in importlib.import_module(f"benchmarks.{suite}").run():
            print(row(result), flush=True)
            results.append(result)
    print("\nFurthest over their targets")
    targeted = [result for result in results if result.target]
    for result in sorted(targeted, key=lambda result: -result.ratio / result.target)[:10]:
        print(row(result))
    print("\nWithout a target, furthest behind their baselines")
    others = [result for result in results if not result.target]
    for result in sorted(others, key=lambda result: -result.ratio)[:10]:
        print(row(result))


if __name__ == "__main__":
    main()
