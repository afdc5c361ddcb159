import ipaddress
import json
import re
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.calling import COMMAND, ROOT, environment, process

pytestmark = pytest.mark.slow


def test_our_own_session_is_quiet_and_listens_only_on_loopback(lake, out):
    env = environment()
    del env["SPARK_LOCAL_IP"]
    command = [*COMMAND, "train", str(lake), "--out", str(out), "--engine", "spark", "--json"]
    run = psutil.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    addresses = set()
    while run.poll() is None:
        with suppress(psutil.Error):
            sockets = [s for p in [run, *run.children(recursive=True)] for s in p.net_connections()]
            addresses |= {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}
        time.sleep(0.1)
    output, errors = run.communicate()
    assert json.loads(output)["engine"] == "spark"
    assert all(re.match(r"[\d:T-]{19}Z [A-Z]", line) for line in errors.splitlines()), errors
    assert json.loads(output)["seconds"]["start_spark"] > 0
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)


def test_the_demo(lake):
    shown = process(ROOT / "scripts/demo").stdout
    assert "Accuracy" in shown
    assert "asyncio" in shown
    assert "sailing" in process(ROOT / "scripts/demo", lake).stdout


def test_a_wheel_runs_outside_the_checkout(lake, tmp_path, out):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    process(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", ROOT)
    process(
        *pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("dist/*.whl")
    )
    elsewhere = {"env": environment(PYTHONPATH=str(tmp_path / "site")), "cwd": tmp_path}
    found = process(sys.executable, "-c", "import bowspark; print(bowspark.__file__)", **elsewhere)
    assert found.stdout.startswith(str(tmp_path))
    train = [tmp_path / "site/bin/bowspark", "train", lake, "--out", out, "--engine", "spark"]
    assert "Published" in process(*train, **elsewhere).stdout


def test_the_benchmark_times_both_sides(corpora, tmp_path):
    options = ("--corpora", corpora, "--work", tmp_path, "--scale", 0.002, "--repeats", 1)
    printed = process(sys.executable, ROOT / "scripts/bench/suite.py", *options, "embedded", "help")
    (row,) = (line.split(" | ") for line in printed.stdout.splitlines() if "`embedded`" in line)
    assert float(row[5].strip("*")) == pytest.approx(float(row[3]) / float(row[4]), rel=0.25)
