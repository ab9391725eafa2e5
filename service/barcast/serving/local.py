"""Answer requests in the calling thread, with no gateway: for the command line and the back-test."""

from collections.abc import Mapping, Sequence
from itertools import batched

from barcast.errors import Refusal
from barcast.market.bars import Bars
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.repository.versions import ModelVersion
from barcast.runtimes.embedded import open_session
from barcast.serving.examples import check_examples, example_tensors
from barcast.serving.pipeline import Batch, Job, Pipeline
from barcast.wire.replies import Answer
from barcast.wire.requests import Query


class LocalModel:
    def __init__(
        self, version: ModelVersion, aliases: Mapping[str, str] | None = None, device: str = "cpu"
    ) -> None:
        version.check_files()
        self.pipeline = Pipeline(version, aliases)
        self.session = open_session(version, device)
        examples = version.examples()
        check_examples(version, examples, self.session.run(example_tensors(version.manifest, examples)))

    def answer_all(self, jobs: Sequence[Job]) -> list[Answer | Refusal]:
        """For jobs from `self.pipeline.admit`."""
        results: list[Answer | Refusal] = []
        for group in batched(jobs, MAX_BATCH_SIZE):
            batch = self.pipeline.prepare(group)
            results += self.pipeline.finish(batch, self.session.run(batch.tensors))
        return results

    def forecast(self, query: Query, bars: Bars) -> Answer:
        return self.batch_and_answer(query, bars)[1]

    def batch_and_answer(self, query: Query, bars: Bars) -> tuple[Batch, Answer]:
        """For a caller who also needs the window's ATR or inputs."""
        batch = self.pipeline.prepare([self.pipeline.admit(query, bars)])
        (result,) = self.pipeline.finish(batch, self.session.run(batch.tensors))
        if isinstance(result, Refusal):
            raise result
        return batch, result
