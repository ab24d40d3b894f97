"""Noticing that a model has begun to say the same thing over and over."""

_FEWEST_REPEATS = 4
_FEWEST_CHARACTERS = 400
_LONGEST_PHRASE = 1000


def ends_in_a_loop(text: str) -> bool:
    """Whether its end is one phrase, several times over and with nothing between."""
    for phrase_length in range(1, _LONGEST_PHRASE + 1):
        length = max(_FEWEST_CHARACTERS, _FEWEST_REPEATS * phrase_length)
        if length > len(text):
            break
        ending = text[-length:]
        if ending[phrase_length:] == ending[:-phrase_length]:
            return True
    return False
