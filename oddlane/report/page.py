"""Fills in templates, with users' text escaped."""

import jinja2

from oddlane.report.words import clock, duration, heading, plural


def render(template: str, *, package: str = "oddlane.report", **values: object) -> str:
    """Fill in a template from `package`'s templates folder. It may extend base.html."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("oddlane.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clock=clock, duration=duration, heading=heading, plural=plural)
    return environment.get_template(template).render(values)
