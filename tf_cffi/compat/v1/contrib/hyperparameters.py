"""`tf.contrib.training.HParams`."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any

_ASSIGNMENT = re.compile(r"\s*([A-Za-z][\w.]*)(?:\[(\d+)\])?\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))(?:$|,)")
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


def _converted(name: str, kind: type[Any], value: Any) -> Any:
    """`value` as a `kind`, unless that would change its meaning."""
    if kind is type(None):
        return value
    is_fit = (
        issubclass(kind, bool) == isinstance(value, bool)
        and (not issubclass(kind, str | bytes) or isinstance(value, str | bytes))
        and (not issubclass(kind, numbers.Integral) or isinstance(value, numbers.Integral))
        and (not issubclass(kind, numbers.Number) or isinstance(value, numbers.Number))
    )
    if not is_fit:
        raise ValueError(f"The hyperparameter {name!r} is of the type {kind.__name__}, so it cannot be {value!r}")
    return kind(value) if kind in (int, float, complex) else value


def _parsed(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            return _BOOLEANS[text] if text in _BOOLEANS else bool(int(text))
        return kind(text)
    except (TypeError, ValueError):
        raise ValueError(f"The hyperparameter {name!r} is of the type {kind.__name__}, unlike {text!r}") from None


class HParams:
    """Named values as attributes. Each keeps the type of its first value, and is a list only if that was one."""

    def __init__(self, hparam_def: None = None, model_structure: object = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise ValueError("HParams takes keywords, not an HParamDef")
        self._hparam_types: dict[str, tuple[type, bool]] = {}  # programs read it under this name
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"The name {name!r} is taken")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The hyperparameter {name!r} cannot be an empty list, which has no type")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if is_list != isinstance(value, list):
            raise ValueError(f"The hyperparameter {name!r} takes {'a list' if is_list else 'one value'}, not {value!r}")
        setattr(self, name, [_converted(name, kind, x) for x in value] if is_list else _converted(name, kind, value))

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> HParams:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse(self, values: str) -> HParams:
        """Sets values from a text such as "rate=0.1,sizes=[3,4],names[1]=b"."""
        found: dict[str, Any] = {}
        assigned: dict[str, set[str | None]] = {}
        position = 0
        while position < len(values):
            if not (match := _ASSIGNMENT.match(values, position)):
                raise ValueError(f"Expected name=value, not {values[position:]!r}")
            (name, index, items, text), position = match.groups(), match.end()
            if name not in self._hparam_types:
                raise ValueError(f"There is no hyperparameter {name!r}")
            if (earlier := assigned.setdefault(name, set())) and (index is None or earlier & {index, None}):
                raise ValueError(f"The hyperparameter {name!r} is given twice")
            earlier.add(index)
            kind, is_list = self._hparam_types[name]
            if index is not None:
                if items is not None or not is_list or int(index) >= len(getattr(self, name)):
                    raise ValueError(f"Cannot assign {match[0].rstrip(',')!r} to an item of {getattr(self, name)!r}")
                found.setdefault(name, list(getattr(self, name)))[int(index)] = _parsed(name, kind, text)
            elif items is None:
                found[name] = _parsed(name, kind, text)
            else:
                found[name] = [_parsed(name, kind, item) for item in re.findall("[^ ,]+", items)]
        return self.override_from_dict(found)

    def parse_json(self, values_json: str) -> HParams:
        return self.override_from_dict(json.loads(values_json))

    def to_json(
        self, indent: int | None = None, separators: tuple[str, str] | None = None, sort_keys: bool = False
    ) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> object:
        return self._model_structure

    def set_model_structure(self, model_structure: object) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
