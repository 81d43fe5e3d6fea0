"""For each test, a real node that holds a small fleet."""

import json
import os
import subprocess
import threading
from types import SimpleNamespace

import pytest
import schemathesis

import fleet


@pytest.fixture
def node(tmp_path):
    command = [os.environ["ROUTEBOOK_BINARY"], "serve", "--log-format=json", "--data-dir="]
    command += [f"--{port}-addr=127.0.0.1:0" for port in ("grpc", "http", "remoting")]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if '"msg":"serving"' in line:
                    break
                print(line, end="")
            else:
                pytest.fail("the node did not start")
            # A full pipe would stall the node.
            threading.Thread(target=process.stderr.read, daemon=True).start()
            url = f"http://{json.loads(line)['http']}"
            fleet.populate(url)
            yield SimpleNamespace(url=url, stop=process.terminate)
        finally:
            process.kill()


@pytest.fixture
def document(node):
    return schemathesis.openapi.from_url(f"{node.url}/openapi.json")
