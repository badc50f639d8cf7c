"""The Jinja templates. They only lay out text that an emitter has already decided and quoted."""

from functools import cache

import jinja2


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("treegen_templates", "."),
        autoescape=jinja2.select_autoescape(("html.j2", "svg.j2"), default_for_string=False),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **fields: object) -> str:
    return _environment().get_template(template).render(fields)
