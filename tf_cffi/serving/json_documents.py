"""Reads and writes JSON as TensorFlow Serving does, with NaN and Infinity, in bounded time and memory."""

from __future__ import annotations

import codecs
import json
import math
import re
import secrets
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import orjson
import simdjson

from .. import errors
from ..core.arrays import Array
from .limits import Limits

Json = Any

LARGE_BYTES = 2**16  # a longer text is read in steps of about this size, between which other threads run
MANY_VALUES = 2**14  # an array with more is written in steps too
_LONG_LIST_BYTES = 2**11
_BYTES_PER_VALUE = 100  # about what Python needs for a number, a string or a list, with its place in a list
_LIST_AFTER_KEY = re.compile(rb"\s*:\s*\[")
_NOT_OUTLINE = bytes(set(range(256)) - set(b'[]{},"'))
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_PLACEHOLDER = secrets.token_hex(8)  # a key that no client sends
_NON_FINITE = {"nan": b"NaN", "inf": b"Infinity", "-inf": b"-Infinity"}


class TooLargeError(errors.ResourceExhaustedError):
    """A request is past a limit, and would be so at any other time."""


class LongList:
    """The text of a list without strings or objects, such as an image, which never becomes Python's lists."""

    def __init__(self, text: bytes, outline: bytes) -> None:
        self._text, self._outline = text, outline

    def shape(self) -> tuple[int, ...]:
        """Read from the brackets and commas, which must be just those of an array of that shape."""
        outline, item = self._outline, b""
        rank = len(outline) - len(outline.lstrip(b"["))
        shape: tuple[int, ...] = ()
        for level in range(1, rank + 1):
            first = outline[rank - level : outline.find(b"]" * level) + level]
            size = (len(first) - 1) // (len(item) + 1)
            if first != b"[" + (item + b",") * (size - 1) + item + b"]":
                break
            item, shape = first, (size, *shape)
        if item != outline:
            raise errors.InvalidArgumentError("Expecting shapes to agree, but the list is ragged")
        return shape

    def pieces(self) -> Iterator[bytes]:
        """The text, cut at commas, with the brackets that make each piece a document."""
        text, start, depth = self._text, 0, 0
        while (end := text.find(b",", start + LARGE_BYTES)) >= 0:
            piece = b"[" * depth + text[start:end]
            characters = np.frombuffer(piece, np.uint8)
            depth = int(np.count_nonzero(characters == ord("[")) - np.count_nonzero(characters == ord("]")))
            yield piece + b"]" * depth
            start = end + 1
        yield b"[" * depth + text[start:]


def read_numbers(piece: bytes, is_floating: bool) -> Array | None:
    """The values of nested lists, flat. None unless all are plain numbers of that kind."""
    try:
        lists: Any = simdjson.Parser().parse(piece)
        return np.frombuffer(lists.as_buffer(of_type="d" if is_floating else "i"), "f8" if is_floating else "i8")
    except (TypeError, ValueError):
        return None


def read_object(body: bytes, limits: Limits, *, long_lists: bool = False) -> dict[str, Json]:
    """With `long_lists`, the value of a key may be a LongList."""
    body = body.removeprefix(codecs.BOM_UTF8)
    if not body:
        raise errors.InvalidArgumentError("JSON Parse error: The document is empty")
    lists: list[LongList] = []
    if long_lists and len(body) > _LONG_LIST_BYTES:
        body = _without_long_lists(body, lists, limits)
    if len(body) > LARGE_BYTES:
        _check_outline(_outline(_without_escapes(body)), limits)
    elif body.count(b"[") + body.count(b"{") > limits.json_depth:
        _check_depth(_outline(_without_escapes(body)), limits)
    document = _read_in_steps(body, lists) if lists or len(body) > LARGE_BYTES else read(body)
    if type(document) is not dict:
        refuse(document, "Is not object")
    return document


def read(text: bytes) -> Json:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return _read_leniently(text, json.JSONDecoder())


def _read_leniently(text: bytes, decoder: json.JSONDecoder) -> Json:
    """Takes NaN and Infinity and, like TensorFlow Serving, ignores what follows the document."""
    try:
        return decoder.raw_decode(text.decode().lstrip())[0]
    except json.JSONDecodeError as error:
        raise errors.InvalidArgumentError(f"JSON Parse error: {error.msg} near {_near(error)!r}") from None
    except (ValueError, RecursionError) as error:
        raise errors.InvalidArgumentError(f"JSON Parse error: {error}") from None


def _near(error: json.JSONDecodeError) -> str:
    return error.doc[max(error.pos - 20, 0) : error.pos + 20]


def _read_in_steps(text: bytes, lists: list[LongList]) -> Json:
    def restore(members: dict[str, Json]) -> Json:  # being Python, it also lets other threads run
        return lists[members[_PLACEHOLDER]] if _PLACEHOLDER in members else members

    return _read_leniently(text, json.JSONDecoder(object_hook=restore))


