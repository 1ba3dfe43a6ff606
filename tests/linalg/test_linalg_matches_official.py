"""`tf.linalg` against its official namesakes on generated arguments."""

import math

import numpy as np
import pytest
from helpers.generated_calls import COMPLEX, INDICES, ROUNDS, Call, Recipes

recipes = Recipes(dialect=2)
REAL = ("float32", "float64")
INEXACT = (*REAL, *REAL, *COMPLEX)
ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


def names(listed):
    return " ".join(f"linalg.{name}" for name in listed.split())


def matrices(draw, square=True, fewest=0):
    """Well-conditioned, with distinct eigenvalues and singular values."""
    rows, dtype = draw.choice(fewest, 1, 2, 2, 3, 3, 4), draw.choice(*INEXACT)
    shape = (*(max(size, fewest) for size in draw.shape(0, 2)), rows, rows if square else draw.integer(1, 4))
    noise = draw.random.normal(0, 0.1, (2, *shape))
    values = noise[0] + (1j * noise[1] if dtype in COMPLEX else 0) + np.eye(*shape[-2:]) * (np.arange(shape[-1]) + 1)
    return draw.fed(values, dtype)


def positive_definite(draw):
    x = matrices(draw).value
    return draw.fed((x + x.conj().swapaxes(-1, -2)) / 2)


def right_side(draw, a, broadcasts):
    batch = draw.broadcastable(a.shape[:-2]) if broadcasts else a.shape[:-2]
    return draw.tensor((*batch, a.shape[-2], draw.integer(1, 3)), a.dtype, finite=True)


def of_complex_numbers(aspect, call, ours, theirs):
    """The official gradient of a complex determinant or root is wrong, and that of a free phase is arbitrary."""
    return aspect == "gradient" and call.inputs[0].dtype in COMPLEX


def offsets(draw):
    low = draw.integer(-2, 1)
    return draw.choice(0, low, (low, low + draw.integer(0, 2)))


@recipes.add(names("adjoint trace"))
def any_matrix(draw):
    return Call(draw.tensor(draw.shape(1, 4), finite=True))


@recipes.add("linalg.matrix_transpose")
def matrix_transpose(draw):
    return Call(draw.tensor(draw.shape(1, 4)), conjugate=draw.flag())


@recipes.add("linalg.band_part")
def band_part(draw):
    return Call(draw.tensor(draw.shape(2, 4)), draw.maybe_fed(draw.integer(-1, 2)), draw.integer(-1, 2))


@recipes.add("linalg.cross")
def cross(draw):
    a = draw.tensor((*draw.shape(0, 2), 3), (*REAL, "int32"), finite=True)
    return Call(a, draw.tensor(a.shape, a.dtype, finite=True))


@recipes.add("linalg.diag", differs=lambda aspect, call, _, theirs: aspect == "accepts" and "-1" in str(theirs.error))
def diag(draw):
    """Officially, shape inference takes unknown sizes for -1 and then refuses them."""
    k = offsets(draw)
    count = (k[1] - k[0] + 1,) if isinstance(k, tuple) and k[0] != k[1] else ()
    x = draw.tensor((*draw.shape(0, 2), *count, draw.integer(1, 3)))
    sizes = {key: draw.choice(-1, -1, -1, draw.integer(3, 5)) for key in ("num_rows", "num_cols")}
    return Call(x, k=k, padding_value=draw.choice(0, 0, 1), align=draw.choice(*ALIGNMENTS), **sizes)


@recipes.add("linalg.diag_part")
def diag_part(draw):
    x, k = draw.tensor(draw.shape(2, 4)), draw.maybe_fed(offsets(draw))
    return Call(x, k=k, padding_value=draw.choice(0, 0, 1), align=draw.choice(*ALIGNMENTS))


