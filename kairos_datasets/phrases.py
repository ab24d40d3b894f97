"""Numbers as people read them, in the terminal and in reports."""


def percent(fraction: float | None) -> str:
    return "unknown" if fraction is None else f"{fraction:.2%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sampling_text(temperature: object, effort: object) -> str:
    own = "the model's own"
    return f"Temperature: {own if temperature is None else temperature}. Effort: {effort or own}."
