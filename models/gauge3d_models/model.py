"""A trained model: loading, saving and prediction."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from safetensors import SafetensorError

from gauge3d_models.catalog import SHIPPED, SUFFIX, ModelError, is_reserved, locate_model
from gauge3d_models.extras import require_torch
from gauge3d_models.features import FeatureSet, Floats
from gauge3d_models.gauge import GaugeNetwork
from gauge3d_models.header import CEILING, FORMAT, KEY, read_header
from gauge3d_models.monotone import MonotoneNetwork
from gauge3d_models.network import Network, Weights, is_finite, run_network, under_ceilings


def _paper_network(weights: Weights, names: Sequence[str]) -> Network:
    require_torch("a model of the recipe paper", ModelError)
    from gauge3d_models.paper import PaperNetwork

    return PaperNetwork(weights, names)


ARCHITECTURES: dict[str, Callable[[Weights, Sequence[str]], Network]] = {
    "gauge": GaugeNetwork,
    "monotone": MonotoneNetwork,
    "paper": _paper_network,
}


class Prediction(NamedTuple):
    """Scores in 0..1, and the bounds of a 90% interval for the mean opinion on that scale. Each is (rows,)."""

    score: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Model:
    """A network, the features that it takes and the half-width of its interval. `info` is the file's whole record."""

    name: str
    sha256: str
    features: FeatureSet
    network: Network
    margin: float
    info: dict[str, Any]

    @property
    def has_ceiling(self) -> bool:
        """Whether its scores are kept low for kinds of damage that no rated stimulus has."""
        return bool(self.info["ceiling"])

    def predict(self, features: Mapping[str, ArrayLike], ceilings: ArrayLike = 1.0) -> Prediction:
        """Score a column of values, or a single one, for each feature's name: on the CPU, in float64."""
        rows = self.features.table(features)
        if not (np.isfinite(rows) & (rows >= 0)).all():
            raise ModelError("features must be finite and not negative")
        return self.under(ceilings, run_network(self.network, rows))

    def under(self, ceilings: ArrayLike, scores: Floats) -> Prediction:
        """What becomes of scores that were predicted without their ceilings."""
        score = under_ceilings(scores, ceilings if self.has_ceiling else 1.0)
        return Prediction(score, np.maximum(score - self.margin, 0.0), np.minimum(score + self.margin, 1.0))


def serialise(network: Network, info: dict[str, Any]) -> bytes:
    """The bytes of a model file. `info` must hold `metric`, `features`, `architecture`, `ceiling` and `margin`."""
    tensors = {key: value.astype(np.float32, order="C") for key, value in network.weights.items()}
    return safetensors.numpy.save(tensors, {KEY: json.dumps({"format": FORMAT} | info, allow_nan=False)})


def load_model(name_or_path: str | Path) -> Model:
    """A shipped model, one in the folder $GAUGE3D_MODELS_DIR, or the one in a `.safetensors` file."""
    path = locate_model(name_or_path)
    try:
        status = path.stat()
        return _load(path, (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise ModelError(f"cannot read the model {path.name}: {error.strerror}") from error


@lru_cache(maxsize=16)
def _load(path: Path, _version: tuple[int, ...]) -> Model:
    data = path.read_bytes()
    shipped = SHIPPED / (path.stem + SUFFIX)
    if is_reserved(path.stem) and not (shipped.is_file() and shipped.read_bytes() == data):
        raise ModelError(f"{path.name}: the name {path.stem} is kept for a model that gauge3d ships; rename the file")
    try:
        tensors = safetensors.numpy.load(data)
        info = read_header(data)
        if info["format"] > FORMAT or info["ceiling"] > CEILING or info["architecture"] not in ARCHITECTURES:
            raise ModelError(f"{path.name} was written by a newer release of gauge3d; upgrade to use it")
        features = FeatureSet(str(info["metric"]), tuple(map(str, info["features"])))
        network = ARCHITECTURES[info["architecture"]](tensors, features.names)
        margin = float(info["margin"])
    except ModelError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path.name} is not a model that `gauge3d train` wrote, or is damaged ({error})") from error
    if not (0 <= margin <= 1 and is_finite(network)):
        raise ModelError(f"{path.name} is damaged: it holds numbers that are not finite or out of range")
    return Model(path.stem, hashlib.sha256(data).hexdigest(), features, network, margin, info)
