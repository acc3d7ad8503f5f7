"""The built-in metrics. ``--metric NAME`` finds the file of that name here, and takes its ``MEASURE``."""

import pkgutil


def built_in() -> list[str]:
    """Their names. Nothing is imported, so that ``--help`` can list them."""
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]
