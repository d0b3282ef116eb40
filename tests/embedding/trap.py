"""Ctrl-C at a chosen moment, so that no test depends on how long anything takes."""

import os
import signal
import threading
import time

PATIENCE = 120


class Trap:
    """``spring`` interrupts the process, and then stands for a step that lasts until that is answered."""

    def __init__(self):
        self.answered, self._left, self._first = threading.Event(), threading.Event(), threading.Lock()
        self._was_outlasted = False

    def spring(self):
        if self._first.acquire(blocking=False):
            try:
                os.kill(os.getpid(), signal.SIGINT)
                deadline = time.monotonic() + PATIENCE
                while not self.answered.is_set() and time.monotonic() < deadline:
                    time.sleep(0.001)
                self._was_outlasted = self.answered.is_set()
            finally:
                self._left.set()

    def interrupts(self, call):
        """Returns whether the interrupt was answered while the step went on, rather than inside it."""
        try:
            call()
        except KeyboardInterrupt:
            self.answered.set()
            assert self._left.wait(PATIENCE)
            return self._was_outlasted
        raise AssertionError("The call ran to its end.")
