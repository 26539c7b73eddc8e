"""Markup for drawings. Whatever is not already markup is escaped, so users' text stays text."""

from markupsafe import Markup, escape

PALETTE_SIZE = 8


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. `class_` and `text_anchor` become `class` and `text-anchor`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(round(v, 2) if isinstance(v, float) else v)}"'
        for key, v in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{''.join(map(escape, children))}</{name}>")


def colour(index: int) -> str:
    """One of the style sheet's colours for things that have no order."""
    return f"var(--c{index % PALETTE_SIZE})"
