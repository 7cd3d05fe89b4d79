"""Executors: a Dask client, a worker of another version, and the deadline."""

from concurrent.futures import Executor, Future

import numpy as np
import pytest
from distributed import Client, LocalCluster

import convexmeasure as cm


def test_a_dask_client_gives_the_same_answers():
    rng = np.random.default_rng(0)
    body = cm.Polytope(rng.normal(size=(30, 12)), np.ones(30), lower=-1, upper=1)

    def answers(executor):
        volume = cm.volume(body, method="annealing", rtol=0.2, rng=0, executor=executor)
        points = cm.sample(body, 50, rng=0, executor=executor).points
        return volume.log_value, points.tolist()

    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with (
        LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        assert answers(client) == answers(None)
        assert cluster.scheduler.n_tasks > 0


class Altering(Executor):
    """Runs each task at once, with the arguments that `alter` makes of those it was given."""

    def __init__(self, alter):
        self.alter = alter

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*self.alter(*arguments)))
        return future


ROWS = {"upper": np.zeros((4, 30)), "cov": (np.eye(30) + 1) / 2}


def test_a_worker_of_another_version_is_refused():
    executor = Altering(lambda _, *rest: ("0.0.1", *rest))
    with pytest.raises(RuntimeError, match=r"caller runs 0\.0\.1; install the same version"):
        cm.box_loglikelihood(**ROWS, executor=executor)


def test_a_worker_gives_up_at_the_deadline():
    told = []

    def hurry(version, seconds_left, task):
        told.append(seconds_left)
        return version, 1e-9, task

    with pytest.raises(TimeoutError):
        cm.box_loglikelihood(**ROWS, executor=Altering(hurry), timeout=1000)
    assert 0 < told[0] < 1000
