"""Finding a Java that Spark runs on."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from spillover_graphlib.errors import InputError

_OLDEST = 17


def find_java() -> Path:
    """The home of the first Java 17+ in `JAVA_HOME`, on `PATH`, or in this environment's `jvm`."""
    homes = [os.environ.get("JAVA_HOME"), None, f"{sys.prefix}/jvm"]
    too_old = ""
    for home in homes:
        program = shutil.which("java", path=f"{home}/bin" if home else None)
        if program is None or (found := _describe(program)) is None:
            continue
        version, real_home = found
        if version >= _OLDEST:
            return real_home
        too_old = too_old or f" ({program} is Java {version})"
    raise InputError(
        f"Spark needs Java {_OLDEST} or newer, and none was found{too_old}. Install one, such as "
        "openjdk-17-jre-headless, and put it on PATH or in JAVA_HOME; or run `make setup`."
    )


def _describe(program: str) -> tuple[int, Path] | None:
    """A Java's major version and home. It is asked, since `java` is often a shim or a stub."""
    command = [program, "-XshowSettings:properties", "-version"]
    try:
        said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    except OSError:
        return None
    version = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", said)
    home = re.search(r"java\.home = (.+)", said)
    return (int(version[1]), Path(home[1])) if version and home else None
