"""Local paths and object-store URIs behind one interface. Credentials come from the environment."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyarrow import fs

from spillover_graphlib.errors import InputError, OperationError


def absolute(location: str | os.PathLike[str]) -> str:
    """A URI without its closing slash, or an absolute local path."""
    text = os.fspath(location).removeprefix("file://")
    if re.match(r"\w+://[^/]*:.*@", text):
        raise InputError("Keep credentials out of URIs, which are saved; use the AWS_* variables.")
    text = re.sub(r"^s3a://", "s3://", text)
    return text.rstrip("/") if is_remote(text) else str(Path(text).expanduser().resolve())


def is_remote(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def filesystem(location: str | os.PathLike[str]) -> tuple[fs.FileSystem, str]:
    """The file system that holds a location, and the path within it."""
    uri = absolute(location)
    if not is_remote(uri):
        return fs.LocalFileSystem(), uri
    scheme, _, path = uri.partition("://")
    if scheme != "s3":
        raise InputError(f"Cannot open {scheme}:// locations; use a local path or s3://.")
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    return fs.S3FileSystem(endpoint_override=endpoint, region=os.environ.get("AWS_REGION")), path


def read_bytes(location: str) -> bytes | None:
    """A file's content, or None if it does not exist."""
    system, path = filesystem(location)
    try:
        with system.open_input_file(path) as file:
            return file.read()
    except FileNotFoundError:
        return None


def write_bytes(location: str, content: bytes) -> None:
    """Write a file so that a reader sees all of the old content or all of the new."""
    system, path = filesystem(location)
    if is_remote(location):
        with system.open_output_stream(path, compression=None) as file:
            file.write(content)
        return
    partial = Path(f"{path}.{os.getpid()}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_folder(location: str) -> None:
    """Delete a folder and all in it, if it exists."""
    system, path = filesystem(location)
    if system.get_file_info(path).type == fs.FileType.Directory:
        with suppress(FileNotFoundError):  # Some stores drop an emptied folder in their own time.
            system.delete_dir(path)


def file_sizes(folder: str, recursive: bool = True) -> dict[str, int]:
    """The size of each file in a folder, by its path below the folder."""
    system, root = filesystem(folder)
    found = system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=recursive))
    return {info.path.removeprefix(f"{root}/"): info.size for info in found if info.is_file}


def remove_files(folder: str, names: Iterable[str]) -> None:
    system, root = filesystem(folder)
    for name in names:
        system.delete_file(f"{root}/{name}")


def is_disk_full(error: BaseException) -> bool:
    """Spark, delta-rs, Arrow and Python each have their own error for it, but share its words."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


@contextmanager
def explaining_a_full_disk(command: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_disk_full(error):
            raise
        raise OperationError(
            f"The disk filled up during {command}; all that was committed before is intact. Free "
            "some space (`spillover maintain` may help) and run the command again."
        ) from error


def s3_options() -> dict[str, str]:
    """What Rust's S3 client needs beyond the AWS_* variables: leave to use an http:// endpoint."""
    is_plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    return {"allow_http": "true"} if is_plain else {}
