"""Numbers for items, other nodes and the attributes of users and items."""

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_training.recommend.data.corpus import NONE, Keys

_BINS = 8
_COMMONEST_VALUES = 500
_MOST_GROUPS = 200


class Vocabulary:
    """Hands out tokens, one type of node after another."""

    def __init__(self) -> None:
        self.size = 0
        self._keys: list[tuple[str, pa.Array]] = []
        self._groups: list[str] = []
        self._group_column: str | None = None

    def add(self, kind: str, keys: pa.Array) -> np.ndarray:
        """The tokens of these keys."""
        self._keys.append((kind, keys.cast(pa.string())))
        self.size += len(keys)
        return np.arange(self.size - len(keys), self.size, dtype=np.int32)

    def add_traits(self, kind: str, attributes: pd.DataFrame) -> np.ndarray:
        """Tokens [rows, columns]. Numbers and dates are binned; a lone value is dropped."""
        tokens = np.full(attributes.shape, NONE, np.int32)
        for place, (name, values) in enumerate(attributes.items()):
            if values.dtype.kind in "iufM" and values.nunique() > _BINS:
                values = np.ceil(values.rank(pct=True) * _BINS)
            codes, levels = pd.factorize(values, sort=True)
            counts = np.bincount(codes[codes >= 0], minlength=len(levels))
            kept = np.argsort(-counts, kind="stable")[: min(_COMMONEST_VALUES, (counts > 1).sum())]
            lookup = np.full(len(levels) + 1, NONE, np.int32)
            lookup[kept] = self.add(kind, pa.array([f"{name}={_text(v)}" for v in levels[kept]]))
            tokens[:, place] = lookup[codes]
        return tokens

    def add_users(self, attributes: pd.DataFrame, group: str | None) -> dict[str, np.ndarray]:
        """The `groups` and `user_traits` of a corpus."""
        values = attributes[group] if group else pd.Series(None, attributes.index, object)
        codes, levels = pd.factorize(values, sort=True)
        if len(levels) > _MOST_GROUPS:
            raise InputError(
                f"The group column {group} has {len(levels):,} values, and {_MOST_GROUPS} is the "
                "most. Merge them into a few groups, or name another column."
            )
        self._groups, self._group_column = list(map(_text, levels)), group
        tokens = np.r_[self.add("group", pa.array(self._groups)), np.int32(NONE)]
        others = self.add_traits("user trait", attributes.drop(columns=[group] if group else []))
        traits = np.column_stack([tokens[codes], others])
        return {"groups": codes.astype(np.int32), "user_traits": traits}

    def keys(self, users: pa.Array) -> Keys:
        return Keys(
            users=users,
            tokens=pa.concat_arrays([keys for _, keys in self._keys]),
            token_types=pa.concat_arrays([pa.repeat(kind, len(keys)) for kind, keys in self._keys]),
            groups=self._groups,
            group_column=self._group_column,
        )


def _text(value: object) -> str:
    """A blank cell turns a column of integers into floats, which must not rename its values."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
