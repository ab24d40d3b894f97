"""240 sources, two competing processes, and everything going wrong."""

import os
import random
import signal
import subprocess
from collections import Counter

import pytest

from helpers import list_videos, stored_media
from kairos_datasets import VideoUnavailable
from platforms import BOT, DEADLINE_S, REMOVED, clip, made_up_ids, wait_until


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="Needs SIGKILL")
def test_a_long_run_through_blocks_kills_and_a_full_disk(world, later):
    rng = random.Random(3)
    youtube = made_up_ids(70)
    bilibili = made_up_ids(70, "bilibili")
    names = youtube + bilibili
    removed = set(rng.sample(youtube, 10))
    hidden = set(rng.sample(bilibili, 5))
    live = [name for name in names if name not in removed | hidden]
    for name in sorted(removed):
        world.set(name, **rng.choice([REMOVED, {"reason": "Video unavailable"}]))
    for name in hidden:
        world.set(name, page_code=62002, api=62002)
    for name in rng.sample(live, 15):
        world.set(name, breaks=rng.randint(1, 3))
    corpus = list_videos(*names)

    def run_two(trouble):
        """Cause trouble once the processes are under way, and give their exit codes."""
        goal = len(world.log("sent")) + 10
        processes = [
            subprocess.Popen(world.command("fetch"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            for _ in range(2)
        ]
        wait_until(lambda: len(world.log("sent")) >= goal or processes[0].poll() is not None)
        trouble(processes)
        codes = [process.wait(timeout=3 * DEADLINE_S) for process in processes]
        for name in ("*", "youtube", "bilibili"):
            world.set(name)
        return codes

    def kill(processes):
        for process in processes:
            process.send_signal(signal.SIGKILL)

    def block(_):
        world.set("youtube", **BOT)
        world.set("bilibili", http={"/": 412})

    def throttle(_):
        world.set("youtube", reason="Video unavailable", oembed=404)
        world.set("bilibili", page="<html></html>")

    assert run_two(kill) == run_two(kill) == [-9, -9]
    assert run_two(block) == run_two(throttle) == [75, 75]
    assert run_two(lambda _: world.set("*", disk_full=True)) == [1, 1]
    assert run_two(lambda _: None) == [0, 0]

    assert corpus.status().videos == dict.fromkeys(live, "available") | dict.fromkeys(removed | hidden, "gone")
    assert [path.read_bytes() for path in stored_media()] == [clip(10)] * len(live)
    # Only a kill between a transfer's last byte and its rename can repeat one: at most once a thread and kill.
    sent = Counter(world.names("sent"))
    assert set(sent) == set(live)
    assert sent.total() - len(live) <= 2 * 2 * 4

    withdrawn = set(rng.sample([name for name in live if name.startswith("video")], 5))
    for name in withdrawn:
        world.set(name, **REMOVED)
    corpus.select(video_ids=[*withdrawn, *live[:10]]).check(all=True)
    later(days=1.1)
    corpus.check()
    assert len(stored_media()) == len(live) - 5
    for name in removed | hidden | withdrawn:
        with pytest.raises(VideoUnavailable):
            corpus.video(name).fetch()
    assert Counter(world.names("sent")) == sent
