"""Fixtures that stand for other machines. All of them listen on loopback."""

import socket
import time

import fsspec
import pytest

from servers import TOKEN, Hub, Relay, serving


def point_hub_client_at(url, monkeypatch):
    from huggingface_hub import constants, hf_api

    template = constants.HUGGINGFACE_CO_URL_TEMPLATE
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + template[template.index("/{") :])
    monkeypatch.setattr(hf_api.api, "endpoint", url)
    monkeypatch.setenv("HF_ENDPOINT", url)


@pytest.fixture
def quick_retries(monkeypatch):
    """Clients hardly pause before they try again."""
    monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.01)))


@pytest.fixture
def hub(monkeypatch, tmp_path_factory, quick_retries):
    """A made-up Hub on which one is logged in, for this process and those that it starts."""
    with serving(Hub()) as server:
        point_hub_client_at(server.url, monkeypatch)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("datasets.config.HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hf")))
        monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
        yield server


@pytest.fixture
def s3(monkeypatch):
    """An S3 server behind a relay, named in the environment as users would."""
    moto = pytest.importorskip("moto.server")
    s3fs = pytest.importorskip("s3fs")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    _, port = server.get_host_and_port()
    with serving(Relay(port)) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s3-secret")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        relay.bucket = f"s3://bucket{relay.server_address[1]}"
        fsspec.filesystem("s3").mkdir(relay.bucket)
        yield relay
    server.stop()


@pytest.fixture
def dead_address():
    """A host and port that refuse every connection: the port is held, but nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*holder.getsockname())
