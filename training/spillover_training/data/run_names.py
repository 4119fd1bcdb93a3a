"""Default names for runs. A run replaces the last one of its name, so that must be its question."""

import json
from collections.abc import Mapping
from typing import Any

import xxhash

from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.step import Step
from spillover_graphlib.tabular import Source, identity, source_name

OF_TWEETS = "tweets"
"""The default name of a run on the lake's own tweets."""


def name_run(
    step: Step,
    table: "Source | None",
    hint: str | None,
    others: Mapping[str, "Source | None"],
    options: Mapping[str, Any],
) -> str:
    """Name a step that the user did not name, and return a line for the summary if that is news.

    The question is the user's main `table`, if there is one, with the `others` and the `options`.
    The name is that table's stem unless another question has it; then the `hint`, such as the
    outcome, and a number are added.
    """
    stem = None if table is None else source_name(table)
    places = {key: identity(each) for key, each in {"table": table, **others}.items()}
    asked = {key: value for key, value in {**places, **options}.items() if value}
    digest = xxhash.xxh3_64_hexdigest(json.dumps(asked, sort_keys=True).encode())
    step.facts["question_id"] = digest
    if step.name is not None:
        return ""
    holders = {
        commit.name: commit
        for commit in step.lake.commits()
        if commit.step == step.command and not commit.declined
    }
    names = _candidates(stem, hint, len(holders) + 1)
    same = (n for n in names if n in holders and _asks(holders[n], digest, stem, asked))
    step.name = next(same, None) or next(name for name in names if name not in holders)
    if step.name == (stem or OF_TWEETS):
        return ""
    return f"\nThis run is called {step.name}, since {stem or OF_TWEETS} names another question."


def _candidates(stem: str | None, hint: str | None, enough: int) -> list[str]:
    base = f"{OF_TWEETS}-table" if stem == OF_TWEETS else stem or OF_TWEETS
    short = _cut(base, 45) + (f"-{_cut(hint, 25)}" if hint else "")
    return [base, short, *(f"{short}-{number}" for number in range(2, enough + 2))]


def _cut(text: str, size: int) -> str:
    return "".join(filter(str.isprintable, text)).encode()[:size].decode(errors="ignore").strip()


def _asks(commit: Commit, digest: str, stem: str | None, asked: Mapping[str, Any]) -> bool:
    """A run of the first release has no question id, and is judged by what its facts show."""
    facts = commit.facts
    if "question_id" in facts:
        return facts["question_id"] == digest
    shown = [key for key in ("treatment", "outcome") if key in asked]
    return ("build_id" in facts) == (stem is None) and all(facts.get(k) == asked[k] for k in shown)
