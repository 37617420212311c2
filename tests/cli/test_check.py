import numpy as np
import pytest

import gauge3d
from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.backends.cpu.levels import own_level
from gauge3d.metrics import METRICS, by_module
from gauge3d.metrics.selfcheck import check_device, differences, scores_at_size
from gauge3d_cli.commands import check
from gauge3d_cli.main import main


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setitem(check._POINTS, "cpu", 3000)


def test_check_passes_and_prints_what_a_report_needs_but_no_secret(capsys, monkeypatch):
    monkeypatch.setenv("GAUGE3D_TOKEN", "a-secret")
    monkeypatch.setitem(check._LOWER_LEVELS, own_level(), own_level())  # Any processor then asks another process.
    assert main(["check", "--device", "cpu"]) == 0
    output = capsys.readouterr().out
    assert output.count(": ok\n") == len(by_module(METRICS))
    assert all(text in output for text in (f"gauge3d: {gauge3d.__version__}", f"numpy {np.__version__}", " level "))
    assert "a-secret" not in output


def test_check_fails_with_the_scores_that_differ(capsys, monkeypatch):
    monkeypatch.setattr(check, "warm_up", lambda device: None)
    monkeypatch.setattr(
        check, "scores_at_size", lambda device, *_: {"d2_psnr": 1 if device is get_device("cpu") else 2}
    )
    assert main(["check", "--device", "cpu"]) == 3
    assert "FAILED: d2_psnr is 1, not 2" in capsys.readouterr().out


def test_a_fault_that_only_a_large_launch_shows_is_found():
    class Faulty(CpuDevice):
        name = "cuda"

        def launch(self, kernel, count, *arguments):
            super().launch(kernel, count, *arguments)
            if kernel.body.__name__ == "_estimate_normals" and count > 2000:
                arguments[-1][5000:5032] = (0, 0, 1)  # One warp's worth.

    check_device(Faulty(), "mpeg")
    found, expected = (scores_at_size(device, "mpeg", 30_000) for device in (Faulty(), get_device("cpu")))
    assert any(text.startswith("d2_") for text in differences(found, expected))
