"""Fit a model to rated tables, and write it with its card."""

import hashlib
from pathlib import Path
from typing import Any

from gauge3d.datasets.outputs import check_output, write_output
from gauge3d.datasets.reading import File, TableReader, Tables, as_input_errors
from gauge3d.datasets.tables import features_of
from gauge3d.errors import InputError, check_choice
from gauge3d_models import training
from gauge3d_models.card import held_out_figures, model_card
from gauge3d_models.catalog import SUFFIX, is_name, is_reserved


def train(
    tables: Tables,
    out: File,
    *,
    recipe: str = "monotone",
    ladders: File | None = None,
    seed: int = 0,
    force: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Write a model to `out` and its card beside it, and return what `gauge3d train --json` prints.

    The keywords are the command's flags; `reading` are the fields of `TableReader`. Bad input raises `InputError`.
    """
    check_choice("recipe", recipe, list(training.RECIPES))
    reader, path = TableReader(**reading), Path(out if Path(out).suffix == SUFFIX else f"{Path(out)}{SUFFIX}")
    name, card = path.stem, path.with_suffix(".md")
    if is_reserved(name):
        raise InputError(f"the name {name} is kept for a model that gauge3d ships; choose another")
    if not is_name(name):
        raise InputError(f"{name!r} cannot name a model: use up to 100 letters, digits, dots, hyphens and underscores")
    for output in (path, card):
        check_output(output, force)
    steps = reader.ladders(ladders, recipe)
    ratings = reader.features(tables, features_of(training.RECIPES[recipe].metric))
    with as_input_errors():
        trained = training.train(ratings, recipe, seed, progress=reader.progress, ladders=steps)
    for dataset, figures in held_out_figures(trained, ratings).items():
        if not figures.srocc > 0:
            reader.log(
                f"warning: the model does not predict {dataset} (held-out SROCC {figures.srocc:.2f}); "
                "check that a higher mos means better quality"
            )
    data = trained.to_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    write_output(path, data)
    write_output(card, model_card(name, sha256, trained, ratings).encode())
    return {"name": name, "model": str(path), "card": str(card), "sha256": sha256} | trained.info
