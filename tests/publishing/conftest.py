import shutil

import pytest

from kairos_datasets import open_corpus
from published import REPO, VIDEO
from remotes import dead_address, hub, quick_retries, s3  # noqa: F401


@pytest.fixture(scope="session")
def three_videos(sample, tmp_path_factory):
    """A part of the sample with two domains and both splits."""
    folder = tmp_path_factory.mktemp("three-videos") / "corpus"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAIROS_HOME", str(folder.parent / "home"))
        open_corpus(sample).select(video_ids=[VIDEO, "synthetic-sports-2", "synthetic-arts-1"]).subset(folder)
    return folder


@pytest.fixture
def local(three_videos):
    shutil.copytree(three_videos, "local")
    return open_corpus("local")


@pytest.fixture(params=["folder", "hub", pytest.param("s3", marks=pytest.mark.slow)])
def destination(request):
    if request.param == "folder":
        return "out"
    server = request.getfixturevalue(request.param)
    return REPO if request.param == "hub" else f"{server.bucket}/corpus"
