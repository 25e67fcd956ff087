"""Estimate the speedup of the default PNNRanker.fit on 16 cores from timings on one and two cores.

A fit trains networks in three consecutive stages, with one job per network. Idle threads start jobs
of the next stage early, which is called speculation.

The estimate assumes that each network gets one thread per 32 hidden units, which holds for
pendigits, and that the cores do not contend for shared resources.

    python bench/scaling_model.py [--data DIR]
"""

import time
from copy import deepcopy
from dataclasses import replace
from unittest.mock import patch

from common import format_milliseconds, make_parser, print_header, print_row, time_call
from default_fit import add_data_option, load_pendigits
from labelrank import PNNRanker, _core
from labelrank.network._records import Job
from labelrank.utils._typing import FloatArray

THREAD_COUNT = 16
HIDDEN_UNITS_PER_THREAD = 32


def record_fit(X: FloatArray, Y: FloatArray, n_jobs: int) -> tuple[list[list[Job]], float]:
    """Return the initial jobs of each training stage, and the seconds spent outside training."""
    train, stages, training_seconds = _core.train, [], []

    def record_stage(jobs: list[Job], *arguments: object) -> object:
        start = time.perf_counter()
        stages.append([replace(job, network=deepcopy(job.network)) for job in jobs])
        results = train(jobs, *arguments)
        training_seconds.append(time.perf_counter() - start)
        return results

    with patch.object(_core, "train", record_stage):
        seconds = time_call(lambda: PNNRanker(n_jobs=n_jobs, random_state=0).fit(X, Y), 1)
    return stages, seconds - sum(training_seconds)


def time_job(job: Job, n_threads: int) -> float:
    def train_copy() -> None:
        job_copy = replace(job, network=deepcopy(job.network))
        _core.train([job_copy], n_threads, lambda trained_row_count: None)

    return time_call(train_copy, 3)


def main() -> None:
    parser = make_parser(__doc__)
    add_data_option(parser)
    X, Y = load_pendigits(parser.parse_args().data)
    stages, overhead_seconds = record_fit(X, Y, 1)
    # The stages are: short runs of all candidates, full runs of the best ones, and the final
    # networks. With idle threads, final networks start speculatively during the second stage.
    second_stage = record_fit(X, Y, THREAD_COUNT)[0][1]
    speculative_seeds = {job.network.seed for job in second_stage if job.is_speculative}

    total_seconds, stage_seconds, job_timings = overhead_seconds, [], []
    for jobs in stages:
        job_timings = []
        for job in jobs:
            one_thread_seconds, two_thread_seconds = time_job(job, 1), time_job(job, 2)
            serial_seconds = 2 * two_thread_seconds - one_thread_seconds  # by Amdahl's law
            thread_count = job.network.architecture.n_hidden / HIDDEN_UNITS_PER_THREAD
            parallel_seconds = serial_seconds + (one_thread_seconds - serial_seconds) / thread_count
            job_timings.append(
                (job.network.seed in speculative_seeds, two_thread_seconds, parallel_seconds)
            )
            total_seconds += one_thread_seconds
        stage_seconds.append(max(parallel_seconds for *_, parallel_seconds in job_timings))

    # A speculative job runs on at least two threads for the duration of the second stage.
    # job_timings holds the jobs of the last stage.
    remaining_seconds = max(
        parallel_seconds * max(1 - is_speculative * stage_seconds[1] / two_thread_seconds, 0)
        for is_speculative, two_thread_seconds, parallel_seconds in job_timings
    )
    print_header("model of 16 threads", "one thread, ms", "critical path, ms", "speedup")
    scenarios = ("no speculation", stage_seconds[2]), ("speculation", remaining_seconds)
    for name, last_stage_seconds in scenarios:
        critical_path = overhead_seconds + sum(stage_seconds[:2]) + last_stage_seconds
        print_row(
            name,
            *format_milliseconds(total_seconds, critical_path),
            f"{total_seconds / critical_path:.1f}",
        )


if __name__ == "__main__":
    main()
