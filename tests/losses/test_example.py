import re
import runpy
from pathlib import Path


def test_the_example_learns(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples/train_autoencoder.py")["main"](40)
    before, after = map(float, re.findall(r"D1 (\S+) dB", capsys.readouterr().out))
    assert after > before + 8
