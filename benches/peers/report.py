"""Tables of results, for the terminal and for docs/performance.md."""

import os
import platform
import re
import statistics
import subprocess
from importlib.metadata import version
from pathlib import Path

from peers.rows import RowResult

DOCUMENT = Path("docs/performance.md")
TITLES = {
    "fit": "`Lsi::fit`, first call",
    "shapes": "`Lsi::fit` on other shapes, first call",
    "count": "`Corpus::new`, first call",
    "text": "Other text operations",
    "search": "Latent search and all pairs",
    "clusters": "Clusters and approximate neighbors",
    "matching": "Matching lists and grouping duplicates",
    "index": "Building and updating an `Index`",
    "stream": "A text file to a model",
    "matrix": "Matrix operations",
    "model": "Model operations",
    "scale": "Ten times the input",
}
"""The groups of rows, each a module of `peers.groups` and a section of the document."""


def format_number(number: float) -> str:
    return f"{number:,.{2 if number < 9.995 else 1 if number < 99.95 else 0}f}"


def format_duration(seconds: float) -> str:
    units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
    unit, size = next((pair for pair in units if seconds >= pair[1]), ("ns", 1e-9))
    return f"{format_number(seconds / size)} {unit}"


def format_megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else "<1 MB"


def format_ratio(value: float) -> str:
    if value < 1:
        return f"{value:#.2g}×"
    return f"{value:.1f}×" if value < 99.95 else f"{value:,.0f}×"


TableLine = dict[str, str]

TEXT_COLUMNS = {"operation", "SIMD", "peer", "fastest peers", "lsi output", "peer output"}
"""The headings of the left-aligned columns."""


def describe_comparison(row_result: RowResult) -> list[TableLine]:
    """One table line for each other side. The crate's figures are on the line of the fastest."""
    first = row_result.first
    lines = [
        {
            "operation": "",
            "SIMD": "",
            "lsi time": "",
            "peer": other.side,
            "peer time": format_duration(other.seconds),
            "peer ÷ lsi": format_ratio(other.seconds / first.seconds),
            "lsi memory": "",
            "peer memory": format_megabytes(other.memory),
            "lsi output": "",
            "peer output": other.note,
        }
        for other in row_result.others
    ] + [{"peer": side, "peer time": "failed"} for side in row_result.failed]
    lines[0] |= {
        "operation": row_result.name,
        "SIMD": row_result.instruction_set,
        "lsi time": format_duration(first.seconds),
        "lsi memory": format_megabytes(first.memory),
        "lsi output": first.note,
    }
    return lines


def describe_scaling(row_result: RowResult) -> list[TableLine]:
    small, (large,) = row_result.first, row_result.others
    measurable = small.memory >= 1e6
    return [
        {
            "operation": row_result.name,
            "SIMD": row_result.instruction_set,
            "lsi time": format_duration(small.seconds),
            "lsi time at 10×": format_duration(large.seconds),
            "time ratio": format_ratio(large.seconds / small.seconds),
            "lsi memory": format_megabytes(small.memory),
            "lsi memory at 10×": format_megabytes(large.memory),
            "memory ratio": format_ratio(large.memory / small.memory) if measurable else "",
            "recall": small.note,
            "recall at 10×": large.note,
        }
    ]


def format_table(group: str, row_results: list[RowResult]) -> str:
    describe = describe_scaling if group == "scale" else describe_comparison
    return format_markdown([line for row_result in row_results for line in describe(row_result)])


def format_markdown(lines: list[TableLine]) -> str:
    """Formats a table that is aligned for a terminal. Empty columns are omitted."""
    columns = []
    for heading in max(lines, key=len, default={}):
        cells = [line.get(heading, "") for line in lines]
        if any(cells):
            width = max(map(len, [heading, *cells]))
            is_text = heading in TEXT_COLUMNS
            rule = "-" * (width - 1) + ("-" if is_text else ":")
            align = str.ljust if is_text else str.rjust
            columns.append([align(cell, width) for cell in [heading, rule, *cells]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def compute_speed_ups(row_results: list[RowResult]) -> list[tuple[str, str, float]]:
    """Each row's name, its fastest peer, and that peer's time divided by the crate's."""
    return [
        (o.name, c.side, c.seconds / o.first.seconds)
        for o in row_results
        if (c := o.fastest_peer())
    ]


def format_summary(groups: dict[str, list[RowResult]]) -> str:
    """The speed-up range of each group, then every row in which a peer is faster."""
    lines, losses = [], []
    for group, simd in dict.fromkeys((g, o.instruction_set) for g in groups for o in groups[g]):
        if rows := compute_speed_ups([o for o in groups[group] if o.instruction_set == simd]):
            ratios = [value for _, _, value in rows]
            libraries = sorted(
                {side.split(",")[0].split()[0] for _, side, _ in rows}, key=str.lower
            )
            lines.append(
                {
                    "operation": f"[{TITLES[group]}](#{group})",
                    "SIMD": simd,
                    "fastest peers": ", ".join(libraries),
                    "rows": str(len(rows)),
                    "min peer ÷ lsi": format_ratio(min(ratios)),
                    "median peer ÷ lsi": format_ratio(statistics.median(ratios)),
                    "max peer ÷ lsi": format_ratio(max(ratios)),
                }
            )
        losses += [
            f"- [{TITLES[group]}](#{group}), {name}, {simd}: {format_ratio(value)} against {side}."
            for name, side, value in rows
            if value < 1
        ]
    return "\n".join(
        [format_markdown(lines), "", "### Where a peer wins", "", *(losses or ["None."])]
    )


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    rust = subprocess.check_output(["rustc", "--version"], text=True).split()[1]
    requirements = Path(__file__).with_name("requirements.txt").read_text().split()
    packages = [requirement.partition("==")[0] for requirement in requirements]
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, {platform.freedesktop_os_release()['PRETTY_NAME']}, Rust {rust}, "
        f"Python {platform.python_version()}.\n"
        f"{', '.join(f'{name} {version(name)}' for name in packages)}."
    )


def publish(groups: dict[str, list[RowResult]], engines: str) -> None:
    """Replaces the text between each pair of the document's markers."""
    parts = {group: format_table(group, row_results) for group, row_results in groups.items()}
    parts |= {
        "machine": describe_machine(),
        "summary": format_summary(groups),
        "engines": engines.strip(),
    }
    document = DOCUMENT.read_text(encoding="utf-8")
    for name, text in parts.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        before, rest = document.split(start)
        document = f"{before}{start}\n{text}\n\n{end}{rest.split(end)[1]}"
    DOCUMENT.write_text(document, encoding="utf-8")
