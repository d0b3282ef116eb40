"""Ctrl-C. ``benchmarks/test_interrupts.py`` measures how soon it is answered."""

import signal

import pytest

from tests.embedding.processes import finish, posix_only, run, start

pytestmark = [posix_only, pytest.mark.slow]


def test_any_model_is_left_as_it_was_and_fits_again():
    def child():
        import pickle
        from functools import partial
        from unittest.mock import patch

        import scipy.sparse as sp

        import fastlin
        from fastlin._data.memory.resident import ResidentSource
        from tests.embedding.models import blas_threads, counts, every_model, outputs
        from tests.embedding.trap import Trap

        fastlin.set_num_threads(3)
        tall, (X, y) = counts(classes=3), counts(200, 5_000, density=0.01)
        wide = sp.csr_array(X), y
        cases = [(model, tall) for model in every_model()]
        cases += [(fastlin.LogisticRegression(solver="gd", tol=1, warm_start=True), tall)]
        cases += [(model, wide) for model in (fastlin.LinearSVC(), fastlin.RidgeClassifier())]
        cases += [(fastlin.LogisticRegression(l1_ratio=1), wide)]
        before, read = blas_threads(), ResidentSource._block

        def interrupt(call, reads):
            """Late in the call, when it has most to lose."""
            trap, seen = Trap(), []

            def counted(*arguments):
                seen.append(None)
                if len(seen) > reads:
                    trap.spring()
                return read(*arguments)

            with patch.object(ResidentSource, "_block", counted):
                trap.interrupts(call)

        for model, (X, y) in cases:
            with patch.object(ResidentSource, "_block", autospec=True, side_effect=read) as spy:
                expected = outputs(model.fit(X, y), X[:0:-1][:9])
            model.fit(X[::2], y[::2])
            state = pickle.dumps(model)
            is_warm = getattr(model, "warm_start", False)
            interrupt(partial(model.fit, X, y), 0 if is_warm else (spy.call_count - 1) // 2)
            if hasattr(model, "partial_fit") and not getattr(model, "early_stopping", False):
                interrupt(partial(model.partial_fit, X, y), 0)
            assert pickle.dumps(model) == state, model
            assert (blas_threads(), fastlin.get_num_threads()) == (before, 3), model
            assert outputs(model.fit(X, y), X[:0:-1][:9]) == expected or is_warm, model

    run(child, OPENBLAS_NUM_THREADS=2)


def test_a_penalty_path_restores_the_threads():
    def child():
        from functools import partial
        from unittest.mock import patch

        import fastlin
        from fastlin.estimators.linear import problems
        from fastlin.model_selection import penalty_path
        from tests.embedding.models import blas_threads, counts
        from tests.embedding.trap import Trap

        fastlin.set_num_threads(3)
        (X, y), before = counts(classes=3), blas_threads()
        for model in fastlin.LogisticRegression(n_jobs=2), fastlin.LinearSVC():
            call, trap = partial(penalty_path, model, X, y, Cs=4, validation=(X, y)), Trap()

            def walk(*arguments, trap=trap, walk_path=problems.walk_path):
                for solution in walk_path(*arguments):
                    yield solution
                    trap.spring()

            expected = call().scores.tolist()
            with patch.object(problems, "walk_path", walk):
                trap.interrupts(call)
            assert (blas_threads(), fastlin.get_num_threads()) == (before, 3), model
            assert call().scores.tolist() == expected

    run(child, OPENBLAS_NUM_THREADS=2)


def test_long_steps_are_not_waited_for():
    def child():
        import threading
        from functools import partial
        from unittest.mock import patch

        import numpy as np

        import fastlin
        from fastlin._data.memory.resident import ResidentSource
        from fastlin._ext import ranking
        from fastlin._runtime.threads import parallel_map
        from fastlin.metrics import roc_auc_score
        from tests.embedding.models import PATIENCE, counts
        from tests.embedding.trap import Trap

        def outlasts(owner, name, call):
            trap, step = Trap(), getattr(owner, name)

            def trapped(first, *given, **named):
                # A fit may begin with a small block of the Hessian, which is no long step.
                if name != "cholesky" or len(first) >= 520:
                    trap.spring()
                return step(first, *given, **named)

            with patch.object(owner, name, trapped):
                return trap.interrupts(call)

        fastlin.set_num_threads(1)
        X, y = counts(3_000, 520)
        for name, model in [
            ("eigh", fastlin.LinearDiscriminantAnalysis()),
            ("svd", fastlin.QuadraticDiscriminantAnalysis()),
            ("cholesky", fastlin.LogisticRegression()),
        ]:
            assert outlasts(np.linalg, name, partial(model.fit, X * np.arange(1, 521) + X[:, :1] * 900, y))
            assert not hasattr(model, "classes_")

        fastlin.set_num_threads(2)
        labels, scores = np.arange(10**6) % 2, np.random.default_rng(0).random(10**6)
        expected = roc_auc_score(labels, scores)
        outlasts(ranking, "sort_pieces", lambda: roc_auc_score(labels, scores))
        assert roc_auc_score(labels, scores) == expected

        # A helper that is in the middle of an endless fit gives it up.
        trap, meeting, ended = Trap(), threading.Barrier(2, timeout=PATIENCE), threading.Event()
        walk = ResidentSource.walk

        def task(_):
            meeting.wait()
            if threading.current_thread() is not threading.main_thread():
                try:
                    fastlin.SGDClassifier(max_iter=10**12, tol=None).fit(X[:100], y[:100])
                finally:
                    ended.set()

        with patch.object(ResidentSource, "walk", lambda *given: trap.spring() or walk(*given)):
            assert trap.interrupts(lambda: parallel_map(task, range(2)))
        assert ended.wait(PATIENCE)

    run(child)


COMPILING = """
import numpy as np
from numba.core import codegen
from tests.embedding.trap import Trap

# LLVM calls this back through ctypes, which swallows any exception.
trap, hook = Trap(), codegen.JITCodeLibrary._object_compiled_hook
codegen.JITCodeLibrary._object_compiled_hook = lambda *given: trap.spring() or hook(*given)
from fastlin._kernels.labels import offset_codes

def encode(dtype=np.int32):
    codes = np.empty(2, dtype)
    offset_codes(np.array([7, 5]), 5, codes, np.zeros(3, dtype))
    return codes.tolist()
"""


def test_the_first_compilation_is_not_waited_for_and_later_ones_work(tmp_path):
    script = COMPILING + "print(trap.interrupts(encode), encode(), encode(np.int16))"
    assert run(script, FASTLIN_CACHE_DIR=tmp_path) == "True [2, 0] [2, 0]"


def test_an_exit_after_a_caught_interrupt_lets_the_compiler_finish(tmp_path):
    run(COMPILING + "trap.interrupts(encode)", FASTLIN_CACHE_DIR=tmp_path)
    assert len(list(tmp_path.glob("*/labels.*"))) == 1


def test_an_uncaught_interrupt_ends_the_process_without_waiting(tmp_path):
    code, _, errors = finish(start(COMPILING + "encode()", FASTLIN_CACHE_DIR=tmp_path))
    assert (code, errors.split()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert not list(tmp_path.glob("*/labels.*"))
