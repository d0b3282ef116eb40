"""Threads, forks, workers and exit. Each inner function is the whole of a new process."""

import pytest

from tests.embedding.processes import posix_only, run

pytestmark = pytest.mark.slow


def test_many_threads_fit_and_share_fitted_models():
    def child():
        import sys
        import threading
        import warnings
        from concurrent.futures import ThreadPoolExecutor

        import scipy.sparse as sp
        from sklearn.base import clone
        from sklearn.utils import get_tags

        import fastlin
        from tests.embedding.models import PATIENCE, blas_threads, counts, every_model, outputs

        X, y = counts(classes=3)
        rows, meeting = sp.csr_array(X[:500]), threading.Barrier(4, timeout=PATIENCE)
        models = every_model()
        before = blas_threads(), list(warnings.filters)
        fastlin.set_num_threads(6)
        sys.setswitchinterval(1e-4)

        def use(model, shared):
            meeting.wait()  # So that they race to load the kernels, and to fill the lazy tables.
            other = outputs(shared, rows if get_tags(shared).input_tags.sparse else X[:500])
            return other, outputs(shared, X), outputs(clone(model).fit(X, y), X)

        with ThreadPoolExecutor(4) as pool:
            for model in models:
                with fastlin.num_threads(1):
                    shared = clone(model).fit(X, y)
                ((_, predicted, refitted),) = set(pool.map(use, [model] * 4, [shared] * 4))
                assert predicted == refitted == outputs(shared, X), model
        assert (blas_threads(), warnings.filters) == before

    run(child, OPENBLAS_NUM_THREADS=2)


def test_threads_that_share_a_text_encoder_race_to_fill_the_character_tables():
    def child():
        import threading
        from concurrent.futures import ThreadPoolExecutor

        import fastlin
        from tests.embedding.models import PATIENCE

        meeting = threading.Barrier(4, timeout=PATIENCE)

        def encode(encoder, texts):
            rows = encoder.transform(texts)
            return rows.indptr.tobytes(), rows.indices.tobytes(), rows.data.tobytes()

        def race(encoder, texts):
            meeting.wait()
            return encode(encoder, texts)

        # The process has met none of these characters. The row shows whether each joins its neighbours.
        texts = [f"one{chr(code)}two three" for code in range(0x100, 0xD000)]
        with ThreadPoolExecutor(4) as pool:
            for options in ({}, {"word_ngrams": 2, "char_ngrams": (2, 3)}):
                encoder = fastlin.TableEncoder({0: "text"}, min_count=1, sparse=True, **options)
                encoder.fit(["one two", "two three", "three four"])
                assert set(pool.map(race, [encoder] * 4, [texts] * 4)) == {encode(encoder, texts)}

    run(child)


def test_callers_that_fill_the_cores_get_no_helpers():
    def child():
        import threading
        import time

        import fastlin
        from fastlin._runtime.threads import parallel_map

        def hold(_):
            taken.release()
            done.wait(120)

        def runners():
            return set(parallel_map(lambda _: time.sleep(0.005) or threading.get_ident(), range(40)))

        fastlin.set_num_threads(4)
        taken, done = threading.Semaphore(0), threading.Event()
        others = [threading.Thread(target=parallel_map, args=(hold, range(2))) for _ in range(2)]
        for other in others:
            other.start()
            assert taken.acquire(timeout=120) and taken.acquire(timeout=120)
        assert runners() == {threading.get_ident()}
        done.set()
        for other in others:
            other.join()
        meeting = threading.Barrier(4, timeout=120)
        parallel_map(lambda _: meeting.wait(), range(4))
        assert threading.active_count() == 4

    run(child)


