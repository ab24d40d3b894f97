"""One chart, and the look that all share."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE = "#3b6ea8"
RED = "#e15759"
GREY = "#9aa3ad"
INK = "#222a33"
PALETTE = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#76b7b2", "#c9a227"),
    *("#b07aa1", "#e87d96", "#9c755f", "#5f5aa2", "#8cb33e", "#2f8f9d"),
)
WIDTH_INCHES = 6.4
_STYLE: dict[Any, Any] = {
    # A dollar sign in a label is not mathematics.
    "text.parse_math": False,
    "font.size": 9,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "kairos",
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "axes.edgecolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
# Without a date, the same figures give the same bytes.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Chart(NamedTuple):
    name: str
    """Of its files."""
    title: str
    size_inches: tuple[float, float]
    draw: Callable[[Axes], None]

    def render(self, formats: Iterable[str], note: str = "") -> dict[str, bytes]:
        """The chart as a file in each format, with ``note`` after its title."""
        files = {}
        with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            figure = Figure(self.size_inches, layout="constrained")
            self.draw(figure.add_subplot())
            figure.suptitle(self.title + note, x=0.01, ha="left", fontweight="bold", fontsize=10)
            for format in formats:
                buffer = io.BytesIO()
                figure.savefig(buffer, format=format, dpi=200, metadata=_METADATA.get(format))
                files[format] = buffer.getvalue()
                # Working out the layout takes longer than drawing, so the first one serves every format.
                figure.set_layout_engine(None)
        return files


def shortened(label: str, length: int = 36) -> str:
    """One printable line of at most this length."""
    line = " ".join(label.split())
    printable = "".join(character for character in line if character.isprintable())
    if len(printable) <= length:
        return printable
    return printable[: length - 1] + "…"
