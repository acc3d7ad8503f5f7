"""Put options into docstrings, from the one place where they are declared."""

import inspect
from collections.abc import Callable

from srgauge.core.options import declared


def document_options(function: Callable[..., object], group: type) -> None:
    """List the group's options under "Keyword Args", before the function's example."""
    lines = "".join(f"    {name}: {option.described}\n" for name, option in declared(group).items())
    function.__doc__ = (inspect.getdoc(function) or "").replace("Example:", f"Keyword Args:\n{lines}\nExample:")
