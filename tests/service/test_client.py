import json
import os
import shutil
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest

from gauge3d import Client, Gauge3dError, InputError, Options
from service.harness import local_results, run_gauge3d, untimed


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


def test_results_equal_the_local_ones(client, clouds, tmp_path):
    odd = shutil.copy(clouds / "coarse.ply", tmp_path / 'a "b" é;%22.ply')
    decodes = [tmp_path / "missing.ply", clouds / "fine.ply", clouds / "truncated.ply", tmp_path, odd]
    reference, normals, done = clouds / "reference.ply", clouds / "normals.ply", []
    results = client.score(reference, decodes, Options(peak=255, normals=normals), done.append)
    assert untimed(results) == local_results(reference, decodes, peak=255, normals=normals)
    assert [result.error is None for result in results] == [False, True, False, False, True]
    assert done == sorted(done)
    assert done[-1] == 5


def test_options_may_be_what_the_library_takes(client, clouds):
    pair, options = (clouds / "reference.ply", [clouds / "fine.ply"]), {"peak": np.int64(255), "any_frame": np.True_}
    assert untimed(client.score(*pair, Options(**options))) == local_results(*pair, **options)
    with pytest.raises(InputError, match="unknown model"):
        client.score(*pair, Options(model=clouds / "mine.safetensors"))


@pytest.mark.parametrize("name", ["missing.ply", "empty.ply"])
def test_a_lone_bad_decode_gets_a_result(client, clouds, name):
    arguments = clouds / "reference.ply", [clouds / name]
    assert untimed(client.score(*arguments)) == local_results(*arguments)


@pytest.mark.parametrize("name", ["missing.ply", "truncated.ply"])
def test_a_bad_reference_raises(client, clouds, name):
    with pytest.raises(InputError, match=f"^{name}: "):
        client.score(clouds / name, [clouds / "fine.ply"])


def test_only_what_the_server_lacks_is_uploaded(client, clouds):
    first = client.upload(clouds / "fine.ply")
    methods = []
    client._server.http.event_hooks["request"].append(lambda request: methods.append(request.method))
    assert client.upload(clouds / "fine.ply") == first
    assert methods == ["HEAD"]


def test_a_file_over_the_servers_limit_is_named(idle_server, tmp_path):
    (tmp_path / "large.ply").write_bytes(bytes(20_000_000))
    with Client(idle_server.url) as client, pytest.raises(InputError, match=r"^large\.ply: .*100000"):
        client.upload(tmp_path / "large.ply")


def test_an_unreachable_server_is_not_bad_input(clouds):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{closed.getsockname()[1]}") as client, pytest.raises(Gauge3dError) as caught:
            client.score(clouds / "reference.ply", [clouds / "fine.ply"])
    assert caught.value.code == "server_unreachable"
    with pytest.raises(InputError, match="http://"):
        Client("localhost:8000")


def test_the_client_imports_no_numpy():
    subprocess.run([sys.executable, "-c", "import sys, gauge3d.client; sys.exit('numpy' in sys.modules)"], check=True)


def test_score_command_through_a_server(server, clouds):
    reference, decodes = clouds / "reference.ply", [clouds / "fine.ply", clouds / "empty.ply"]
    outcome = run_gauge3d("score", reference, *decodes, "--server", server.url, "--json")
    assert outcome.returncode == 2
    assert untimed(json.loads(outcome.stdout)) == local_results(reference, decodes)


def test_a_submission_whose_answer_is_lost_makes_one_job(client, server, clouds):
    answers = []

    def lose_the_first(response):
        if response.request.method == "POST":
            answers.append(response.headers["location"])
            if len(answers) == 1:
                raise httpx.ReadError("connection reset")

    client._server.http.event_hooks["response"].append(lose_the_first)
    assert client.score(clouds / "reference.ply", [clouds / "fine.ply"])[0].error is None
    assert answers == [answers[0]] * 2


def test_an_upload_that_breaks_off_is_sent_again_in_full(client, server, tmp_path):
    (tmp_path / "new.ply").write_bytes(os.urandom(200_000))
    puts = []

    def break_the_first(request):
        if request.method == "PUT":
            puts.append(request)
            if len(puts) == 1:
                next(iter(request.stream))
                raise httpx.WriteError("broken pipe")

    client._server.http.event_hooks["request"].append(break_the_first)
    stored = client.upload(tmp_path / "new.ply")
    assert len(puts) == 2
    assert server.http.head(f"/v1/files/{stored['sha256']}").status_code == 200
