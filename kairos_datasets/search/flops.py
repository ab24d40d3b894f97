"""Counting a PyTorch model's floating-point operations."""

from collections.abc import Callable

from kairos_datasets.errors import import_extra


def counting_flops[Output](run_model: Callable[[], Output]) -> tuple[Output, int]:
    """The model's output, and the operations that it took. Counting is slow, so do it once."""
    with import_extra("torch.utils.flop_counter", "search").FlopCounterMode(display=False) as counter:
        output = run_model()
    return output, counter.get_total_flops()
