"""How a corpus and a video show themselves in Jupyter."""

import html
from collections.abc import Mapping


def facts_as_html(title: str, facts: Mapping[str, str]) -> str:
    """A table of the facts that have a text."""
    rows = [
        f'<tr><th>{html.escape(name)}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
        for name, text in facts.items()
        if text
    ]
    # The classes keep Jupyter from reading two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b><table>{"".join(rows)}</table></div>'
