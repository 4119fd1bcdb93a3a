"""Writes tests/lake/formats/vN.tar.xz: a tiny simulated lake of the current format version.

Run it when FORMAT_VERSION changes, and keep the earlier archives: the tests open every one.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import spillover
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.commits import FORMAT_VERSION

FORMATS = Path(__file__).parents[1] / "tests" / "lake" / "formats"
USERS = 600
QUICK = {
    "build.topics": [3],
    "build.paths_per_edge": 1,
    "effects.top_hashtags": 0,
    "effects.folds": 2,
    "effects.epochs": 3,
    "effects.width": 4,
    "recommend.k": 3,
    "recommend.dimensions": 4,
    "recommend.steps": 30,
    "recommend.fairness_weights": [0.3],
    "recommend.serve": "attention_fair",
}
"""Settings under which every stage writes little and ends soon."""


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Without its owner, and without the report, which is large and no part of the format."""
    if member.name.endswith("report.html"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    # The lake records where its dumps were, so they go in no one's home folder.
    with tempfile.TemporaryDirectory(prefix="sample-", dir="/tmp") as name:
        dumps, lake, counts = (Path(name, part) for part in ("dumps", "lake", "rows.json"))
        spillover.simulate("tweets", dumps, users=USERS)
        spillover.run(dumps, lake, settings=QUICK)
        tables = spillover.open_lake(lake)
        counts.write_text(json.dumps({table: len(tables.read(table)) for table in TABLES}))
        with tarfile.open(FORMATS / f"v{FORMAT_VERSION}.tar.xz", "w:xz") as archive:
            for path in (lake, counts):
                archive.add(path, path.name, filter=_anonymous)


if __name__ == "__main__":
    main()
