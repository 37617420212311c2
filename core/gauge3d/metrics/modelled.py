"""For metrics whose score comes from a trained model."""

from gauge3d.errors import InputError
from gauge3d.metrics import METRICS
from gauge3d_models.catalog import DEFAULT_MODEL, ModelError
from gauge3d_models.model import Model, load_model


def model_for(metric: str, chosen: str | None) -> Model:
    """The chosen model, which must take features that this metric gives; or else the default."""
    try:
        model = load_model(chosen or DEFAULT_MODEL)
    except ModelError as error:
        raise InputError(str(error), "invalid_option") from None
    if model.features.metric != metric:
        raise InputError(f"the model {model.name} serves {model.features.metric}, not {metric}", "invalid_option")
    if unknown := [name for name in model.features.names if name not in METRICS[metric].features]:
        raise InputError(f"the model {model.name} takes {unknown[0]!r}, which {metric} does not give", "invalid_option")
    return model
