"""`tf.flags`: absl's flags, which here parse the command line when one is first read."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import absl.app  # noqa: F401 - defines its flags before a program defines those of the same names
from absl import flags as _absl
from absl.flags import *  # noqa: F403

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}

_absl.disclaim_key_flags()  # so that --help lists a flag under the program that defines it
_absl.FLAGS["log_dir"].allow_override = True  # many programs have their own


class _SelfParsingFlags:
    """A view of absl's `FLAGS`. Arguments that are no flags are left to the program."""

    def __getattr__(self, name: str) -> Any:
        if not (name.endswith("__") or _absl.FLAGS.is_parsed()):
            self._parse_flags()
        return getattr(_absl.FLAGS, name)

    def _parse_flags(self) -> list[str]:
        """Programs from before TensorFlow 1.5 call this themselves."""
        return _absl.FLAGS(sys.argv, known_only=True)[1:]

    def __setattr__(self, name: str, value: object) -> None:
        setattr(_absl.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_absl.FLAGS, name)

    def __dir__(self) -> list[str]:
        return dir(_absl.FLAGS)

    def __getitem__(self, name: str) -> Any:
        return _absl.FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        _absl.FLAGS[name] = flag

    def __iter__(self) -> Iterator[str]:
        return iter(_absl.FLAGS)

    def __len__(self) -> int:
        return len(_absl.FLAGS)

    def __str__(self) -> str:
        return str(_absl.FLAGS)

    def __call__(self, argv: list[str], known_only: bool = False) -> list[str]:
        return _absl.FLAGS(argv, known_only)


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def adapted(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return adapted


FLAGS: Any = _SelfParsingFlags()  # type: ignore[no-redef]
DEFINE_string = _with_old_keywords(_absl.DEFINE_string)
DEFINE_integer = _with_old_keywords(_absl.DEFINE_integer)
DEFINE_float = _with_old_keywords(_absl.DEFINE_float)
DEFINE_bool = DEFINE_boolean = _with_old_keywords(_absl.DEFINE_boolean)
