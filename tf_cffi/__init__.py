"""TensorFlow for Python through its C API.

Names load on first use, so a program pays only for the layers that it touches. `__init__.pyi` lists them, for editors
and for this module alike.
"""

import importlib
import os
import re

__version__ = "0.1.0"

with open(os.path.splitext(__file__)[0] + ".pyi", encoding="utf-8") as _stub:
    _SOURCES = {
        public: (module, name)
        for module, name, public in re.findall(r"^from (\.\S*) import (\w+) as (\w+)$", _stub.read(), re.MULTILINE)
    }
__all__ = sorted(_SOURCES)


def __getattr__(public: str) -> object:
    if public not in _SOURCES:
        raise AttributeError(f"module {__name__!r} has no attribute {public!r}")
    module, name = _SOURCES[public]
    if module == ".":
        return importlib.import_module(f".{name}", __name__)
    value = globals()[public] = getattr(importlib.import_module(module, __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
