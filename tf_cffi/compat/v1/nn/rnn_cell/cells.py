"""The standard cells. Their attributes have TensorFlow's names, which programs' subclasses use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..... import ops
from .....api.initializers import constant_initializer, zeros_initializer
from .....core import dtypes
from .....core.dtypes import DTypeLike
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....core.tensor_shape import TensorShape
from .....dispatch import convert
from ...layers.by_name import activation_for
from . import sweeps
from .base import Activation, LayerRNNCell, LSTMStateTuple, Nested, width_of
from .sweeps import Sweep

# A fused kernel saves the cost of many small ops. With more weights than this to a gate, the plain ops are faster.
_MAX_FUSED_WEIGHTS = 13_000


def _affine(parts: Sequence[Operand], kernel: TensorLike, bias: TensorLike) -> Operand:
    return ops.bias_add(ops.mat_mul(ops.concat_v2(parts, 1), kernel), bias)


def _hoisted(inputs: Operand, kernel: TensorLike, bias: TensorLike) -> tuple[Operand, Operand]:
    """The inputs' share of `_affine`, and the rest of the kernel."""
    for_inputs, for_state = ops.split_v(kernel, [width_of(inputs.shape), -1], 0, 2)
    return ops.bias_add(ops.mat_mul(inputs, for_inputs), bias), for_state


def _plus_product(share: Operand, state: Operand, kernel: Operand) -> Operand:
    return ops.add_n([share, ops.mat_mul(state, kernel)])  # unlike `+`, its gradient does not look for a broadcast


def _clipped(x: Operand, limit: TensorLike) -> Operand:
    return x if limit is None else ops.maximum(ops.minimum(x, limit), -limit)


def _part(value: TensorLike, width: int, inputs: Operand) -> Operand:
    """A part of a state, checked against the cell's size."""
    part = convert(value, inputs.dtype, near=[inputs])
    if part.static_shape is None or part.static_shape[1:] != (width,):
        part = ops.ensure_shape(part, (None, width))
    return part


class _Standard(LayerRNNCell):
    def __init__(self, num_units: int, activation: Activation | str | None, reuse: Any, **kwargs: Any) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._activation = int(num_units), activation_for(activation or ops.tanh) or ops.identity

    @property
    def state_size(self) -> Nested:
        return self._num_units

    @property
    def output_size(self) -> Nested:
        return self._num_units

    def _has_tanh(self) -> bool:
        """It keeps the steps past a sequence's end finite, and the fused kernels have no other."""
        name, module = (getattr(self._activation, key, "") for key in ("__name__", "__module__"))
        return name == "tanh" and module.startswith("tf_cffi.")

    def _fuses(self, inputs: Operand) -> bool:
        weights = (width_of(inputs.shape) + self._num_units) * self._num_units
        return weights <= _MAX_FUSED_WEIGHTS and inputs.dtype is dtypes.float32


