import pytest

from describers import perfect_answer


@pytest.fixture
def describer(chat):
    """The name of a model that sees the sample's pictures as they are."""
    chat.answer = perfect_answer
    return chat.spec
