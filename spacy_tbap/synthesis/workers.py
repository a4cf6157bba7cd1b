"""Where shards are made: in this process, in local processes, or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits

from ..errors import InputError
from .shard import Pipelines, Shard, ShardMaker

_RAY_RETRIES = 5  # for each shard; one that kills every worker must not do so for ever


@dataclass
class Workers:
    submit: Callable[[list[str], int | None], "Future[Shard]"]
    capacity: int  # shards to have in flight


@cache
def _maker(pipelines: Pipelines, threads: int | None) -> ShardMaker:
    maker = ShardMaker(pipelines)
    if threads:
        threadpool_limits(threads, user_api="openmp")
    return maker


def _make(pipelines: Pipelines, threads: int | None, *job: Any) -> Shard:
    """Loads on first use: a finished corpus loads nothing, and errors reach the caller."""
    return _maker(pipelines, threads).make(*job)


@contextmanager
def local_workers(pipelines: Pipelines, count: int) -> Iterator[Workers]:
    if count == 1:

        def make_here(paragraphs: list[str], limit: int | None) -> "Future[Shard]":
            future: Future[Shard] = Future()
            future.set_result(_make(pipelines, None, paragraphs, limit))
            return future

        try:
            yield Workers(make_here, 1)
        finally:
            _maker.cache_clear()
        return
    threads = max(1, usable_cores() // count)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _follow_parent)
    others = set(multiprocessing.active_children())
    try:
        yield Workers(lambda *job: pool.submit(_make, pipelines, threads, *job), count + 1)
    except BrokenExecutor:
        raise InputError(
            "A worker died, perhaps for lack of memory. The finished shards are kept: "
            "run again, with fewer workers if need be."
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent() -> None:
    """A worker holds gigabytes, and must not outlive a parent that was killed."""
    parent: Any = multiprocessing.parent_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class _RayWorker:
    def __init__(self, pipelines: Pipelines, hashes: dict[str, str]) -> None:
        self.pipelines, self.hashes = pipelines, hashes
        self.is_checked = False

    def make(self, *job: Any) -> Shard:
        if not self.is_checked and self.pipelines.hashes() != self.hashes:
            raise InputError("A Ray worker's copy of the pipelines differs from this machine's.")
        self.is_checked = True
        return _make(self.pipelines, 1, *job)


@contextmanager
def ray_workers(
    pipelines: Pipelines, hashes: dict[str, str], address: str, count: int | None
) -> Iterator[Workers]:
    """One long-lived actor for each CPU or GPU of the cluster. Ray restarts those that die."""
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs Ray. Install this package with its extra "ray".') from None
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at '{address}': {error}") from None
    on_gpu = pipelines.gpu_id >= 0
    resource = "GPU" if on_gpu else "CPU"
    try:
        available = int(ray.cluster_resources().get(resource, 0))
        count = count or available
        if not 0 < count <= available:
            raise InputError(f"The cluster has {available} {resource}s for {count or 1} workers.")
        actor_class: Any = ray.remote(
            num_cpus=1, num_gpus=int(on_gpu), max_restarts=-1, max_task_retries=_RAY_RETRIES
        )(_RayWorker)
        backlogs: dict[Any, list[Future]] = {
            actor_class.remote(pipelines, hashes): [] for _ in range(count)
        }

        def submit(*job: Any) -> "Future[Shard]":
            for backlog in backlogs.values():
                backlog[:] = [future for future in backlog if not future.done()]
            actor = min(backlogs, key=lambda actor: len(backlogs[actor]))
            backlogs[actor].append(actor.make.remote(*job).future())
            return backlogs[actor][-1]

        yield Workers(submit, 2 * count)
    except ray.exceptions.RayError as error:
        reason = str(getattr(error, "cause", None) or error).strip().splitlines()[0]
        raise InputError(f"On the cluster: {reason} The finished shards are kept.") from None
    finally:
        ray.shutdown()
