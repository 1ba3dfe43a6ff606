"""`tf.test.TestCase`, on absl's."""

from __future__ import annotations

import contextlib
import functools
import random
import tempfile
import unittest.mock
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from absl.testing import absltest
from google.protobuf import text_format

import tf_cffi

from .... import errors
from ....core.arrays import Array
from ... import v1 as tf

mock = unittest.mock
_SEED = 87654321


def main(argv: list[str] | None = None) -> None:
    absltest.main(argv=argv)


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def get_temp_dir() -> str:
    """A folder that lasts as long as the process."""
    return _folder().name


def _comparison(holds: Callable[[Array, Any], Array]) -> Callable[..., None]:
    def check(self: TestCase, a: Any, comparison_target: Any) -> None:
        values = self._array(a)
        self.assertTrue(np.all(holds(values, comparison_target)), f"{values} against {comparison_target}")

    return check


class TestCase(absltest.TestCase):
    """Each test starts with an empty default graph and fixed seeds. The assertions also take tensors."""

    _session: Any = None
    _temp_dir: str | None = None

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        tf_cffi.reset_default_graph()
        tf_cffi.set_random_seed(_SEED)

    def get_temp_dir(self) -> str:
        self._temp_dir = self._temp_dir or tempfile.mkdtemp(dir=get_temp_dir())
        return self._temp_dir

    def session(self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False) -> Any:
        if force_gpu and not tf.test.is_gpu_available():
            raise errors.InvalidArgumentError("The test needs a GPU, and there is none")
        return tf.Session(graph=graph, config=config or tf_cffi.ConfigProto(allow_soft_placement=True))

    @contextlib.contextmanager
    def cached_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Iterator[Any]:
        """The same session throughout one test."""
        if self._session is None:
            self._session = self.session(graph, config, use_gpu, force_gpu)
            self.addCleanup(self._session.close)
        elif graph not in (None, self._session.graph):
            raise ValueError("The cached session has another graph: use session()")
        with self._session.graph.as_default(), self._session.as_default():
            yield self._session

    def test_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Any:
        if self._testMethodName == "test_session":
            self.skipTest("Not a test")
        return (self.cached_session if graph is None else self.session)(graph, config, use_gpu, force_gpu)

    def evaluate(self, tensors: Any) -> Any:
        if tf_cffi.executing_eagerly():
            return tf_cffi.nest.map_structure(lambda x: x.numpy() if hasattr(x, "numpy") else x, tensors)
        if session := tf_cffi.get_default_session():
            return session.run(tensors)
        with self.cached_session() as session:
            return session.run(tensors)

    def _array(self, value: Any) -> Array:
        return np.asarray(self.evaluate(value) if tf_cffi.is_tensor(value) else value)

    def _pairs(self, a: Any, b: Any) -> Iterator[tuple[Array, Array]]:
        """The arrays at the same places of two structures."""
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            self.assertCountEqual(a, b)
            a, b = list(a.values()), [b[key] for key in a]
        if isinstance(a, list | tuple) and isinstance(b, list | tuple) and not all(map(np.isscalar, [*a, *b])):
            self.assertEqual(len(a), len(b), "The lengths differ")
            for pair in zip(a, b, strict=True):
                yield from self._pairs(*pair)
        else:
            a, b = self._array(a), self._array(b)
            self.assertEqual(a.shape, b.shape, "The shapes differ")
            yield a, b

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        for pair in self._pairs(a, b):
            np.testing.assert_array_equal(*pair, err_msg=msg or "")

    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None) -> None:
        for one, other in self._pairs(a, b):
            np.testing.assert_allclose(one, other, rtol, atol, err_msg=msg or "")

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        a, b = self._array(a), self._array(b)
        by_type = dict.fromkeys(("float32", "complex64"), (float_rtol, float_atol))
        by_type |= {"float16": (half_rtol, half_atol), "bfloat16": (bfloat16_rtol, bfloat16_atol)}
        rtol, atol = np.max([(rtol, atol), *[by_type.get(x.dtype.name, (0, 0)) for x in (a, b)]], axis=0)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        self.assertRaises(AssertionError, self.assertAllEqual, a, b)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        self.assertRaises(AssertionError, self.assertAllClose, a, b, **kwargs)

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, msg or f"{f1} is not within {err} of {f2}")

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: str | None = None) -> None:
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertNDArrayNear(self, ndarray1: Array, ndarray2: Array, err: float, msg: str | None = None) -> None:
        self.assertLess(np.linalg.norm(ndarray1 - ndarray2), err, msg)

    assertAllGreater, assertAllGreaterEqual = _comparison(np.greater), _comparison(np.greater_equal)
    assertAllLess, assertAllLessEqual = _comparison(np.less), _comparison(np.less_equal)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        self.assertLessEqual(set(self._array(target).flat), set(expected_set))

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: float,
        upper_bound: float,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        values = self._array(target)
        (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(values, lower_bound)
        (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(values, upper_bound)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: Array, tf_tensor: Any, msg: str | None = None) -> None:
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertDeviceEqual(self, device1: str | None, device2: str | None, msg: str | None = None) -> None:
        one, other = (tf.DeviceSpec.from_string(name or "").to_string() for name in (device1, device2))
        self.assertEqual(one, other, msg)

    def assertProtoEquals(self, expected_message_maybe_ascii: Any, message: Any, msg: str | None = None) -> None:
        expected = expected_message_maybe_ascii
        self.assertEqual(
            text_format.Merge(expected, type(message)()) if isinstance(expected, str) else expected, message, msg
        )

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Any:
        wanted = expected_err_re_or_predicate
        return (self.assertRaisesWithPredicateMatch if callable(wanted) else self.assertRaisesRegex)(
            errors.OpError, wanted
        )

    # Python 3.12 dropped these spellings.
    assertRaisesRegexp, assertRegexpMatches = absltest.TestCase.assertRaisesRegex, absltest.TestCase.assertRegex
    assertEquals, assertItemsEqual = absltest.TestCase.assertEqual, absltest.TestCase.assertCountEqual
