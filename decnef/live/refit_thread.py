"""Updates the decoder in a thread of its own, which nothing waits for without a limit."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from decnef.core.clock import live_time
from decnef.engine.learning import Refit, RefitResult
from decnef.room.events import Trouble

STUCK_S = 10.0
_SCORE_FIRST_S = 0.003  # the trial's score is still on its way to the display
_STUCK = (
    "The decoder's update has not finished, so no trial is being scored. The scan is still being "
    "saved. Stop decnef and run the same command: it goes on where it was."
)


class RefitThread:
    """Runs one job at a time, and calls `wake` from its thread when that is done."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._result: Future[RefitResult] | None = None
        self._began_at = 0.0

    @property
    def is_busy(self) -> bool:
        return self._result is not None

    def start(self, job: Refit) -> None:
        def work() -> None:
            time.sleep(_SCORE_FIRST_S)
            try:
                result.set_result(job())
            except Exception as error:
                result.set_exception(error)
            self._wake()

        result: Future[RefitResult] = Future()
        self._result, self._began_at = result, live_time()
        Thread(target=work, daemon=True).start()  # an executor's would be joined at exit

    def take(self) -> RefitResult | None:
        if not (self._result and self._result.done()):
            return None
        result, self._result = self._result, None
        return result.result()

    def trouble(self) -> Trouble:
        is_stuck = self.is_busy and live_time() - self._began_at > STUCK_S
        return Trouble("update", _STUCK if is_stuck else None)
