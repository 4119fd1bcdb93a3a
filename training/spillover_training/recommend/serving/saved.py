"""The served recommender as one safetensors file, with its rows named to fit newer data."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy
from pyarrow import fs

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import Step
from spillover_graphlib.settings import Settings
from spillover_training.recommend.data.corpus import Keys
from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.base import Trained
from spillover_training.recommend.serving.lists import Recommender

_SHAPING = {"items", "instances", "dimensions", "heads", "debias", "debias_strength", "periods"}
"""The settings that a saved recommender brings along."""
_ABOUT = "about"


@dataclass(frozen=True)
class Saved:
    recommender: Recommender
    about: dict[str, Any]
    """The settings, meta-paths and group column it was trained with, and the keys of its rows."""

    @classmethod
    def of(
        cls,
        recommender: Recommender,
        settings: Settings,
        metapaths: list[str],
        keys: Keys,
        catalogue: np.ndarray,
        vocabulary: np.ndarray,
    ) -> "Saved":
        used = {name.partition("_")[0] for fit in recommender.fits.values() for name in fit.weights}
        rows = _row_keys(keys, catalogue, vocabulary)
        about = {
            "settings": settings.recommend.model_dump(include=_SHAPING),
            "metapaths": metapaths,
            "group": keys.group_column,
            "keys": {kind: names.to_pylist() for kind, names in rows.items() if kind in used},
        }
        return cls(recommender, about)

    def settings(self, settings: Settings) -> Settings:
        shaping = self.about["settings"] | {"metapaths": self.about["metapaths"][1:]}
        own = settings.updated({"recommend": shaping})
        for name in sorted(settings.recommend.model_fields_set & shaping.keys()):
            if getattr(settings.recommend, name) not in (None, getattr(own.recommend, name)):
                raise InputError(
                    f"The saved recommender was trained with recommend.{name}={shaping[name]}, "
                    "which cannot change now. Leave that setting out, or unset recommend.saved."
                )
        return own

    def fitted_to(self, history: History, keys: Keys) -> Recommender:
        """With rows in the order of another history. What it never saw gets zeros."""
        if list(history.corpus.trails) != self.about["metapaths"]:
            raise InputError(
                f"The saved recommender reads {', '.join(self.about['metapaths'])}, but this data "
                f"has {', '.join(history.corpus.trails)}. Unset recommend.saved to train anew."
            )
        rows = _row_keys(keys, history.catalogue, history.vocabulary)
        places = {
            kind: pc.index_in(rows[kind], pa.array(names, pa.string())).fill_null(-1).to_numpy()
            for kind, names in self.about["keys"].items()
        }
        if "item" in places and (places["item"] < 0).all():
            raise InputError(
                "The saved recommender knows none of these items. "
                "Unset recommend.saved to train anew."
            )

        def aligned(name: str, weight: np.ndarray) -> np.ndarray:
            if (place := places.get(name.partition("_")[0])) is None:
                return weight
            return np.concatenate([weight, np.zeros_like(weight[:1])])[place]

        fits = {
            model: Trained(fit.options, {name: aligned(name, w) for name, w in fit.weights.items()})
            for model, fit in self.recommender.fits.items()
        }
        return replace(self.recommender, fits=fits)


def _row_keys(keys: Keys, catalogue: np.ndarray, vocabulary: np.ndarray) -> dict[str, pa.Array]:
    kinds, names = keys.token_types.take(vocabulary), keys.tokens.take(vocabulary)
    typed = pc.binary_join_element_wise(kinds, names, ":")
    return {"item": keys.tokens.take(catalogue), "token": typed, "user": keys.users}


def save(step: Step, saved: Saved) -> str:
    """Write under the run's id, so that an unfinished run replaces nothing. Returns the path."""
    recommender = saved.recommender
    fits = recommender.fits | ({"blend": recommender.blend} if recommender.blend else {})
    options = {model: fit.options for model, fit in fits.items()}
    about = json.dumps(saved.about | {"served": recommender.name, "options": options})
    tensors = {
        f"{model}/{name}": np.ascontiguousarray(weight)
        for model, fit in fits.items()
        for name, weight in fit.weights.items()
    }
    tensors[_ABOUT] = np.frombuffer(about.encode(), np.uint8)
    path = f"{_folder(str(step.name))}/{step.id}.safetensors"
    storage.write_bytes(step.lake.path(path), safetensors.numpy.save(tensors))
    return path


def remove_older(step: Step) -> None:
    """Once a run has committed, delete the models of earlier runs of its name."""
    system, folder = storage.filesystem(step.lake.path(_folder(str(step.name))))
    for file in system.get_file_info(fs.FileSelector(folder)):
        if re.fullmatch(rf"(?!{step.id})[0-9a-f]{{16}}\.safetensors", file.base_name):
            system.delete_file(file.path)


def load(lake: Lake, name: str) -> Saved:
    commit = lake.last("recommend", name)
    content = commit and storage.read_bytes(lake.path(commit.facts["model_file"]))
    if not content:
        raise InputError(
            f"recommend.saved names {name}, but this lake has no saved recommender of that name. "
            "Run `spillover recommend` under that name first."
        )
    tensors = safetensors.numpy.load(content)
    about = json.loads(tensors.pop(_ABOUT).tobytes())
    fits = {model: Trained(options) for model, options in about.pop("options").items()}
    for key in sorted(tensors):
        model, _, weight = key.partition("/")
        fits[model].weights[weight] = tensors[key]
    blend = fits.pop("blend", None)
    return Saved(Recommender(about.pop("served"), fits, blend), about)


def _folder(name: str) -> str:
    safe = quote(name, safe="")
    return f"models/{safe if safe.strip('.') else safe.replace('.', '%2E')}"
