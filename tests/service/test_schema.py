"""Requests that schemathesis makes up from the OpenAPI description never get a 5xx."""

import subprocess
import sys
from pathlib import Path

from gauge3d import Client
from gauge3d.sweep.manifest import read_manifest
from service.harness import ENVIRONMENT, Server

# Most made-up ids and hashes end in a 404 or 422, so real ones are mixed in.
CONFIGURATION = """
[dictionaries.ids]
values = ["{job}", "{sweep}"]
[dictionaries.hashes]
values = ["{sha256}"]
[parameters]
"path.id" = {{ dictionary = "ids", probability = 0.8 }}
"body.reference" = {{ dictionary = "hashes", probability = 0.8 }}
"body.distorted[*]" = {{ dictionary = "hashes", probability = 0.8 }}
"body.rows[*].reference" = {{ dictionary = "hashes", probability = 0.8 }}
"body.rows[*].distorted" = {{ dictionary = "hashes", probability = 0.8 }}
"""


def test_schemathesis_finds_no_server_error(tmp_path, manifest):
    with Server(tmp_path / "data") as server, Client(server.url) as client:
        client.sweep(rows := read_manifest(manifest))
        [sweep] = server.http.get("/v1/sweeps").json()["sweeps"]
        real = {"job": sweep["jobs"][0], "sweep": sweep["id"], "sha256": client.upload(rows[0].reference)["sha256"]}
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.format(**real))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", "1"]
        command += ["--checks", "not_a_server_error", "--max-examples", "20", "--phases", "coverage,fuzzing"]
        command += ["--request-timeout", "120"]
        for verbs in "--exclude-method", "--include-method":  # Deleting comes last, so that the real ids stay real.
            subprocess.run([*command, verbs, "DELETE"], cwd=tmp_path, env=ENVIRONMENT | {"NO_PROXY": "*"}, check=True)
        assert '"ERROR"' not in server.log
