"""The docs' HTTP service answers over a real socket. test_docs.py runs the page's other recipes."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest

import bowspark
from tests.calling import ROOT, environment
from tests.lakes import made_up_rows
from tests.pages import BLOCK
from tests.servers import (
    assert_loopback_only,
    free_port,
    is_listening,
    listening_addresses,
    stop,
    wait_for,
)


def post(port, content):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/predict", json.dumps(content), headers)
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.mark.slow
def test_the_http_service(model, tmp_path):
    blocks = BLOCK.findall((ROOT / "docs/serving.md").read_text())
    (recipe,) = (code for _, code in blocks if "FastAPI" in code)
    (tmp_path / "service.py").write_text(recipe)
    bowspark.export_model(model, tmp_path / "out/exported")
    texts, port = [row["text"] for row in made_up_rows(20, seed=1)], free_port()
    expected = bowspark.load(model).predict(texts)

    command = [sys.executable, "-m", "uvicorn", "service:app", "--host", "127.0.0.1"]
    server = psutil.Popen([*command, "--port", str(port)], cwd=tmp_path, env=environment())
    try:
        wait_for(lambda: is_listening(port))
        assert_loopback_only(listening_addresses(server))
        assert post(port, texts) == (200, expected)
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda text: post(port, [text]), texts))
        assert answers == [(200, [label]) for label in expected]
        assert post(port, ["", texts[0], " \n"]) == (200, [None, expected[0], None])
        assert post(port, []) == (200, [])
        assert post(port, {"text": 1})[0] == 422
    finally:
        stop(server)
