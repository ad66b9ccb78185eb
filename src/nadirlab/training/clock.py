"""How far a run has come: by batches, or by the time that it has been given."""

import time

SPARE_SECONDS = 10.0  # of a timed run, for pictures, logs and the report
SCORING_COST = 0.6  # of a window, as a share of the cost of training on it


class Clock:
    """Counts batches, so that progress is a pure function of the position in the run."""

    def __init__(self, total_batches: int) -> None:
        self.total_batches: float = total_batches

    def progress(self, batch: float) -> float:
        return min(batch / self.total_batches, 1.0)

    def tick(self, batches_done: int, seconds: float) -> None:
        """Told after each batch how long training has taken."""


class TimedClock(Clock):
    """Keeps estimating how many batches fit in `seconds`, with time left to score the result."""

    def __init__(self, seconds: float, windows_to_score: int, batch_size: int) -> None:
        super().__init__(total_batches=1000)
        self.deadline = time.time() + seconds - SPARE_SECONDS
        self.scoring_batches = SCORING_COST * windows_to_score / batch_size

    def tick(self, batches_done: int, seconds: float) -> None:
        left = self.deadline - time.time()
        if batches_done >= 10 or left <= 0:  # the first batches are slow
            batches_left = left / (seconds / batches_done) - self.scoring_batches
            self.total_batches = batches_done + max(batches_left, 0)
