"""Which ids and handles belong to the accounts that a user asks to forget.

Handles change hands. Forgetting cannot be undone, so a handle never leads to a second account.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from spillover_graphlib.errors import InputError
from spillover_jobs.forget.forgotten import IDENTIFIED, Forgotten

Directory = Callable[[Collection[str]], Iterable[tuple[str, str]]]
"""Gives each (`@handle`, id) with either among the names, in the order last seen."""


def identities(names: set[str], directory: Directory, earlier: Forgotten) -> set[str]:
    """The names, with the ids of their handles and the handles that those ids bore last."""
    accounts = {name for name in names if not name.startswith("@")}
    for handle, ids in _bearers(directory, names - accounts).items():
        was_anothers = IDENTIFIED + handle in earlier
        if (len(ids) > 1 or was_anothers) and not names.issuperset(ids):
            others = " and to an account that was forgotten before" if was_anothers else ""
            raise InputError(
                f"The handle {handle} has belonged to {', '.join(ids)} (the latest is last)"
                f"{others}. Nothing was removed. Give the ids that you mean in its place."
            )
        accounts.update(ids)
    borne = _bearers(directory, {handle for handle, _ in directory(accounts)})
    handles = {handle for handle, ids in borne.items() if ids[-1] in accounts}
    return names | accounts | handles | {IDENTIFIED + handle for handle in handles}


def _bearers(directory: Directory, handles: set[str]) -> dict[str, list[str]]:
    bearers = defaultdict(list)
    for handle, account in directory(handles) if handles else ():
        bearers[handle].append(account)
    return dict(sorted(bearers.items()))
