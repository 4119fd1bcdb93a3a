"""The Delta Lake and GraphFrames jars, which their Python packages leave out."""

# ruff: noqa: E501

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from spillover_graphlib import progress, storage
from spillover_graphlib.errors import OperationError

_MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"

_SHA256 = {
    "io.delta:delta-kernel-api:4.4.1": "19c93b5e6740bb3001d3deca0b8c3fa5470197c520ffa36ffa58df98e91ae459",
    "io.delta:delta-kernel-defaults:4.4.1": "329995bbc9b2e5d74a9a7c9e968574c1e438bbb183aaf1b2c629a87ce8558fe2",
    "io.delta:delta-kernel-unitycatalog:4.4.1": "4d92b9248f8a5f9b3043fea2bb7666f0db26f5491e279c30868280be35450368",
    "io.delta:delta-spark_4.1_2.13:4.4.1": "ef0e152d6f43a22a4fed7b65a1b7508cee1e20a70f7d301fb53c6a9225e1b979",
    "io.delta:delta-storage:4.4.1": "f585818d646cb3625b305270ec24f3e6f0b6ea63ed9bac1ae8f340f8faaeae8f",
    "io.graphframes:graphframes-graphx-spark4_2.13:0.12.3": "385ea9934bdeedff9cd4591df66ada45ce739148f15fe947a032886997626675",
    "io.graphframes:graphframes-spark4_2.13:0.12.3": "a78958f7ea3ac89ed1ea9dbbd1546f403d94151e969bb0de96e33697a5f49f50",
    "io.unitycatalog:unitycatalog-client:0.6.0": "48257499a86b801a3e2372cec55ac226ca1c1c7eabe5c118e7302f29a1fdbc19",
    "io.unitycatalog:unitycatalog-hadoop:0.6.0": "c47b63c961c87102b9e1d63809a0915ba4c86b7652f57c8d39ca3a05b441a150",
}


def fetch_jars(folder: str | os.PathLike[str] | None = None) -> list[Path]:
    """The jars' paths, after downloading any that the folder lacks.

    The folder defaults to `SPILLOVER_JARS`, or else the user's cache. `SPILLOVER_MAVEN` names a
    mirror of Maven Central. A jar appears whole, with its pinned checksum, or not at all.
    """
    default = os.environ.get("SPILLOVER_JARS") or user_cache_path("spillover") / "jars"
    home = Path(folder or default).expanduser().resolve()
    jars = []
    for coordinates, checksum in _SHA256.items():
        group, artifact, version = coordinates.split(":")
        jar = home / f"{artifact}-{version}.jar"
        if not jar.exists():
            _download("/".join([*group.split("."), artifact, version, jar.name]), checksum, jar)
        jars.append(jar)
    return jars


def _download(path: str, checksum: str, jar: Path) -> None:
    url = f"{os.environ.get('SPILLOVER_MAVEN', _MAVEN_CENTRAL).rstrip('/')}/{path}"
    try:
        with progress.stage(f"fetching {jar.name}"), urlopen(url, timeout=60) as response:
            content = response.read()
        if hashlib.sha256(content).hexdigest() != checksum:
            raise OSError("its checksum is not the published one")
        storage.write_bytes(str(jar), content)
    except (OSError, HTTPException) as error:
        raise OperationError(
            f"Cannot fetch {jar.name} into {jar.parent}: {error}. Set SPILLOVER_MAVEN to a mirror "
            "of Maven Central, or SPILLOVER_JARS to a folder that holds the jars."
        ) from None
