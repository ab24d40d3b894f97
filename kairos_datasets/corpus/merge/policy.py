"""What a write may do where the incoming content and the stored content differ."""

from dataclasses import dataclass
from typing import Literal

from kairos_datasets.errors import InvalidInput

OnDifference = Literal["refuse", "update", "replace", "keep"]


@dataclass(frozen=True)
class Policy:
    on_difference: OnDifference = "refuse"
    """``update`` changes single rows, ``replace`` takes a layer whole, and ``keep`` leaves the stored content."""
    discard_verdicts: bool = False
    """The user accepts that review and audit verdicts are lost."""
    is_merge: bool = False
    """The rows come from another corpus, whose verdicts are known to be on its own wording of each question."""

    @property
    def overwrites(self) -> bool:
        return self.on_difference in ("update", "replace")

    @property
    def overwrites_verdicts(self) -> bool:
        """Whether a reviewer's incoming verdict, or an incoming audit, takes the place of the stored one."""
        return self.overwrites and (self.discard_verdicts or self.is_merge)

    def ways_forward(self, replacing_removes: str = "") -> str:
        """How the error about a difference ends."""
        if self.is_merge:
            gentler = "--keep (keep=True) to keep this corpus's version"
        else:
            gentler = "--update (update=True) to change only the rows given"
        cost = f", which would remove {replacing_removes}" if replacing_removes else ""
        return f"Nothing was written. Pass {gentler}, or --replace (replace=True) to overwrite it{cost}."


def on_difference(*, replace: bool, update: bool = False, keep: bool = False) -> OnDifference:
    flags: dict[OnDifference, bool] = {"update": update, "replace": replace, "keep": keep}
    chosen = [name for name, is_given in flags.items() if is_given]
    if len(chosen) > 1:
        raise InvalidInput(f"Pass either --{chosen[0]} or --{chosen[1]}, not both.")
    return chosen[0] if chosen else "refuse"
