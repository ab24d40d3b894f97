import contextlib
import functools
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

# `datasets` reads these when it is imported.
os.environ.setdefault("HF_DATASETS_CACHE", tempfile.mkdtemp(prefix="kairos-tests-"))
os.environ |= {
    "YTDLP_NO_PLUGINS": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
}

# httpcore2 cannot open a connection with a timeout of more than 24 days, which some environments set.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 3600))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("KAIROS_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data").absolute()


def _stay_on_loopback(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        address = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        host = address[0] if isinstance(address, tuple) else address
        is_unix_socket = event == "socket.connect" and not isinstance(address, tuple)
        if not is_unix_socket and host not in (None, "localhost", "127.0.0.1", "::1"):
            pytest.fail(f"A test tried to reach {host}")


sys.addaudithook(_stay_on_loopback)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"downloaded", "page", "ray_address"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, tmp_path_factory, monkeypatch):
    """Each test starts in an empty folder, with an empty $KAIROS_HOME."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KAIROS_HOME", str(tmp_path_factory.mktemp("home")))
    for name in ("KAIROS_CORPUS", "KAIROS_VIDEOS", "KAIROS_PACE", "KAIROS_YTDLP_ARGS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The path of a sample corpus that tests only read."""
    from kairos_datasets.sample.annotations import write_sample

    return Path(write_sample(tmp_path_factory.mktemp("sample") / "corpus").corpus)


@pytest.fixture
def world(tmp_path_factory, monkeypatch):
    """Made-up YouTube and Bilibili behind the real yt-dlp, and no pace."""
    from platforms import World

    monkeypatch.setenv("KAIROS_PACE", "0")
    world = World(tmp_path_factory.mktemp("world"))
    world.install(monkeypatch.setattr)
    earlier_threads = set(threading.enumerate())
    yield world
    # A stream that was left half read may still be fetching ahead, and must finish while the platforms are made up.
    readers = [thread for thread in set(threading.enumerate()) - earlier_threads if thread.name == "kairos-ahead"]
    if readers:
        gc.collect()
    for thread in readers:
        thread.join(5)


@pytest.fixture
def later(monkeypatch):
    """Move the clock on by some days."""

    def advance(days):
        monkeypatch.setattr(time, "time", lambda before=time.time: before() + days * 86400)

    return advance


@pytest.fixture
def real():
    if not REAL_DATA.is_dir():
        pytest.skip(f"No real data at {REAL_DATA}; set KAIROS_TEST_DATA to use it")
    return REAL_DATA


@pytest.fixture
def kairos():
    """Run the command line. Gives its text, or with --json its object, and checks the exit code."""
    from kairos_datasets.cli import app

    def run(*arguments, code=0):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


@pytest.fixture
def chat():
    """A made-up model server."""
    from servers import Chat, serving

    pytest.importorskip("openai")
    with serving(Chat()) as server:
        yield server


@pytest.fixture(scope="session")
def downloaded():
    """Gives the folder of a model from the Hub. Another process downloads it, as tests themselves stay on loopback."""
    pytest.importorskip("transformers")
    program = (
        "import sys, huggingface_hub as hub; print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    )

    @functools.cache
    def download(name, weights=True):
        patterns = ["*.json", "*.txt", "*.jinja", *(["model.safetensors"] if weights else [])]
        return subprocess.check_output([sys.executable, "-c", program, name, *patterns], text=True).strip()

    return download


@pytest.fixture
def page():
    """A tab of headless Chromium. A script error, a dialog or a request to another machine fails the test."""
    api = pytest.importorskip("playwright.sync_api")
    if not (program := os.environ.get("KAIROS_TEST_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("No chromium on the PATH; set KAIROS_TEST_CHROMIUM to use another")
    with api.sync_playwright() as playwright:
        tab, faults = playwright.chromium.launch(executable_path=program).new_page(), []
        tab.set_default_timeout(20_000)
        api.expect.set_options(timeout=20_000)
        tab.on("pageerror", faults.append)
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "file:", "data:")) or faults.append(r.url))
        yield tab
        assert faults == []


@pytest.fixture
def ray_address(monkeypatch):
    """A Ray cluster with two workers and a pretended GPU, on loopback."""
    pytest.importorskip("ray")
    # Its sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the cloud providers' metadata addresses where it is, even with its reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        for name, value in {
            "USAGE_STATS_ENABLED": "0",
            "ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "AUTH_MODE": "disabled",
        }.items():
            monkeypatch.setenv(f"RAY_{name}", value)
        program = (
            "import ray, sys; found = ray.init('local', num_cpus=2, num_gpus=1, object_store_memory=10**8,"
            "include_dashboard=False, _temp_dir=sys.argv[1]);"
            "print(found['gcs_address'], flush=True); sys.stdin.read(); ray.shutdown()"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", program, home], env=os.environ | {"HOME": home}, **pipes) as head:
            yield head.stdout.readline().strip()


@pytest.fixture
def elsewhere(monkeypatch):
    """Gives a block in which one acts as somebody with another store."""

    @contextlib.contextmanager
    def acting():
        with monkeypatch.context() as patch:
            patch.setenv("KAIROS_HOME", str(Path("their-home").absolute()))
            yield

    return acting


@pytest.fixture
def on_disk(monkeypatch):
    """Even small datasets are cached and memory-mapped."""
    monkeypatch.setattr("kairos_datasets.hf.loading._IN_MEMORY_ROWS", 0)


@pytest.fixture
def wait_2_s(monkeypatch):
    """Let the time pass within which a takedown must reach a local reader."""
    return lambda: monkeypatch.setattr(time, "monotonic", lambda before=time.monotonic: before() + 2)
