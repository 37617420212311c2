"""A folder with a recipe for the toy codec."""

import shutil
from pathlib import Path

import numpy as np

RECIPE = """
metrics = ["d1"]
[contents."a cloud; $HOME"]
reference = "f{frame:02}.xyz"
frames = { first = 8, count = 2, fps = 25 }
class = "A"
peak = 1023
[codecs.toy]
encode = ["{python}", "-IS", "toy_codec.py", "encode", "{reference}", "{bitstream}", "{step}"]
decode = ["{python}", "-IS", "toy_codec.py", "decode", "{bitstream}", "{decoded}", "{step}"]
decoded_suffix = ".xyz"
log.geometry_bytes = '^slice (\\d+) B'
rates = { low.step = 32, high.step = 4 }
"""


def write_recipe(folder, text=RECIPE):
    shutil.copy(Path(__file__).with_name("toy_codec.py"), folder)
    for frame in 8, 9:
        np.savetxt(folder / f"f{frame:02}.xyz", np.random.default_rng(frame).integers(0, 1000, (200, 3)), "%d")
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"
