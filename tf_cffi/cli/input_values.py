"""Reads the values of `--input`. Nothing is unpickled or evaluated."""

from __future__ import annotations

import base64
import json
import os
import tokenize
import zipfile
import zlib

import numpy as np
from numpy.lib.format import read_array

from ..core import dtypes, shapes
from ..core.composite_values import RaggedValue, SparseValue
from ..core.graph.operation import Output
from ..core.operands.target import TensorLike
from ..models.composite import Edges
from .npz_files import read_archive

_SUFFIXES = (".npy", ".npz", ".json")
_DAMAGE = (ValueError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def names_file(text: str) -> bool:
    return text.lower().endswith(_SUFFIXES)


def json_object(fields: dict[str, str]) -> object:
    return base64.b64decode(fields["b64"], validate=True) if fields.keys() == {"b64"} else fields


def read_file(path: str) -> TensorLike:
    suffix = path.lower().rpartition(".")[2]
    with open(os.path.expanduser(path), "rb") as file:
        try:
            if suffix == "json":
                return json.load(file, object_hook=json_object)
            return read_archive(file) if suffix == "npz" else read_array(file, allow_pickle=False)
        except _DAMAGE as error:
            if "allow_pickle" in str(error):
                raise ValueError(
                    f"{path} holds pickled objects, which could run code. Save numbers, or strings of dtype S or U."
                ) from None
            raise ValueError(f"{path} is not a valid .{suffix} file: {error}") from None


def read_value(key: str, text: str, edges: Edges) -> TensorLike:
    is_string = isinstance(edges, Output) and edges.dtype is dtypes.string
    if text.startswith("@"):
        if not is_string:
            raise TypeError(
                f"@FILE gives a string of bytes, which the input {key!r} is not. Give a .npy or .json file."
            )
        with open(os.path.expanduser(text[1:]), "rb") as file:
            return file.read()
    if names_file(text):
        return _entry_for(key, text, read_file(text), edges)
    try:
        value = json.loads(text, object_hook=json_object)
    except (ValueError, RecursionError) as error:
        if is_string and not text.lstrip().startswith(("[", '"')):
            return os.fsencode(text)
        raise ValueError(
            f"The value of {key!r} is neither JSON ({error}) nor a .npy, .npz or .json file: {text[:60]}"
        ) from None
    return os.fsencode(text) if is_string and not isinstance(value, str | bytes | list) else value


def _entry_for(key: str, path: str, contents: TensorLike, edges: Edges) -> TensorLike:
    if not isinstance(contents, dict) or contents.keys() == set(getattr(edges, "_fields", [None])):
        return contents
    if key in contents:
        return contents[key]
    if len(contents) == 1:
        return next(iter(contents.values()))
    raise ValueError(f"{path} has no entry {key!r}. It has: {', '.join(contents) or 'none'}")


def fitted(key: str, value: TensorLike, edges: Edges) -> TensorLike:
    """Gives an object of parts the type of its input, and makes a lone string a batch of one."""
    if isinstance(edges, SparseValue | RaggedValue) and not isinstance(value, type(edges)):
        if isinstance(value, dict) and value.keys() == set(edges._fields):
            return type(edges)(*[fitted(key, value[name], getattr(edges, name)) for name in edges._fields])
        if isinstance(value, dict) or isinstance(edges, SparseValue):
            raise TypeError(f"The input {key!r} takes an object with the keys {', '.join(edges._fields)}")
    if isinstance(edges, Output) and isinstance(value, str | bytes):
        ones = (1,) * len(edges.static_shape or ())
        if shapes.compatible(edges.static_shape, ones):
            return np.array(value, object).reshape(ones)
    return value
