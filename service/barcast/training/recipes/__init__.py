"""One module per model family, named as its network is.

A recipe has `train(task: Task) -> Trained`. It may name options of its own in `OPTIONS`, which then reach it
in `Task.options`. Torch is seeded before it is called.
"""

import importlib
import pkgutil
from types import ModuleType

from barcast.errors import BarcastError


def families() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def recipe_for(family: str) -> ModuleType:
    if family not in families():
        raise BarcastError(f"There is no model family {family!r}. The families are {', '.join(families())}.")
    return importlib.import_module(f"{__name__}.{family}")
