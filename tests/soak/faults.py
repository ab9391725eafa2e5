"""What goes wrong on the gateway's side while the callers call. It blocks, so it runs in a thread."""

import signal
import time
from collections import Counter
from random import Random

import psutil

from barcast.repository.publishing import write_pointer
from barcast.repository.store import Pointer
from tests.support.processes import wait_until

_CALM_SECONDS = 25
"""At most, between two faults. A short run has less."""
_ANSWERS_TO_RECOVER = 200


class Faults:
    def __init__(self, rig, checker, seed, stopping):
        self._rig, self._checker, self._seed, self._stopping = rig, checker, seed, stopping
        self.injected = Counter()

    def keep_swapping(self):
        random = Random(f"{self._seed} swaps")
        while not self._stopping.wait(random.uniform(0.3, 2)):
            self.injected["version swapped"] += 1
            version = self._rig.versions[self.injected["version swapped"] % len(self._rig.versions)]
            write_pointer(self._rig.model_folder, Pointer(version=version.number))

    def keep_breaking(self, seconds):
        """The first round is finished however long it takes."""
        random = Random(f"{self._seed} faults")
        end, calm = time.monotonic() + seconds, min(_CALM_SECONDS, seconds / 30)
        first = [self._stall_triton, self._kill_worker, self._kill_triton]
        later = [*first, self._stall_triton_briefly, self._kill_triton_and_worker]
        while first or time.monotonic() + calm < end:
            if self._stopping.wait(calm * random.uniform(0.5, 1)):
                return
            (first.pop(0) if first else random.choice(later))()
            self._await_recovery()
        self._stopping.wait(end - time.monotonic())

    def _await_recovery(self):
        """Calls made when the fault excuses no more must be answered."""
        wait_until(lambda: not self._checker.outages.touch(time.monotonic()))
        enough = self._checker.followed.total() + _ANSWERS_TO_RECOVER
        triton, gateway = self._rig.triton, self._rig.on_triton

        def recovered():
            assert triton.process.poll() is None
            return self._checker.followed.total() > enough or self._stopping.is_set()

        try:
            wait_until(recovered)
        except AssertionError:
            raise AssertionError(
                f"No recovery after {self.injected}. Triton's exit status is {triton.process.poll()}.\n"
                f"{triton.log()[-3000:]}\n{gateway.log()[-3000:]}"
            ) from None

    def _stall_triton(self):
        self._stall("Triton stalled past the deadline", 4)

    def _stall_triton_briefly(self):
        self._stall("Triton stalled briefly", 1.5)

    def _stall(self, name, seconds):
        self.injected[name] += 1
        with self._checker.outages.during():
            self._rig.triton.process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            self._rig.triton.process.send_signal(signal.SIGCONT)

    def _kill_triton(self, meanwhile=lambda: None):
        self.injected["Triton killed and restarted"] += 1
        assert self._rig.triton.process.poll() is None, "Triton ended by itself."
        with self._checker.outages.during():
            self._rig.triton.kill()
            meanwhile()
            self._rig.triton.start()

    def _kill_triton_and_worker(self):
        """The new worker starts with no Triton to check its models on."""
        self._kill_triton(meanwhile=self._kill_worker)

    def _kill_worker(self):
        """The newest, so that the first lives through the run and its memory means something."""
        self.injected["worker killed"] += 1
        before = self._rig.workers()
        with self._checker.kills.during():
            psutil.Process(before[-1]).kill()
        wait_until(lambda: time.sleep(0.2) or self._rig.workers() != before)
