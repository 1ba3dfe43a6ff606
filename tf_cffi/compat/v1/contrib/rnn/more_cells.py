"""The cells that only `contrib` has."""

from __future__ import annotations

from typing import Any

from ..... import nn, ops
from .....api.initializers import constant_initializer, zeros_initializer
from .....api.variable_scopes import get_variable, variable_scope
from .....core.dtypes import DTypeLike
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....core.tensor_shape import TensorShape
from .....dispatch import convert
from ...nn.rnn_cell.base import Activation, LayerRNNCell, LSTMStateTuple, Nested, RNNCell, can_sweep, width_of
from ...nn.rnn_cell.cells import GRUCell, LSTMCell
from ...nn.rnn_cell.wrappers import Wrapper


class LSTMBlockCell(LSTMCell):
    """An `LSTMCell` under the signature of TensorFlow's fused one."""

    _peephole_order = "ifo"

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: DTypeLike | None = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        limit = cell_clip if cell_clip is not None and cell_clip > 0 else None
        super().__init__(num_units, use_peephole, limit, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype)

    def can_sweep(self) -> bool:
        return True


class GRUBlockCellV2(GRUCell):
    """A `GRUCell` under the signature of TensorFlow's fused one."""

    def __init__(
        self, num_units: int | None = None, cell_size: int | None = None, reuse: Any = None, name: str = "gru_cell"
    ) -> None:
        if (num_units is None) == (cell_size is None):
            raise ValueError("Give exactly one of num_units and cell_size")
        super().__init__(num_units or cell_size or 0, reuse=reuse, name=name)

    def can_sweep(self) -> bool:
        return True


class GRUBlockCell(GRUBlockCellV2):
    """The same, with other names for the variables."""

    _variable_names = "w_ru", "b_ru", "w_c", "b_c"

    def can_sweep(self) -> bool:
        return True


def _linear(x: Operand, width: int, has_bias: bool = True) -> Operand:
    product = ops.mat_mul(x, get_variable("kernel", [width_of(x.shape), width], x.dtype))
    return ops.bias_add(product, get_variable("bias", [width], x.dtype, zeros_initializer())) if has_bias else product


class _Projecting(Wrapper):
    def __init__(self, cell: RNNCell, width: int, activation: Activation | None, reuse: Any) -> None:
        super().__init__(cell, _reuse=reuse)
        if width < 1:
            raise ValueError(f"A projection needs a size above 0, not {width}")
        self._width, self._activation = width, activation

    def _project(self, x: TensorLike) -> Operand:
        projected = _linear(convert(x), self._width)
        return self._activation(projected) if self._activation else projected


class OutputProjectionWrapper(_Projecting):
    """Puts a dense layer after a cell."""

    def __init__(
        self, cell: RNNCell, output_size: int, activation: Activation | None = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._width

    def can_sweep(self) -> bool:
        return self._activation is None and can_sweep(self._cell)

    def call(self, inputs: Operand, state: Nested) -> tuple[Operand, Nested]:
        output, state = self._cell(inputs, state)
        return self._project(output), state


class InputProjectionWrapper(_Projecting):
    """Puts a dense layer before a cell."""

    def __init__(
        self,
        cell: RNNCell,
        num_proj: int,
        activation: Activation | None = None,
        input_size: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    def can_sweep(self) -> bool:
        return self._activation is None and can_sweep(self._cell)

    def call(self, inputs: Operand, state: Nested) -> Any:
        return self._cell(self._project(inputs), state)


class NASCell(LayerRNNCell):
    """The cell that Zoph and Le found by neural architecture search."""

    def __init__(
        self, num_units: int, num_proj: int | None = None, use_bias: bool = False, reuse: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self.output_size)

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    def build(self, inputs_shape: TensorShape) -> None:
        columns = 8 * self._num_units
        self.recurrent_kernel = self.add_variable("recurrent_kernel", [self.output_size, columns])
        self.kernel = self.add_variable("kernel", [width_of(inputs_shape), columns])
        if self._use_bias:
            self.bias = self.add_variable("bias", [columns], initializer=zeros_initializer())
        if self._num_proj:
            self.projection_weights = self.add_variable("projection_weights", [self._num_units, self._num_proj])
        self.built = True

    def call(self, inputs: Operand, state: Nested) -> tuple[Operand, LSTMStateTuple]:
        c, h = state
        recurrent = ops.mat_mul(h, self.recurrent_kernel)
        xs = ops.split(1, ops.mat_mul(inputs, self.kernel), 8)
        hs = ops.split(1, ops.bias_add(recurrent, self.bias) if self._use_bias else recurrent, 8)
        tanh, sigmoid, relu = ops.tanh, ops.sigmoid, ops.relu
        c = tanh(tanh(sigmoid(xs[0] + hs[0]) * relu(xs[1] + hs[1])) + c)
        c *= tanh(sigmoid(xs[2] + hs[2]) + relu(xs[3] * hs[3]))
        gate = tanh(tanh(xs[4] + hs[4]) * sigmoid(xs[5] + hs[5])) + sigmoid(
            tanh(xs[6] + hs[6]) + sigmoid(xs[7] + hs[7])
        )
        h = tanh(c * tanh(gate))
        if self._num_proj:
            h = ops.mat_mul(h, self.projection_weights)
        return h, LSTMStateTuple(c, h)


class LayerNormBasicLSTMCell(RNNCell):
    """An LSTM that normalizes its gates and its memory, and may drop parts of its candidate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Activation = ops.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: TensorLike = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units

    def _normalized(self, x: Operand, scope: str) -> Operand:
        if not self._layer_norm:
            return x
        with variable_scope(scope):
            gain = get_variable("gamma", [self._num_units], x.dtype, constant_initializer(self._norm_gain))
            shift = get_variable("beta", [self._num_units], x.dtype, constant_initializer(self._norm_shift))
        mean, variance = nn.moments(x, [1], keepdims=True)
        return nn.batch_normalization(x, mean, variance, shift, gain, 1e-12)

    def call(self, inputs: Operand, state: Nested) -> tuple[Operand, LSTMStateTuple]:
        c, h = state
        gates = ops.split(1, _linear(ops.concat_v2([inputs, h], 1), 4 * self._num_units, not self._layer_norm), 4)
        admit, candidate, forget, emit = map(self._normalized, gates, ("input", "transform", "forget", "output"))
        candidate = self._activation(candidate)
        if isinstance(self._keep_prob, Operand) or self._keep_prob < 1:
            candidate = nn.dropout(candidate, self._keep_prob, seed=self._seed)
        c = self._normalized(ops.sigmoid(forget + self._forget_bias) * c + ops.sigmoid(admit) * candidate, "state")
        h = self._activation(c) * ops.sigmoid(emit)
        return h, LSTMStateTuple(c, h)
