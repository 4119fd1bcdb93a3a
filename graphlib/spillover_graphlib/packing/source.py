"""A local or S3 file to read from. A failure to fetch its bytes is never taken for damage."""

import io
import os
import time
from collections.abc import Callable
from typing import IO, Any, TypeVar

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.packing.streams import CHUNK_BYTES

PAUSES_SECONDS = (0.5, 2.0)
"""The waits before each further try, on top of the quick tries that the S3 client makes."""

_T = TypeVar("_T")


def open_file(location: str) -> IO[bytes]:
    """The file raises OperationError, never OSError, so no decoder can claim the error."""
    return io.BufferedReader(_Source(location), CHUNK_BYTES)


def retried(action: Callable[[], _T], what: str) -> _T:
    """The result of an action on storage. `what` completes the words "Cannot ..." in an error."""
    pauses = iter(PAUSES_SECONDS)
    while True:
        try:
            return action()
        except OSError as error:
            reason = " ".join(str(error.strerror or error).split()).rstrip(".")
            is_lasting = isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError)
            if is_lasting or "ACCESS_DENIED" in reason:
                raise InputError(f"Cannot {what}: {reason}.") from None
            if (pause := next(pauses, None)) is None:
                raise OperationError(
                    f"Cannot {what}: {reason}. Run the command again once the storage answers."
                ) from None
        time.sleep(pause)


class _Source(io.RawIOBase):
    def __init__(self, location: str) -> None:
        self._location, self._at = location, 0
        self._file: Any = None
        self._size = retried(self._open, f"read {location}")

    def _open(self) -> int:
        if storage.is_remote(self._location):
            system, path = storage.filesystem(self._location)
            self._file = system.open_input_file(path)
        else:
            self._file = io.FileIO(self._location)
        return self._file.seek(0, os.SEEK_END)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self._size)[whence], 0)
        return self._at

    def readall(self) -> bytes:
        return self.read(max(self._size - self._at, 0))

    def readinto(self, buffer: Any) -> int:
        def fetch() -> int:
            self._file.seek(self._at)
            wanted, filled = memoryview(buffer)[: self._size - self._at], 0
            while filled < len(wanted):
                if not (count := self._file.readinto(wanted[filled:])):
                    raise OSError("it became shorter while it was being read")
                filled += count
            return filled

        count = retried(fetch, f"read {self._location}") if self._at < self._size else 0
        self._at += count
        return count

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