def _without_long_lists(body: bytes, lists: list[LongList], limits: Limits) -> bytes:
    """Moves them to `lists`, and leaves a placeholder for each."""
    rest, position = [], 0
    for start, end in _long_list_spans(_without_escapes(body)):
        text = body[start:end]
        outline = text.translate(None, _NOT_OUTLINE)
        if _check_depth(outline, limits, outer=1) != 1 or b"," not in outline:
            continue  # the list goes on with strings, or is long only for its spaces
        rest += [body[position:start], f'{{"{_PLACEHOLDER}":{len(lists)}}}'.encode()]
        lists.append(LongList(text, outline))
        position = end
    return b"".join([*rest, body[position:]])


def _check_outline(outline: bytes, limits: Limits) -> None:
    _check_depth(outline, limits)
    most = limits.queue_bytes // 2 // _BYTES_PER_VALUE
    if outline.count(b",") + outline.count(b"[") + 2 * outline.count(b"{") > most:
        raise TooLargeError(f"The request has more than {most} JSON values, apart from long lists of numbers")


def _long_list_spans(masked: bytes) -> Iterator[tuple[int, int]]:
    """Looks between the strings, and gives up where they are so many that such lists are a small part of the text."""
    closing = -1
    for _ in range(len(masked) // 256):
        opening = masked.find(b'"', closing + 1)
        end = len(masked) if opening < 0 else opening
        if end - closing > _LONG_LIST_BYTES and (key := _LIST_AFTER_KEY.match(masked, closing + 1, end)):
            start, brace = key.end() - 1, masked.find(b"}", key.end(), end)
            stop = masked.rfind(b"]", start, end if brace < 0 else brace) + 1
            if stop and masked.find(b"{", start, end if brace < 0 else brace) < 0:
                yield start, stop
        if opening < 0 or (closing := masked.find(b'"', opening + 1)) < 0:
            return


def _without_escapes(text: bytes) -> bytes:
    """The text at the same length, with every quote that is left the edge of a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def _outline(masked: bytes) -> bytes:
    """The brackets, braces and commas that are outside strings."""
    marks = masked.translate(None, _NOT_OUTLINE)
    if b'"' not in marks:
        return marks
    characters = np.frombuffer(marks, np.uint8)
    is_quote = characters == ord('"')
    return characters[~(np.logical_xor.accumulate(is_quote) | is_quote)].tobytes()


def _check_depth(outline: bytes, limits: Limits, outer: int = 0) -> int:
    """Gives the depth at the end."""
    brackets = outline.translate(_DEPTH_STEPS, b",")
    if outer + len(brackets) <= limits.json_depth:
        return outer + 2 * brackets.count(1) - len(brackets)
    steps = np.frombuffer(brackets, np.int8)
    for start in range(0, len(steps), LARGE_BYTES):
        depths = steps[start : start + LARGE_BYTES].cumsum() + outer
        if depths.max() > limits.json_depth:
            raise errors.InvalidArgumentError(f"JSON Parse error: nested deeper than the limit of {limits.json_depth}")
        outer = int(depths[-1])
    return outer


def refuse(value: Json, problem: str) -> NoReturn:
    """Quotes no more than the start of the value."""
    text = ""
    for part in json.JSONEncoder(default=lambda _: "[...]").iterencode(value):
        if len(text := text + part[:257]) > 256:
            text = text[:256] + "..."
            break
    raise errors.InvalidArgumentError(f"JSON Value: {text} {problem}")


def write(document: Json) -> bytes:
    """Takes contiguous NumPy arrays too, whose floats get the fewest digits that read back the same."""
    text = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"null" in text:  # which is how orjson writes NaN and Infinity
        return orjson.dumps(_with_non_finite_spelled(document), option=orjson.OPT_SERIALIZE_NUMPY)
    return text


def _with_non_finite_spelled(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_non_finite_spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_non_finite_spelled(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        words = tuple(_NON_FINITE[repr(number)] for number in value[~np.isfinite(value)].tolist())
        return orjson.Fragment(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"null", b"%s") % words)
    if isinstance(value, float | np.floating) and not math.isfinite(value):
        return orjson.Fragment(_NON_FINITE[repr(float(value))])
    return value


def in_steps(array: Array) -> Json:
    """A large array as text. At one go, orjson would hold up every thread, and take 100 bytes for each row."""
    if array.size <= MANY_VALUES:
        return array
    step = MANY_VALUES * len(array) // array.size
    if not step:
        return [in_steps(row) for row in array]
    parts = (write(array[start : start + step])[1:-1] for start in range(0, len(array), step))
    return orjson.Fragment(b"[%b]" % b",".join(parts))