@posix_only
def test_fork_after_use_spawn_and_calls_at_exit():
    def child():
        import atexit
        import multiprocessing
        import os
        import threading

        atexit.register(lambda: print("late", fitted_bits() == first))
        import fastlin
        from fastlin._runtime.blas import serial_blas
        from tests.embedding.models import PATIENCE, blas_threads, fitted_bits

        fastlin.set_num_threads(3)
        first, before = fitted_bits(), blas_threads()
        atexit.register(lambda: print("early", fitted_bits() == first))
        for method in ("fork", "forkserver", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.apply_async(fitted_bits).get(PATIENCE) == first

        def keep_fitting():
            with serial_blas:
                inside.set()
                while inside.is_set():
                    fitted_bits()

        inside = threading.Event()
        threading.Thread(target=keep_fitting).start()
        inside.wait()
        try:
            for _ in range(5):
                if (process := os.fork()) == 0:
                    os._exit((fitted_bits(), blas_threads()) != (first, before))
                assert os.waitpid(process, 0)[1] == 0
        finally:
            inside.clear()

    assert run(child, OPENBLAS_NUM_THREADS=2).splitlines() == ["early True", "late True"]


def test_the_first_call_of_all_may_come_at_exit():
    def child():
        import atexit

        import fastlin
        from fastlin import GaussianNB

        @atexit.register
        def last():
            fastlin.set_num_threads(3)
            print(fastlin.metrics.roc_auc_score([0, 1] * 200_000, range(400_000)) > 0.5)
            print(GaussianNB().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[4]]))

    assert run(child).split() == ["True", "[1]"]
    late = "import atexit; atexit.register(lambda: print(__import__('fastlin').metrics.f1_score([1], [1])))"
    assert run(late) == "1.0"


def test_at_exit_large_metrics_work_and_a_model_that_is_not_imported_says_so():
    def child():
        import atexit
        import threading  # noqa: F401 (Only then does Python note that the main thread has ended.)

        @atexit.register
        def last():
            import fastlin

            print(fastlin.metrics.roc_auc_score([0, 1] * 200_000, range(400_000)) > 0.5)
            try:
                fastlin.GaussianNB()
            except RuntimeError as error:
                print("Import it earlier" in str(error))

    assert run(child).split() == ["True", "True"]


@posix_only
def test_fork_while_another_thread_imports():
    def child():
        import os
        import signal
        import sys
        import threading

        import fastlin

        class Finder:
            def find_spec(self, name, *_):
                if name == "sklearn":
                    begun.set()

        begun = threading.Event()
        sys.meta_path.insert(0, Finder())
        threading.Thread(target=lambda: fastlin.GaussianNB).start()
        begun.wait()
        if (process := os.fork()) == 0:
            signal.alarm(300)
            os._exit(fastlin.GaussianNB().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[1]])[0])
        print(os.waitpid(process, 0)[1])

    assert run(child) == "0"


@posix_only
def test_fork_while_another_thread_compiles(tmp_path):
    def child():
        import os
        import signal
        import threading

        import numpy as np
        from numba.core import event

        from fastlin._kernels.labels import offset_codes

        class Listener(event.RecordingListener):
            def on_start(self, _):
                begun.set()

        def encode(dtype):
            codes = np.empty(2, dtype)
            offset_codes(np.array([7, 5]), 5, codes, np.zeros(3, dtype))
            return codes.tolist()

        begun = threading.Event()
        event.register("numba:compile", Listener())
        threading.Thread(target=encode, args=[np.int32]).start()
        begun.wait()
        if (process := os.fork()) == 0:
            signal.alarm(300)
            os._exit([encode(np.int32), encode(np.int16)] != [[2, 0]] * 2)
        print(os.waitpid(process, 0)[1], encode(np.int8))

    assert run(child, FASTLIN_CACHE_DIR=tmp_path) == "0 [2, 0]"


def test_joblib_workers_share_the_cores():
    def child():
        import threading

        import joblib
        import numpy as np
        from sklearn.model_selection import GridSearchCV

        import fastlin
        from tests.embedding.models import counts

        def scores(model, X, y):
            helpers = sum(thread.name == "fastlin" for thread in threading.enumerate())
            return {"fit": model.intercept_[0], "threads": fastlin.get_num_threads(), "helpers": helpers}

        def search(n_jobs):
            options = {"scoring": scores, "refit": False, "cv": 2, "n_jobs": n_jobs, "error_score": "raise"}
            found = GridSearchCV(fastlin.LogisticRegression(), {"C": [0.1, 1]}, **options).fit(*data)
            return [found.cv_results_[f"mean_test_{name}"] for name in ("fit", "threads", "helpers")]

        data = counts(50_000)
        fits, threads, helpers = search(2)
        assert max(threads) <= max(joblib.cpu_count() // 2, 1) and max(helpers) < max(threads)
        with joblib.parallel_config("threading"):
            threaded, threads, helpers = search(2)
        assert max(helpers) <= max(threads)  # One more may be loading a kernel.
        np.testing.assert_array_equal([fits, threaded], [search(1)[0]] * 2)

    run(child, OMP_NUM_THREADS=None)
