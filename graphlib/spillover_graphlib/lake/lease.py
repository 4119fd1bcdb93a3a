"""A lock on S3: an object that its holder keeps rewriting, with conditional writes.

A waiter takes over once it has watched the object stay the same for a whole lease, so no two
machines' clocks are ever compared. It then fences off whatever the silent writer has under way.
"""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, PreconditionError
from obstore.store import S3Store

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.delta import delta_address
from spillover_graphlib.settings.lake import LakeSettings

_KEY = "_lock"
_FREE = b"free"
_BEATS_PER_LEASE = 24
_TRIES = 3


class Lease:
    """Acquired on construction, which raises TimeoutError while a living writer holds it."""

    def __init__(self, uri: str, settings: LakeSettings, fence: Callable[[], None]) -> None:
        self._uri, self._settings, self._fence = uri, settings, fence
        self._holder = uuid.uuid4().hex.encode()
        self._took_over = False
        self._pause = settings.lease_seconds / _BEATS_PER_LEASE
        self._tag: str | None = None
        self._writing, self._stop = threading.Lock(), threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        client: Any = storage.s3_options()
        try:
            self._store = S3Store.from_url(delta_address(uri), client_options=client)
            self._acquire()
        except (BaseError, FileNotFoundError) as error:
            # A store that refuses us needs other settings; one that does not answer, another try.
            raise (OperationError if isinstance(error, GenericError) else InputError)(
                f"Cannot write to {uri}; check the bucket and the AWS_* variables. "
                f"{str(error).splitlines()[0]}"
            ) from None

    def __enter__(self) -> "Lease":
        self._heart.start()
        try:
            if self._took_over:
                self._fence()
        except BaseException:
            self._stop.set()  # The lock stays taken, so that the next writer fences too.
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._heart.join()
        with suppress(BaseError):
            self._write(_FREE)

    def confirm(self) -> None:
        try:
            is_ours = self._write()
        except BaseError as error:
            raise OperationError(
                f"Cannot reach {self._uri}, so nothing was committed. Run the command again. "
                f"{str(error).splitlines()[0]}"
            ) from None
        if not is_ours:
            raise OperationError(
                f"Another writer took over {self._uri} while this one was silent, so nothing was "
                "committed. Run the command again."
            )

    def _acquire(self) -> None:
        began = changed_at = time.monotonic()
        watched = None
        while True:
            self._tag, content = self._read()
            now = time.monotonic()
            if content != _FREE and watched not in (None, content):
                if now - began >= self._settings.wait_seconds:
                    raise TimeoutError
                changed_at = now
            if watched is None and content != _FREE:
                progress.note(
                    f"Waiting for the writer that holds {self._uri}, or for its lease to end."
                )
            watched = content
            is_abandoned = now - changed_at >= self._settings.lease_seconds
            if (content == _FREE or is_abandoned) and self._write():
                self._took_over = content != _FREE
                return
            time.sleep(min(1.0, self._pause))

    def _read(self) -> tuple[str | None, bytes]:
        try:
            found = self._store.get(_KEY)
        except FileNotFoundError:
            return None, _FREE
        return found.meta["e_tag"], bytes(found.bytes())

    def _write(self, content: bytes | None = None) -> bool:
        """Write the object unless another writer has since we last saw it.

        A write may land though its reply is lost. So the object names its holder, and a holder
        that finds its own name there carries on.
        """
        with self._writing:
            failures = 0
            while True:
                mode: Any = "create" if self._tag is None else {"e_tag": self._tag}
                beat = self._holder + uuid.uuid4().hex.encode()
                try:
                    self._tag = self._store.put(_KEY, content or beat, mode=mode)["e_tag"]
                    return True
                except (AlreadyExistsError, PreconditionError):
                    tag, found = self._read()
                    if not found.startswith(self._holder):
                        return False
                    self._tag = tag
                except BaseError:
                    if (failures := failures + 1) == _TRIES:
                        raise

    def _beat(self) -> None:
        while not self._stop.wait(self._pause):
            with suppress(BaseError):  # A passing outage; `confirm` finds out if it cost the lock.
                self._write()
