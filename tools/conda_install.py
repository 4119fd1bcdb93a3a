"""Install a program from conda-forge into a folder, with no conda: `PREFIX SPEC...`."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *specs: str) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    # Programs keep the folder that they were installed in, so it must not be relative.
    await install(records, os.path.abspath(prefix), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    # Rattler's threads sometimes abort the interpreter while it shuts down.
    os._exit(0)
