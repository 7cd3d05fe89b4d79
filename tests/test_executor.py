"""A Dask client as the executor."""

import numpy as np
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
