"""The region that a free-text profile location names."""

import unicodedata
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import pyarrow as pa
import regex
import yaml

_WORD = regex.compile(r"[\p{L}\p{M}]+")
_ACCENT_OR_DOT = regex.compile(r"[\u0300-\u036f]|(?<=\b\p{L})\.")
_US = regex.compile(r"\bU\.?S\b(?!\.A)")
_CODE = regex.compile(r",\s*([A-Z]{2})\b")
_LONGEST_LOCATION = 200


class Gazetteer:
    """Place names, each with its region. A region `Country: part` lies within `Country`.

    Addresses run from small to large, so the last place named decides the country, and the last
    that lies in a part of that country decides the part. `regions.yaml` has the built-in names.
    """

    def __init__(self, regions: Mapping[str, Sequence[str]] | None = None) -> None:
        known: dict[str, Any] = {"places": regions, "codes": {}, "doubtful": ""}
        if regions is None:
            known = yaml.safe_load(files(__package__).joinpath("regions.yaml").read_bytes())
        self._places = {
            _words(name): region
            for region, names in known["places"].items()
            for name in (names.split(",") if isinstance(names, str) else names)
        }
        self._codes = {
            code: region for region, codes in known["codes"].items() for code in codes.split()
        }
        self._doubtful = set(known["doubtful"].split())
        self._longest = max(map(len, self._places), default=0)

    def regions(self, locations: pa.Array) -> pa.Array:
        encoded = locations.dictionary_encode()
        found = [self.region(location) for location in encoded.dictionary.to_pylist()]
        return pa.array(found, locations.type).take(encoded.indices)

    def region(self, location: str) -> str | None:
        location = location[:_LONGEST_LOCATION]
        named = self._names(_words(location))
        named += [
            (code, self._codes[code]) for code in _CODE.findall(location) if code in self._codes
        ]
        sure = [region for name, region in named if name not in self._doubtful]
        doubtful = [region for name, region in named if name in self._doubtful]
        if not named:
            return None
        country = (sure or doubtful)[-1].partition(":")[0]
        parts = [region for region in doubtful + sure if region.startswith(f"{country}:")]
        return parts[-1] if parts else country

    def _names(self, words: tuple[str, ...]) -> list[tuple[str, str]]:
        """Known names from left to right, taking the longest that starts at each word."""
        named, start = [], 0
        while start < len(words):
            spans = (words[start : start + length] for length in range(self._longest, 0, -1))
            name = next((span for span in spans if span in self._places), ())
            if name:
                named.append((" ".join(name), self._places[name]))
            start += len(name) or 1
        return named


def _words(text: str) -> tuple[str, ...]:
    plain = _ACCENT_OR_DOT.sub("", unicodedata.normalize("NFKD", _US.sub("USA", text)))
    return tuple(_WORD.findall(plain.casefold()))
