"""A process can fork whatever it has decoded, as DataLoader workers need."""

import os
import subprocess
import sys

import pytest

from clips import clip

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork")


def run(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], timeout=60, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_importing_and_opening_a_corpus_change_nothing_process_wide(sample):
    program = """
import gc, logging, os, sys
modules = []
register = os.register_at_fork
def record(**hooks):
    modules.append(sys._getframe(1).f_globals["__name__"])
    register(**hooks)
os.register_at_fork = record
environment = dict(os.environ)
from kairos_datasets import open_corpus, read_frames, read_sound
open_corpus(sys.argv[1])
assert not [name for name in modules if name.startswith("kairos")], modules
assert dict(os.environ) == environment
assert not logging.root.handlers
if not os.fork():
    os._exit(gc.get_freeze_count() > 0)
assert os.wait()[1] == 0"""
    run(program, sample)


@pytest.mark.parametrize("times", ["[0.1, 0.5]", "[0.1, 1.5, 2.5, 3.5]"])
def test_a_child_collects_its_parents_garbage_and_exits_without_waiting_for_decoders(times):
    program = f"""
import gc, os, signal, sys, weakref
from kairos_datasets import iter_frames
class Garbage: pass
gc.disable()
garbage = Garbage()
garbage.itself = garbage
garbage.frames = iter_frames(sys.argv[1], times={times}, threads=4)
next(garbage.frames)
watched = weakref.ref(garbage)
del garbage
alive = iter_frames(sys.argv[1], times=[0.1, 0.5], threads=2)
next(alive)
if not os.fork():
    signal.alarm(20)
    gc.collect()
    sys.exit(watched() is not None or gc.get_freeze_count() > 0)
assert os.wait()[1] == 0"""
    run(program, clip("closed").path)


def test_a_forked_child_can_collect_garbage_after_the_parent_has_decoded():
    program = """
import gc, os, signal, sys
from kairos_datasets import iter_frames, read_frames
gc.disable()
read_frames(sys.argv[1], times=[0.5], threads=2)
abandoned = [iter_frames(sys.argv[1], times=[0.1, 0.5], threads=2)]
next(abandoned[0])
abandoned.append(abandoned)
del abandoned
if not os.fork():
    signal.alarm(8)
    gc.collect()
    os._exit(0)
sys.exit(os.wait()[1] != 0)"""
    run(program, clip("closed").path)
