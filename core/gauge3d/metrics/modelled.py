"""For metrics whose score comes from a trained model, under the ceiling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.metrics import METRICS
from gauge3d.metrics.base import Measurement
from gauge3d.metrics.ceiling import Damage
from gauge3d.notes import Note
from gauge3d_models.catalog import DEFAULT_MODELS, ModelError, locate_models
from gauge3d_models.model import Model, load_model

_NOTICEABLE = 0.005  # A note says why if the ceiling lowers a score by this much.


def chosen_models(chosen: str | Sequence[str] | None) -> dict[str, Model]:
    """The models that the option `model` names, by the metric that each serves."""
    try:
        models = list(map(load_model, locate_models(chosen)))
    except ModelError as error:
        raise InputError(str(error), "invalid_option") from None
    for model in models:
        metric = model.features.metric
        if metric not in DEFAULT_MODELS:
            raise InputError(f"the model {model.name} serves {metric}, which takes no model", "invalid_option")
        if unknown := [name for name in model.features.names if name not in METRICS[metric].features]:
            detail = f"the model {model.name} takes {unknown[0]!r}, which {metric} does not give"
            raise InputError(detail, "invalid_option")
    return {model.features.metric: model for model in models}


def model_for(metric: str, chosen: str | Sequence[str] | None) -> Model:
    return chosen_models(chosen).get(metric) or load_model(DEFAULT_MODELS[metric])


def predict(model: Model, features: NDArray[np.float64], damage: Damage | None, details: dict[str, Any]) -> Measurement:
    """The score for features in the registry's order. `damage` is for a model that has a ceiling."""
    metric = model.features.metric
    without = model.predict(dict(zip(METRICS[metric].features, features, strict=True))).score
    score, low, high = (float(values[0]) for values in model.under(damage.parts.value if damage else 1.0, without))
    details = {"model": model.name, "model_sha256": model.sha256, "interval": [low, high]} | details
    notes = []
    if damage:
        alone = float(without[0])
        details["ceiling"] = damage.parts._asdict() | {"score_without": alone}
        if alone - score >= _NOTICEABLE:
            notes.append(Note(code="ceiling", detail=f"{damage.reason}, which lowers the predicted opinion"))
    return Measurement({metric: score}, {metric: details}, notes)