@recipes.add("linalg.set_diag")
def set_diag(draw):
    x, k = draw.tensor((*draw.shape(0, 2), draw.integer(2, 4), draw.integer(2, 4))), offsets(draw)
    low, high = k if isinstance(k, tuple) else (k, k)
    length = max(min(x.shape[-2] + min(high, 0), x.shape[-1] - max(low, 0)), 0)
    values = draw.tensor((*x.shape[:-2], *[high - low + 1] * (high > low), length), x.dtype)
    return Call(x, values, k=k, align=draw.choice(*ALIGNMENTS))


@recipes.add("linalg.eye")
def eye(draw):
    return Call(draw.maybe_fed(draw.integer(0, 3)), draw.choice(None, 2), draw.choice(None, [2]), draw.choice(*INEXACT))


@recipes.add(names("matmul matvec"))
def product(draw):
    a, flip = matrices(draw, square=False), draw.choice(None, "transpose_a", "adjoint_a")
    shape = (*draw.broadcastable(a.shape[:-2]), a.shape[-2 if flip else -1], *[2] * (draw.name == "linalg.matmul"))
    return Call(a, draw.tensor(shape, a.dtype, finite=True), **({flip: True} if flip else {}))


@recipes.add("linalg.tensordot")
def tensordot(draw):
    a = matrices(draw)
    return Call(a, draw.tensor((a.shape[-1], 2), a.dtype, finite=True), draw.choice(0, 1, [[-2], [0]]))


@recipes.add(names("norm normalize"))
def norm(draw):
    order = draw.choice("euclidean", "euclidean", "fro", 1, 2, 3, math.inf)
    return Call(matrices(draw, square=False), order, draw.choice(None, -1, 0, (-2, -1), [-1, -2]))


@recipes.add("linalg.l2_normalize")
def l2_normalize(draw):
    return Call(matrices(draw), draw.choice(None, -1, [0, 1]))


@recipes.add(names("det eig eigvals"))
@recipes.add(names("slogdet logdet"), differs=of_complex_numbers)
def square_matrix(draw):
    x = matrices(draw).value
    return Call(draw.fed(x if draw.flag() else -x))


@recipes.add("linalg.sqrtm", differs=of_complex_numbers)
def sqrtm(draw):
    return Call(matrices(draw, fewest=1))  # the official gradient of an empty matrix ends the process


@recipes.add("linalg.expm")
def expm(draw):
    x = matrices(draw).value
    return Call(draw.fed(x * draw.choice(0, 0.01, 0.3, 0.3, -1), x.dtype))  # beyond that, the official error grows


@recipes.add(names("cholesky eigh eigvalsh"))
def hermitian_matrix(draw):
    return Call(positive_definite(draw))


@recipes.add("linalg.inv")
def inv(draw):
    return Call(matrices(draw), draw.flag())


@recipes.add("linalg.lu")
def lu(draw):
    return Call(matrices(draw), draw.choice(*INDICES))


@recipes.add("linalg.qr")
def qr(draw):
    return Call(matrices(draw, square=False), draw.flag())


@recipes.add("linalg.svd", differs=lambda *case: of_complex_numbers(*case) and case[1].arguments[2])
def svd(draw):
    return Call(matrices(draw, square=False), draw.flag(), draw.flag())


@recipes.add(names("pinv matrix_rank"))
def by_singular_values(draw):
    a = matrices(draw, square=False)
    return Call(a, draw.choice(None, None, 0.4, draw.fed(0.4, a.value.real.dtype)), draw.flag())


@recipes.add(names("solve triangular_solve cholesky_solve"))
def system(draw):
    a = matrices(draw)
    flags = {"linalg.solve": 1, "linalg.triangular_solve": 2}.get(draw.name, 0)
    return Call(a, right_side(draw, a, draw.name != "linalg.solve"), *(draw.flag() for _ in range(flags)))


@recipes.add("linalg.lstsq")
def lstsq(draw):
    a, fast = matrices(draw, square=False), draw.flag(0.7)
    regularizer = 0.0 if a.dtype == "complex128" else draw.choice(0.0, 0.5)
    return Call(a, right_side(draw, a, fast), regularizer, fast)


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name, range(ROUNDS // 3))  # these take long to build officially
