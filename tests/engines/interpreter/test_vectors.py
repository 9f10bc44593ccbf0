"""The vector loops give the same bits as the scalar definitions, on each instruction set."""

import numpy as np
import pytest

from coopcheck import _interpreter
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.jobs import Shader
from tests.engines.interpreter.support import assert_same
from tests.random_shaders.comparison import WILD, dispatch_for
from tests.random_shaders.program import Program

ARITHMETIC = """
    T a = T(x[i]), b = T(x[i + 1024]), c = T(x[i + 2048]), s = a + b, p = a * c;
    T all[] = T[](s, p, a - c, s + c, s - a, s * c, s * s, p + b, p * b, s * c + p, fma(a, b, c),
        fma(s, c, p), fma(a, b, s), -s, abs(p), min(s, p), max(s, c), dot(V(a, s), V(c, p)),
        T(float16_t(s)), T(float16_t(a)), s < p ? a : b, T(int(l) - 9) * a, (s + c) * (s - c) + s);
    for (int k = 0; k < all.length(); ++k) y[k * 1024 + i] = float(all[k]);
"""

MATRICES = """
    #define M(T, use) coopmat<T, gl_ScopeWorkgroup, 20, 20, gl_MatrixUse##use>
    M(float, Accumulator) c = M(float, Accumulator)(1);
    M(float, A) a = M(float, A)(0);
    M(float, B) b = M(float, B)(0);
    tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> t =
        createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
    t = setTensorLayoutDimensionNV(t, 18, 52);
    for (uint k = 0; k < 60; k += 20) {
        coopMatLoadTensorNV(a, x, 0, sliceTensorLayoutNV(t, 0, 20, k, 20));
        coopMatLoadTensorNV(b, x, 1024, sliceTensorLayoutNV(t, 0, 20, k, 20),
                            createTensorViewNV(2, false, 1, 0));
        c = coopMatMulAdd(a * 0.3, b, c);
    }
    coopMatStoreTensorNV(c, y, 0, sliceTensorLayoutNV(t, 0, 20, 40, 20));
"""

WHOLE_MATRICES = """
    #define M(T, use) coopmat<T, SCOPE, 8, 8, gl_MatrixUse##use>
    uint team = SCOPE == gl_ScopeSubgroup ? gl_SubgroupID : 3;
    for (uint k = 0; k < 16 && l < ROWS_SET; ++k) s[l * 16 + k] = float16_t(x[l * 16 + k]);
    barrier();
    M(float16_t, Accumulator) c = M(float16_t, Accumulator)(0);
    for (uint k = 0; k < 16; k += 8) {
        M(float16_t, A) a;
        M(float, B) b = M(float, B)(0);
        coopMatLoad(a, s, team * 128 + k, 16, gl_CooperativeMatrixLayoutRowMajor);
        if (k == 0) coopMatLoad(b, x, 1024 + team * 64, 8, gl_CooperativeMatrixLayoutColumnMajor);
        else coopMatLoadTensorNV(b, x, 1024, sliceTensorLayoutNV(setTensorLayoutDimensionNV(
            createTensorLayoutNV(2), 32, 64), team * 8, 8, 8, 8),
            createTensorViewNV(2, false, 1, 0));
        c = coopMatMulAdd(a, M(float16_t, B)(b), c);
    }
    coopMatStore(M(float, Accumulator)(c), y, team * 64, 8, gl_CooperativeMatrixLayoutRowMajor);
"""


def assert_all_agree(dispatch, exact_sets=None, **settings):
    outcomes = []
    try:
        for index, name in enumerate(_interpreter.VECTORS):
            if exact_sets is None or name in exact_sets:
                _interpreter.use_vectors(index)
                outcomes.append(Interpreter(logs_accesses=True, **settings).run(dispatch))
    finally:
        _interpreter.use_vectors(len(_interpreter.VECTORS) - 1)
    assert len(outcomes) > 1 and outcomes[0].written
    for each in outcomes[1:]:
        assert_same(outcomes[0], each)


def mixed_values(seed, wild_share):
    """Inexact numbers, small whole ones, powers of two over the whole range, and special ones."""
    generator, count = np.random.default_rng(seed), 3072
    kinds = [
        generator.normal(size=count),
        generator.integers(-4, 5, count),
        generator.integers(-2100, 2100, count) / 64,
        generator.integers(-3, 4, count) * 2.0 ** generator.integers(-26, 15, count),
        generator.integers(-3, 4, count) * 2.0 ** generator.integers(-150, 126, count),
    ]
    # The three operands of an invocation are mostly of one kind.
    kind = np.tile(generator.integers(0, len(kinds), count // 3), 3)
    kind = np.where(generator.random(count) < 0.8, kind, generator.permutation(kind))
    is_wild = generator.random(count) < wild_share
    return np.where(is_wild, generator.choice(WILD, count), np.choose(kind, kinds))


@pytest.mark.parametrize("unrounded", [False, True])
@pytest.mark.parametrize("types", [("float", "vec2"), ("float16_t", "f16vec2")])
def test_float_arithmetic(types, unrounded, dispatch_of):
    declarations = "\n#define T {}\n#define V {}\n".format(*types)
    usual = np.random.default_rng(0).normal(size=3072)
    rarely_other = np.where(np.arange(3072) % 1024 % 50, usual, mixed_values(3, 0.05))
    for x in (*(mixed_values(seed, 0.05) for seed in range(3)), rarely_other):
        dispatch = dispatch_of(ARITHMETIC, declarations, x, 23 * 1024, groups=(32, 1, 1))
        assert_all_agree(dispatch, unrounded=unrounded)


@pytest.mark.parametrize("is_wild", [False, True])
def test_matrices_with_clamped_edges(is_wild, dispatch_of):
    x = mixed_values(0, 0.002) if is_wild else np.random.default_rng(0).normal(size=2048)
    # Only the widest set is sure to fuse its products as the scalar definition does.
    assert_all_agree(dispatch_of(MATRICES, x=x, outputs=1024), ("none", _interpreter.VECTORS[-1]))


@pytest.mark.parametrize("scope", ["Subgroup", "Workgroup"])
@pytest.mark.parametrize("rows_set", [32, 29])
def test_matrices_that_fill_their_registers(scope, rows_set, dispatch_of):
    declarations = f"\n#define SCOPE gl_Scope{scope}\n#define ROWS_SET {rows_set}\n"
    declarations += "shared float16_t s[32 * 16];"
    x = np.random.default_rng(0).normal(size=4096)
    x[[5, 300, 1100, 1200]] = np.inf, 1e-6, 1e-6, np.nan
    dispatch = dispatch_of(WHOLE_MATRICES, declarations, x, outputs=1024)
    assert_all_agree(dispatch, ("none", _interpreter.VECTORS[-1]), subgroup_size=8)


@pytest.mark.parametrize("seed", range(8))
def test_random_shaders(seed, compiler, tmp_path):
    (path := tmp_path / "random.comp").write_text(Program(seed).source())
    spirv = compiler.compile(Shader(str(path), optimised=seed % 3 == 0))
    assert_all_agree(dispatch_for(spirv, seed, 8, is_wild=seed % 2), subgroup_size=8)
