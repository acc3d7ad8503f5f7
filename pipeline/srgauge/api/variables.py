"""Put environment variables into the text of a job file's settings."""

import os
import re

from srgauge.core.errors import RequestError

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}", re.ASCII)


def expanded(value: object) -> object:
    """A setting, or a list or table of them, with each ``${NAME}`` replaced. ``$${NAME}`` stands for that text."""
    if isinstance(value, dict):
        return {key: expanded(one) for key, one in value.items()}
    if isinstance(value, list):
        return [expanded(one) for one in value]
    return _VARIABLE.sub(_replacement, value) if isinstance(value, str) else value


def _replacement(found: re.Match[str]) -> str:
    escaped, name = found.groups()
    if escaped:
        return found[0][1:]
    if not os.environ.get(name):  # an empty one would turn ${DATA}/run into /run
        raise RequestError(f"the variable {name} is not set or is empty; set it, or write ${found[0]} for that text")
    return os.environ[name]
