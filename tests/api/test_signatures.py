"""``help()`` on any public name is enough to call it."""

import annotationlib
import importlib
import inspect
import re

import pytest

from kairos_datasets import load_dataset
from kairos_datasets.api.loader import LoadOptions

MODULES = [importlib.import_module(f"kairos_datasets{name}") for name in ("", ".models", ".schema", ".bench", ".types")]
PUBLIC = [(name, getattr(module, name)) for module in MODULES for name in module.__all__]
CLASSES = [(name, value) for name, value in PUBLIC if inspect.isclass(value)]
FUNCTIONS = {name: value for name, value in PUBLIC if inspect.isfunction(value)} | {
    f"{name}.{key}": member
    for name, cls in CLASSES
    for key, member in vars(cls).items()
    if inspect.isfunction(member) and not key.startswith("_") and name in ("Corpus", "Video", "Model")
}


def signature(function):
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_typed_and_explained(name):
    function = FUNCTIONS[name]
    parameters = [parameter for parameter in signature(function).parameters.values() if parameter.name != "self"]
    explained = re.findall(r"(?m)^    \*?(\w+): ", inspect.getdoc(function).partition("Args:")[2].partition("\n\n")[0])
    assert sorted(explained) == sorted(parameter.name for parameter in parameters)
    for parameter in parameters:
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation not in ("Any", parameter.empty)
    assert signature(function).return_annotation not in ("Any", "dict[str, Any]", inspect.Signature.empty)
    assert inspect.signature(function), "Tools that evaluate annotations must not fail"


def test_every_class_says_what_it_is():
    unexplained = {name for name, cls in CLASSES if not cls.__doc__ or cls.__doc__.startswith(f"{name}(")}
    # One of Bin's keys is `from`, so it cannot be a class statement with a docstring.
    assert unexplained == {"Bin"}


def test_the_overloads_of_load_dataset_take_its_keywords():
    parameters = signature(load_dataset).parameters
    annotations = annotationlib.get_annotations(LoadOptions, format=annotationlib.Format.STRING)
    assert {name: parameters[name].annotation for name in list(parameters)[4:]} == annotations
