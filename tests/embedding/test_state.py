"""Importing and calling fastlin leaves the process as it was."""

import threading
from contextlib import nullcontext

import numpy as np
import pytest

import fastlin
from fastlin._runtime.blas import _SerialBlas
from tests.embedding.models import blas_threads, counts
from tests.embedding.processes import run

pytestmark = pytest.mark.slow


def test_importing_fastlin_loads_nothing_heavy():
    script = "import sys, fastlin; print({'numpy', 'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    assert run(script) == "set()"


def test_a_small_metric_loads_no_joblib():
    call = "import sys, fastlin; fastlin.metrics.roc_auc_score([0, 1], [0, 1])"
    assert run(f"{call}; print('joblib' in sys.modules)") == "False"


def test_no_global_state_changes():
    def child():
        import contextlib
        import gc
        import importlib
        import locale
        import logging
        import os
        import pickle
        import random
        import signal
        import sys
        import threading
        import warnings

        # These add warning filters and variables of their own when anyone imports them.
        for name in ("numba", "scipy.stats", "sklearn.model_selection", "sklearn.preprocessing"):
            importlib.import_module(name)
        import numba
        import numpy as np
        import pytest
        import sklearn
        import threadpoolctl
        from numba.core.compiler_lock import global_compiler_lock

        def state():
            return {
                "threads": [library["num_threads"] for library in threadpoolctl.threadpool_info()],
                "random": (random.getstate(), pickle.dumps(np.random.get_state())),
                "warnings": (list(warnings.filters), warnings.showwarning),
                "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
                "numpy": (np.geterr(), np.get_printoptions()),
                "settings": (sklearn.get_config(), numba.config.NUMBA_NUM_THREADS, numba.config.CACHE_DIR),
                "process": (dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL), list(sys.path)),
                "hooks": (signal.getsignal(signal.SIGINT), sys.excepthook, threading.excepthook),
                "python": (sys.getrecursionlimit(), sys.getswitchinterval(), gc.isenabled()),
            }

        def check(step):
            assert not (changed := [key for key, value in state().items() if value != before[key]]), (
                step,
                changed,
            )

        before = state()
        import fastlin
        from tests.embedding.models import counts, every_model, outputs

        for name in set(fastlin.__all__) - {"plot"}:
            getattr(fastlin, name)
        models = every_model()
        check("import")

        def swap_filters(self, enter=warnings.catch_warnings.__enter__):
            assert global_compiler_lock.is_locked(), "Two threads at once would leave the wrong filters."
            return enter(self)

        warnings.catch_warnings.__enter__ = swap_filters
        X, y = counts(2_000)
        spoiled = np.where(X == 4, np.inf, X)
        for model in models:
            outputs(model.fit(X, y), X)
            model.score(X, y) if hasattr(model, "score") else None
            model.sample(5, random_state=0) if hasattr(model, "sample") else None
            getattr(model, "label_binarizer_", None)
            with pytest.raises(ValueError, match="inf"):
                model.fit(spoiled, y)
            check(model)
        selection, bayes = fastlin.model_selection, fastlin.GaussianNB()
        selection.k_fold(bayes, X, y, shuffle=True, random_state=0)
        selection.k_fold(bayes, X, y, groups=np.arange(len(y)) % 10)
        selection.bootstrap(bayes, X, y, n_resamples=3, random_state=0)
        fastlin.metrics.Ranking(y, X[:, 0]).bootstrap(n_resamples=10, random_state=0)
        with contextlib.redirect_stdout(None):
            fastlin.show_versions()
        check("the rest")

    run(child, OPENBLAS_NUM_THREADS=2)


UNSEEDED = {
    "SGD": lambda X, y: fastlin.SGDClassifier(max_iter=2, tol=None).fit(X, y).coef_,
    "perceptron": lambda X, y: fastlin.Perceptron(random_state=None, max_iter=2, tol=None).fit(X, y).coef_,
    "one against the rest": lambda X, y: (
        fastlin.OneVsRestClassifier(fastlin.SGDClassifier(max_iter=2, tol=None))
        .fit(X, np.arange(len(y)) % 20)
        .decision_function(X[:1])
    ),
    "sample": lambda X, y: fastlin.GaussianNB().fit(X, y).sample(3)[0],
    "folds": lambda X, y: fastlin.model_selection.k_fold(fastlin.GaussianNB(), X, y, shuffle=True).scores,
    "hold-out": lambda X, y: fastlin.model_selection.hold_out(fastlin.GaussianNB(), X, y).scores,
    "interval": lambda X, y: fastlin.metrics.Ranking(y, X[:, 0]).bootstrap(n_resamples=10),
}


@pytest.fixture
def global_seed():
    saved = np.random.get_state()
    yield np.random.seed
    np.random.set_state(saved)


