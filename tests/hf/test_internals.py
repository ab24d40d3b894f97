"""What hf/internals.py assumes of the private parts of `datasets`. A failure here names what a release has moved."""

import inspect
import re
from pathlib import Path

import datasets
import pytest
from datasets import arrow_writer, iterable_dataset
from datasets.formatting import NumpyFormatter
from datasets.formatting.torch_formatter import TorchFormatter

import kairos_datasets
from kairos_datasets.hf.internals import SourceIterable, _TakedownGuard


@pytest.mark.parametrize(
    ("function", "first_parameters"),
    [
        (arrow_writer.TypedSequence.__init__, ["self", "data", "type", "try_type"]),
        (arrow_writer.ArrowWriter.write, ["self", "example"]),
        (iterable_dataset._convert_to_arrow, ["iterable"]),
        (iterable_dataset._infer_features_from_batch, ["batch"]),
        (NumpyFormatter._tensorize, ["self", "value"]),
        (TorchFormatter._tensorize, ["self", "value"]),
    ],
)
def test_wrapped_functions_take_what_we_pass_them(function, first_parameters):
    assert list(inspect.signature(function).parameters)[: len(first_parameters)] == first_parameters


def test_a_column_has_the_attributes_that_we_set():
    attributes = vars(arrow_writer.TypedSequence([]))
    assert attributes.keys() >= {"data", "type", "try_type", "trying_type", "trying_int_optimization", "_inferred_type"}


@pytest.mark.parametrize("ours", [SourceIterable, _TakedownGuard])
def test_our_steps_define_all_that_a_step_must(ours):
    base = vars(iterable_dataset._BaseExamplesIterable)
    functions = {name: getattr(member, "fget", member) for name, member in base.items()}
    required = {
        n for n, f in functions.items() if inspect.isfunction(f) and "NotImplementedError" in f.__code__.co_names
    }
    assert "shard_data_sources" in required
    assert required <= vars(ours).keys()


def test_a_stream_is_a_chain_of_steps():
    first = datasets.Dataset.from_dict({"a": [1]}).to_iterable_dataset()
    assert first.map(dict)._ex_iterable.ex_iterable is not None
    assert len(datasets.concatenate_datasets([first, first])._ex_iterable.ex_iterables) == 2


def test_no_other_module_uses_private_parts():
    private = re.compile(r"\._(ex_iterable|fingerprint|state_dict|formatting|info)\b(?!\()|datasets\.iterable_dataset")
    package = Path(kairos_datasets.__file__).parent
    users = [path.name for path in package.rglob("*.py") if private.search(path.read_text("utf-8"))]
    assert users == ["internals.py"]
