"""The comparison with tantivy and SeekStorm: a package of its own, which prints its tables."""

import subprocess

from peers import instruction_set
from peers.inputs import DATA_DIRECTORY, GCIDE_TABLE, WORK_DIRECTORY

TABLES = WORK_DIRECTORY / "results" / "engines.md"


def cargo_command(action: str) -> list[str]:
    return ["cargo", action, "--release", "--manifest-path", "benches/engines/Cargo.toml"]


def prepare() -> None:
    GCIDE_TABLE.path()
    subprocess.run(cargo_command("build"), check=True)


def run(keep: bool) -> None:
    command = [*cargo_command("run"), "--", str(DATA_DIRECTORY), str(GCIDE_TABLE.path())]
    tables = subprocess.check_output(command, encoding="utf-8")
    tables += f"\nThe instruction set is {instruction_set.detect()}.\n"
    print(f"\nengines\n\n{tables}")
    if keep:
        TABLES.parent.mkdir(parents=True, exist_ok=True)
        TABLES.write_text(tables, encoding="utf-8")


def load_saved() -> str:
    return TABLES.read_text(encoding="utf-8") if TABLES.exists() else ""