@pytest.mark.parametrize("call", UNSEEDED)
def test_unseeded_calls_differ_and_follow_the_global_seed(global_seed, call):
    def two_calls(seed):
        global_seed(seed)
        return [np.ravel(UNSEEDED[call](*counts(200, 5))).tolist() for _ in range(2)]

    first, second = two_calls(1)
    assert first != second
    assert [first, second] == two_calls(1) != two_calls(2)


def test_every_model_gives_the_same_answer_where_blas_cannot_be_limited():
    """As with Apple's Accelerate: the guard finds no library, and BLAS keeps its threads."""

    def child():
        import numpy as np
        from sklearn.base import clone
        from threadpoolctl import ThreadpoolController, threadpool_limits

        import fastlin
        from fastlin._runtime import blas
        from tests.embedding.models import blas_threads, counts, every_model, outputs

        blas.ThreadpoolController = lambda: ThreadpoolController().select(internal_api="accelerate")
        fastlin.set_num_threads(3)
        X, y = counts(classes=3)
        with threadpool_limits(2, "blas"):
            with blas.serial_blas:
                assert blas_threads() <= {2}
            unlimited = [outputs(clone(model).fit(X, y), X) for model in every_model()]
        with threadpool_limits(1, "blas"):
            for model, found in zip(every_model(), unlimited, strict=True):
                found, expected = map(np.frombuffer, (found, outputs(model.fit(X, y), X)))
                np.testing.assert_allclose(found, expected, atol=1e-6, rtol=1e-6, err_msg=repr(model))

    run(child, OPENBLAS_NUM_THREADS=2, PYTHONWARNINGS="error::UserWarning")


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot limit this BLAS")
def test_the_real_blas_is_limited_and_restored_from_any_thread():
    def child():
        from concurrent.futures import ThreadPoolExecutor

        from threadpoolctl import threadpool_limits

        from fastlin._runtime.blas import serial_blas
        from tests.embedding.models import blas_threads

        def elsewhere(call, other=ThreadPoolExecutor(1)):  # noqa: B008
            return other.submit(call).result()

        def limited():
            with threadpool_limits(3, "blas"):
                return blas_threads()

        before = blas_threads()
        with serial_blas:
            assert blas_threads() == {1}
        assert elsewhere(limited) == {3}, "The user's other threads can still set a limit."
        assert elsewhere(serial_blas(blas_threads)) == {1}
        with serial_blas:
            elsewhere(serial_blas.__enter__)
        elsewhere(serial_blas.__exit__)
        assert blas_threads() == before
        with threadpool_limits(3, "blas"):
            assert (elsewhere(serial_blas(blas_threads)), blas_threads()) == ({1}, {3})

    run(child, OPENBLAS_NUM_THREADS=2)


class Library:
    """A BLAS as threadpoolctl shows it."""

    count = 8

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


class LibraryByThread(Library, threading.local):
    pass


@pytest.mark.parametrize("kind", [Library, LibraryByThread])
def test_guards_that_overlap_in_two_threads_restore_each_count(kind):
    library, meeting, seen = kind(), threading.Barrier(2, timeout=120), []
    guard = _SerialBlas([library])

    def later():
        with guard:
            meeting.wait()
            meeting.wait()
            seen.append(library.count)
        seen.append(library.count)

    with guard:
        (other := threading.Thread(target=later)).start()
        meeting.wait()
        seen.append(library.count)
    meeting.wait()
    other.join()
    assert [*seen, library.count] == [1, 1, 8, 8]


def test_a_count_that_the_user_sets_during_a_fit_stays():
    library = Library()
    with _SerialBlas([library]):
        library.set_num_threads(3)
    assert library.count == 3


@pytest.mark.parametrize("count", [1, 8], ids=["entering", "leaving"])
def test_an_interrupt_inside_the_guard_still_restores_the_count(count):
    class Interrupted(Library):
        armed = False

        def set_num_threads(self, new):
            self.count = new if new == 1 or not self.armed else self.count
            if self.armed and new == count:
                self.armed = False
                raise KeyboardInterrupt

    library = Interrupted()
    guard = _SerialBlas([library])
    library.armed = True
    with pytest.raises(KeyboardInterrupt), guard:
        pass
    assert library.count == 8


def test_an_interrupt_as_the_guard_releases_its_lock_still_restores_the_count():
    class Interrupted(nullcontext):
        def __exit__(self, *exception):
            guard._lock = threading.Lock()
            raise KeyboardInterrupt

    library = Library()
    guard = _SerialBlas([library])
    guard._lock = Interrupted()
    with pytest.raises(KeyboardInterrupt), guard:
        pass
    assert library.count == 8


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 4), (2, 2), (9, 4), (-1, 4), (-2, 3), (-9, 1)])
def test_n_jobs_only_limits_the_threads(n_jobs, expected):
    class Watched(fastlin.LogisticRegression):
        def _solve(self, *arguments):
            seen.append(fastlin.get_num_threads())
            return super()._solve(*arguments)

    seen = []
    with fastlin.num_threads(4):
        Watched(n_jobs=n_jobs).fit(*counts(50, 2))
    assert seen == [expected]
