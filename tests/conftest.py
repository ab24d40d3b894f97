import json
import os
import sys
import tempfile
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
    found = World(tmp_path_factory.mktemp("world"))
    found.install(monkeypatch.setattr)
    return found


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