class BasicRNNCell(_Standard):
    """`output = new_state = activation(concat([inputs, state]) @ kernel + bias)`."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | str | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype, **kwargs)

    def can_sweep(self) -> bool:
        return self._has_tanh()

    def build(self, inputs_shape: TensorShape) -> None:
        self._kernel = self.add_variable("kernel", [width_of(inputs_shape) + self._num_units, self._num_units])
        self._bias = self.add_variable("bias", [self._num_units], initializer=zeros_initializer())
        self.built = True

    def call(self, inputs: Operand, state: Operand) -> tuple[Operand, Operand]:
        if sweep := sweeps.current.get():
            shares, kernel = _hoisted(inputs, self._kernel, self._bias)
            # oneDNN wakes its threads for the smallest product, and it leaves this older op alone.
            product: Callable[..., Operand] = ops.sparse_mat_mul if self._fuses(inputs) else ops.mat_mul
            first = _part(state, self._num_units, inputs)
            outputs, [last] = sweep.run(lambda x, h: [ops.tanh(ops.add_n([x, product(h, kernel)]))], [shares], [first])
            return outputs, last
        output = self._activation(_affine([inputs, state], self._kernel, self._bias))
        return output, output


class GRUCell(_Standard):
    """A gated recurrent unit."""

    _variable_names = "gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias"

    def __init__(
        self,
        num_units: int,
        activation: Activation | str | None = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype, **kwargs)
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def can_sweep(self) -> bool:
        return self._has_tanh()

    def build(self, inputs_shape: TensorShape) -> None:
        units, rows = self._num_units, width_of(inputs_shape) + self._num_units

        def pair(kernel: str, bias: str, columns: int, default_bias: float) -> tuple[Operand, Operand]:
            start = constant_initializer(default_bias) if self._bias_initializer is None else self._bias_initializer
            return (
                self.add_variable(kernel, [rows, columns], initializer=self._kernel_initializer),
                self.add_variable(bias, [columns], initializer=start),
            )

        self._gate_kernel, self._gate_bias = pair(*self._variable_names[:2], 2 * units, 1.0)
        self._candidate_kernel, self._candidate_bias = pair(*self._variable_names[2:], units, 0.0)
        self.built = True

    def call(self, inputs: Operand, state: Operand) -> tuple[Operand, Operand]:
        if sweep := sweeps.current.get():
            outputs, [last] = self._sweep(sweep, inputs, _part(state, self._num_units, inputs))
            return outputs, last
        reset, update = ops.split(1, ops.sigmoid(_affine([inputs, state], self._gate_kernel, self._gate_bias)), 2)
        candidate = self._activation(_affine([inputs, reset * state], self._candidate_kernel, self._candidate_bias))
        output = candidate + update * (state - candidate)
        return output, output

    def _sweep(self, sweep: Sweep, inputs: Operand, state: Operand) -> tuple[Operand, Sequence[Operand]]:
        if self._fuses(inputs):
            kernels = convert(self._gate_kernel), convert(self._candidate_kernel)
            biases = convert(self._gate_bias), convert(self._candidate_bias)
            return sweep.run(lambda x, h: [ops.gru_block_cell(x, h, *kernels, *biases)[-1]], [inputs], [state])
        for_gates, gate_kernel = _hoisted(inputs, self._gate_kernel, self._gate_bias)
        for_candidate, kernel = _hoisted(inputs, self._candidate_kernel, self._candidate_bias)

        def step(gate_share: Operand, share: Operand, h: Operand) -> list[Operand]:
            reset, update = ops.split(1, ops.sigmoid(_plus_product(gate_share, h, gate_kernel)), 2)
            candidate = ops.tanh(_plus_product(share, reset * h, kernel))
            return [ops.add_n([candidate, update * ops.add_n([h, -candidate])])]

        return sweep.run(step, [for_gates, for_candidate], [state])


class _LSTM(_Standard):
    """The kernel's columns are those of the input gate, the candidate, the forget gate and the output gate."""

    _forget_bias: TensorLike
    _state_is_tuple: bool
    _use_peepholes = False
    _initializer: Any = None
    _cell_clip: TensorLike = None
    _num_proj: int | None = None
    _proj_clip: TensorLike = None
    _peephole_order = "fio"

    @property
    def state_size(self) -> Nested:
        sizes = LSTMStateTuple(self._num_units, self._num_proj or self._num_units)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Nested:
        return self._num_proj or self._num_units

    def build(self, inputs_shape: TensorShape) -> None:
        units, start = self._num_units, self._initializer
        rows = width_of(inputs_shape) + (self._num_proj or units)
        self._kernel = self.add_variable("kernel", [rows, 4 * units], initializer=start)
        self._bias = self.add_variable("bias", [4 * units], initializer=zeros_initializer())
        if self._use_peepholes:
            made = {
                gate: self.add_variable(f"w_{gate}_diag", [units], initializer=start) for gate in self._peephole_order
            }
            self._w_i_diag, self._w_f_diag, self._w_o_diag = made["i"], made["f"], made["o"]
        if self._num_proj:
            self._proj_kernel = self.add_variable("projection/kernel", [units, self._num_proj], initializer=start)
        self.built = True

    def call(self, inputs: Operand, state: Nested) -> tuple[Operand, Nested]:
        sizes = self._num_units, self._num_proj or self._num_units
        c, h = state if self._state_is_tuple else ops.split_v(state, sizes, 1, 2)
        if sweep := sweeps.current.get():
            output, (c, h) = self._sweep(sweep, inputs, _part(c, sizes[0], inputs), _part(h, sizes[1], inputs))
        else:
            gates = _affine([inputs, h], self._kernel, self._bias)
            c, h = self._step(gates, convert(c, gates.dtype, near=[gates]), self._forget_bias)
            output = h
        return output, LSTMStateTuple(c, h) if self._state_is_tuple else ops.concat_v2([c, h], 1)

    def _step(self, gates: Operand, c: Operand, forget_bias: TensorLike = None) -> tuple[Operand, Operand]:
        admit, candidate, forget, emit = ops.split(1, gates, 4)
        if forget_bias is not None:
            forget += forget_bias
        if self._use_peepholes:
            admit, forget = admit + c * self._w_i_diag, forget + c * self._w_f_diag
        c = ops.add_n([c * ops.sigmoid(forget), ops.sigmoid(admit) * self._activation(candidate)])
        c = _clipped(c, self._cell_clip)
        h = ops.sigmoid(emit + c * self._w_o_diag if self._use_peepholes else emit) * self._activation(c)
        return c, _clipped(ops.mat_mul(h, self._proj_kernel), self._proj_clip) if self._num_proj else h

    def _sweep(self, sweep: Sweep, inputs: Operand, c: Operand, h: Operand) -> tuple[Operand, Sequence[Operand]]:
        forget_columns = np.repeat(np.array([0, 0, 1, 0], inputs.dtype.numpy), self._num_units)
        bias = self._bias + convert(forget_columns, near=[inputs]) * self._forget_bias
        if self._fuses(inputs) and not (self._use_peepholes or self._num_proj) and self._cell_clip is None:
            unused = (np.zeros(self._num_units, np.float32),) * 3
            steps, by_step = ops.cast(sweep.steps, dtypes.int64), sweep.by_step(inputs)
            found = ops.block_lstm(steps, by_step, c, h, self._kernel, *unused, bias, forget_bias=0.0, cell_clip=-1.0)
            return sweep.results([found.cs, found.h], [c, h])
        shares, kernel = _hoisted(inputs, self._kernel, bias)
        return sweep.run(lambda share, c, h: self._step(_plus_product(share, h, kernel), c), [shares], [c, h])


class BasicLSTMCell(_LSTM):
    """A long short-term memory without peepholes, clipping or projection."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation | str | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype, **kwargs)
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    def can_sweep(self) -> bool:
        return self._has_tanh()


class LSTMCell(_LSTM):
    """A long short-term memory, which may have peepholes, clip its memory, and project its output."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation | str | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        if num_unit_shards is not None or (num_proj and num_proj_shards is not None):
            raise ValueError("Variables cannot be split into shards: leave out num_unit_shards and num_proj_shards")
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype, **kwargs)
        self._use_peepholes, self._cell_clip, self._initializer = use_peepholes, cell_clip, initializer
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    def can_sweep(self) -> bool:
        return self._has_tanh()
