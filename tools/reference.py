"""Writes docs/settings.md and docs/tables.md from the settings and schemas themselves."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args, get_origin

import pyarrow as pa
from pydantic_core import to_jsonable_python

from spillover_graphlib.schemas import TABLES, commits
from spillover_graphlib.settings import documented_fields

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- `make docs` writes everything below this line. -->\n"


def settings_reference() -> Iterator[str]:
    for section, fields in groupby(documented_fields(), lambda item: item[0].split(".")[0]):
        yield f"\n## {section}\n\n| setting | default | meaning |\n|---|---|---|"
        for key, field in fields:
            default = to_jsonable_python(field.get_default(call_default_factory=True))
            shown = "unset" if default is None else f"`{json.dumps(default, ensure_ascii=False)}`"
            meaning = str(field.description)
            unnamed = [c for c in _choices(field.annotation) if f"`{c}`" not in meaning]
            if unnamed:
                meaning += f" Choices: {', '.join(f'`{c}`' for c in _choices(field.annotation))}."
            yield _row(f"`{key}`", shown, meaning)


def tables_reference() -> Iterator[str]:
    for step, tables in groupby(TABLES.values(), lambda table: table.step):
        if step == "commit":
            yield "\n## Commit tables\n\n### `ingests`, `builds`, `runs`\n"
            yield "One row per finished step. `runs` holds every command but `ingest` and `build`."
            yield from _columns(commits.RUNS.columns)
            continue
        yield f"\n## Written by `{step}`"
        for table in tables:
            yield f"\n### `{table.name}`\n\nOne row per {table.row}."
            yield from _columns([c for c in table.columns if c.name not in ("run_name", "run_id")])


def pages() -> dict[Path, str]:
    """Each page as it should be: its written opening, then the generated reference."""
    generated = {"settings.md": settings_reference(), "tables.md": tables_reference()}
    return {
        DOCS / name: (DOCS / name).read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"
        for name, lines in generated.items()
    }


def _columns(columns: list[pa.Field] | tuple[pa.Field, ...]) -> Iterator[str]:
    yield "\n| column | type | meaning |\n|---|---|---|"
    for column in columns:
        kind = re.sub(r"item: |\[us, tz=UTC\]", "", str(column.type))
        yield _row(f"`{column.name}`", f"`{kind}`", column.metadata[b"comment"].decode())


def _choices(annotation: object) -> list[object]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
