"""Runs the chosen rows, prints their tables, and rewrites docs/performance.md and its chart."""

import argparse
import importlib
import shutil
import sys
import time

from peers import chart, engines, instruction_set, measure, report, results, rows

GROUPS = [*report.TITLES, "engines"]
BUDGET, QUICK_BUDGET = 0.3, 0.02
"""The time budget of each side, in seconds."""


def matches_pattern(pattern: str, group: str, row: rows.Row) -> bool:
    pattern_group, _, name = pattern.partition("/")
    return pattern_group == group and name in row.name


def publish(tables: dict[str, list[rows.Row]]) -> None:
    """Rewrites the document and the chart from the saved results."""
    saved = {
        group: [row_result for row in table for row_result in results.load(group, row)]
        for group, table in tables.items()
    }
    report.publish(saved, engines.load_saved())
    charted = [
        o for row_results in saved.values() for o in row_results if o.chart and o.fastest_peer()
    ]
    chart.CHART.write_text(chart.draw_svg(charted), encoding="utf-8")
    missing = [g for g, table in tables.items() if not all(results.load(g, row) for row in table)]
    if missing := missing + ([] if engines.load_saved() else ["engines"]):
        print(f"\n{report.DOCUMENT} still lacks rows of: {' '.join(missing)}")


def run_rows(selected: list[tuple[str, rows.Row]], quick: bool) -> list[str]:
    """Measures and prints the rows, and returns the error messages."""
    start, errors = time.monotonic(), []
    row_results: dict[str, list[rows.RowResult]] = {}
    for group, row in selected:
        print(f"{time.monotonic() - start:4.0f} s  {group}/{row.name}", file=sys.stderr)
        try:
            row_result = rows.run(row, QUICK_BUDGET if quick else BUDGET)
        except measure.ProcessError as failure:
            errors.append(f"{group}/{row.name}: {failure}")
            continue
        if any(rows.DIFFERENT in cell.note for cell in row_result.others):
            errors.append(f"{group}/{row.name}: the outputs differ")
        if not quick:
            results.save(group, row_result)
        row_results.setdefault(group, []).append(row_result)
    for group, table in row_results.items():
        print(f"\n{group}\n\n{report.format_table(group, table)}")
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(prog="peers", description=__doc__)
    parser.add_argument("only", nargs="*", help="a group, or group/part of a row's name")
    parser.add_argument("--quick", action="store_true", help="few calls, no slow rows, no saving")
    parser.add_argument("--resume", action="store_true", help="skip rows that have a saved result")
    parser.add_argument("--prepare", action="store_true", help="only build, and make the inputs")
    parser.add_argument("--avx2", action="store_true", help="disable AVX-512 in every library")
    options = parser.parse_args()
    if options.avx2:
        instruction_set.disable_avx512()

    tables = {g: importlib.import_module(f"peers.groups.{g}").ROWS for g in report.TITLES}
    all_rows = [(group, row) for group, table in tables.items() for row in table]
    for pattern in options.only:
        if pattern != "engines" and not any(matches_pattern(pattern, *pair) for pair in all_rows):
            parser.error(f"no row matches {pattern!r}; the groups are {', '.join(GROUPS)}")
    is_short = options.quick and not options.only
    selected = [
        (group, row)
        for group, row in all_rows
        if any(matches_pattern(pattern, group, row) for pattern in options.only or GROUPS)
        and not (is_short and row.slow)
        and not (options.resume and results.load(group, row, instruction_set.detect()))
    ]
    with_engines = "engines" in (options.only or GROUPS) and not (
        is_short or (options.resume and engines.load_saved())
    )

    measure.SCRATCH.mkdir(parents=True)
    try:
        for _, row in selected:
            row.prepare()
        if with_engines:
            engines.prepare()
        if options.prepare:
            return
        errors = run_rows(selected, options.quick)
    finally:
        shutil.rmtree(measure.SCRATCH)
    if with_engines:
        engines.run(keep=not options.quick)
    if not options.quick:
        publish(tables)
    if errors:
        sys.exit("\n".join(errors))


main()
