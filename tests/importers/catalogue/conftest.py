import pytest

from publishers import FileServer, part, questions, write_entry
from remotes import dead_address, hub, quick_retries  # noqa: F401
from servers import serving


@pytest.fixture(autouse=True)
def _own_entries(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("KAIROS_CATALOGUE", str(tmp_path_factory.mktemp("entries")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def publisher(quick_retries):  # noqa: F811
    """A web server with the dataset of the entry "toy", which has two splits."""
    with serving(FileServer()) as server:
        val = server.publish("val.jsonl", questions("a", "b"))
        test = server.publish("test.jsonl", questions("c"))
        write_entry(parts=[part("val", val), part("test", test)])
        yield server
