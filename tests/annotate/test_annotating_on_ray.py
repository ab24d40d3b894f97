"""Work on a Ray cluster."""

import json
import os
import socket
import subprocess
import sys

import pytest

from describers import film_shots, perfect_answer
from helpers import content
from kairos_datasets import annotate_videos

pytest.importorskip("scenedetect")


@pytest.mark.skipif(sys.platform != "linux", reason="Kills a Ray worker")
def test_a_ray_cluster_gives_the_same_corpus_although_a_worker_dies(chat, describer, ray_address, elsewhere):
    psutil = pytest.importorskip("psutil")
    for number in range(3):
        film_shots(f"in/v{number}.mp4", 1, number + 1, 2)
    # In another store, so that the workers find no cached replies.
    with elsewhere():
        annotate_videos("in", model=describer)
    chat.log.clear()
    killed = []

    def answer(request):
        if len(chat.log) >= 3 and not killed:
            children = psutil.Process().children(recursive=True)
            workers = (child for child in children if child.is_running() and "ray::_on_worker" in str(child.cmdline()))
            killed.append(next(workers))
            killed[0].kill()
        return perfect_answer(request)

    def run_on_ray(*arguments):
        options = ["--corpus", "on-ray", "--ray", ray_address, "--json"]
        command = [sys.executable, "-m", "kairos_datasets", *arguments, *options]
        return json.loads(subprocess.check_output(command, timeout=200))

    chat.answer = answer
    assert sorted(run_on_ray("annotate", "in", "--model", describer)["annotated"]) == ["v0", "v1", "v2"]
    assert killed
    assert content("on-ray") == content()
    assert run_on_ray("frames", "--size", "64")["cached"] == run_on_ray("fetch")["usable"] == ["v0", "v1", "v2"]


def test_ray_hands_out_gpus_and_keeps_no_finished_result(ray_address):
    program = f"""
import json, os, ray
from kairos_datasets.cluster import on_ray
ray.init({ray_address!r})
seen = [next(on_ray("auto", os.getenv, ["CUDA_VISIBLE_DEVICES"], gpus=gpus)) for gpus in (0, 0.25, 2)]
core = ray._private.worker.global_worker.core_worker
held = [len(core.get_all_reference_counts()) for _ in on_ray("auto", bytes, [200_000] * 60)]
print(json.dumps([seen, max(held)]))
"""
    environment = os.environ | {"RAY_ADDRESS": ray_address}
    seen, held = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=200))
    assert seen == [[""], ["0"], [""]]
    assert held < 20


def test_an_address_without_a_ray_cluster_is_refused(sample, kairos):
    pytest.importorskip("ray")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "refused" in kairos("fetch", "--corpus", sample, "--ray", address, code=1)
