"""Writes docs/api.md from the docstrings: python -m Testing.manual.api_reference"""

import inspect
import pkgutil
import re
from functools import cached_property
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
HEAD = """# API reference

[Python](python.md) shows these in use. Positions are LPS millimetres. This page is made from the docstrings by
`make docs`. The package's other modules are its inside, and may change.
"""
# A name alone is exported by the package. The others are types that its functions return.
CHAPTERS = {
    "Models": "load_model train_balls train_levelset Model",
    "Results": "Result inference.quality.Diagnostics inference.quality.Disagreement inference.mask_fit.ShapeFit",
    "Scans and measures": "read_image score analysis.metrics.Score",
    "Batches": "segment_many api.batch.Batch batch.row.Row",
    "Studies": "validate analysis.validation.Validation inspect analysis.shape_space.Inspection compare "
    "analysis.comparison.Comparison",
    "Progress and errors": "progress.Update InputError NotFoundError ShapePriorError",
}


def as_markdown(docstring):
    """NumPy's sections become tables, or lists where their entries have no description."""
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", docstring)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            continue
        rows = []
        for entry in re.split(r"\n(?=\S)", body.strip()):
            head, _, text = entry.partition("\n")
            name, _, kind = head.partition(" : ")
            rows.append((f"`{name}`", kind, " ".join(text.split())))
        if title in ("Parameters", "Attributes"):
            lines = [f"| {' | '.join(cell.replace('|', 'or') for cell in row)} |" for row in rows]
            parts.append("\n".join([f"| {title[:-1]} | Type | Meaning |", "|---|---|---|", *lines]))
        else:
            parts += [f"{title} {name}. {text}".strip() for name, _, text in rows]
    return "\n\n".join(parts)


def call_of(name, function):
    """Without annotations, which the tables give in words."""
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    return re.sub(r"<function (\w+) at \w+>", r"\1", f"{name}{inspect.Signature(parameters)}")


def entry(name, thing, level):
    parts = [f"{'#' * level} {name}"]
    if inspect.isfunction(thing):
        parts.append(f"```text\n{call_of(name, thing)}\n```")
    parts.append(as_markdown(inspect.getdoc(thing)))
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        is_callable_or_property = inspect.isfunction(value) or isinstance(value, property | cached_property)
        if is_callable_or_property and not member.startswith("_") and value.__doc__:
            parts.append(entry(f"{name}.{member}", value, level + 1))
    return "\n\n".join(parts)


def page():
    parts = [HEAD.strip()]
    for title, names in CHAPTERS.items():
        parts.append(f"## {title}")
        parts += [entry(name.split(".")[-1], pkgutil.resolve_name(f"shapeprior.{name}"), 3) for name in names.split()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
