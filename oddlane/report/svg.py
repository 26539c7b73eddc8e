"""Markup for drawings. Whatever is not already markup is escaped, so users' text stays text."""

from markupsafe import Markup, escape

PALETTE_SIZE = 8


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. `class_` and `text_anchor` become `class` and `text-anchor`."""
    pairs = "".join(
        f' {word.rstrip("_").replace("_", "-")}="{escape(round(v, 2) if isinstance(v, float) else v)}"'
        for word, v in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{''.join(map(escape, children))}</{name}>")


def colour(index: int) -> str:
    """One of the style sheet's colours for things that have no order."""
    return f"var(--c{index % PALETTE_SIZE})"


def key(paint: str) -> Markup:
    """The patch of colour before a name in a legend."""
    return tag("i", class_="key", style=f"--colour:{paint}")
