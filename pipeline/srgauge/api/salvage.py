"""Read what can be read of a faulty job file, so that even it can replace its old verdict."""

import contextlib
import tomllib
from collections.abc import Iterator

TOP = ""
"""The name of the section above every table."""

Section = tuple[str, dict[str, object]]


def salvage(text: str) -> list[Section]:
    """Each table with its name: those of the whole document or, if it is not valid TOML, of those lines that are."""
    try:
        sections: list[Section] = [(TOP, tomllib.loads(text))]
    except (tomllib.TOMLDecodeError, RecursionError):
        sections = _line_by_line(text)
    return [*sections, *_tables_in(sections[0][1])]


def _line_by_line(text: str) -> list[Section]:
    sections: list[Section] = [(TOP, {})]
    for line in text.splitlines():
        if line.lstrip().startswith("["):
            sections.append((line.partition("#")[0].strip("[] \t\"'"), {}))
            continue
        with contextlib.suppress(tomllib.TOMLDecodeError, RecursionError):
            for key, value in tomllib.loads(line).items():
                table = sections[-1][1]
                earlier = table.get(key)  # dotted keys, such as check.junit, give a table a line at a time
                table[key] = earlier | value if isinstance(earlier, dict) and isinstance(value, dict) else value
    return sections


def _tables_in(top: dict[str, object]) -> Iterator[Section]:
    for name, value in top.items():
        for table in value if isinstance(value, list) else [value]:
            if isinstance(table, dict):
                yield name, table
