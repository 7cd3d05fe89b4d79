"""What every call owes its caller: repeatable results, limits, Ctrl-C, threads and executors."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from checks import equicorrelated

import convexmeasure as cm
from benches.cases import gaussians, networks, polytopes


def polytope(dim=20):
    case = polytopes.random_facets(dim, 5 * dim, seed=1)
    return cm.Polytope(case.A, case.b)


def in_cross(x):
    return np.abs(x).sum(axis=-1) <= 1


def oracle(dim=3):
    return cm.Oracle(in_cross, np.zeros(dim), vectorized=True)


def log_cusp(x):
    return -np.abs(x).sum(axis=1)


POSTERIOR = cm.LogDensity(log_cusp, vectorized=True) * cm.Measurements({0: 0.1}, 0.01)
TRIANGLE = cm.Polytope([[1, 1]], [0.5], lower=0)
UPPER = np.random.default_rng(0).normal(1, 1, (9000, 2))
CALLS = {
    "sequential": lambda **k: cm.volume(polytope(), method="sequential", **k).log_value,
    "annealing": lambda **k: cm.volume(polytope(), method="annealing", **k).log_value,
    "nested balls": lambda **k: (
        cm.volume(polytope(4), method="nested-balls", walk="grid", **k).log_value
    ),
    "curved": lambda **k: cm.volume(polytope(6) & cm.Ball([0] * 6, 2), **k).log_value,
    "oracle": lambda **k: cm.volume(oracle(), **k).log_value,
    "box": lambda **k: cm.box_probability(0.3, cov=equicorrelated(250), **k).log_value,
    "union": lambda **k: (
        cm.box_probability(upper=5, cov=equicorrelated(9), complement=True, **k).log_value
    ),
    "small batch": lambda **k: (
        cm.box_probability(upper=UPPER, cov=equicorrelated(2), **k).log_value
    ),
    "batch": lambda **k: (
        cm.box_probability(upper=UPPER[:156].reshape(-1, 13), cov=equicorrelated(13), **k).log_value
    ),
    "likelihood": lambda **k: (
        cm.box_loglikelihood(None, UPPER[:300].reshape(-1, 6), cov=equicorrelated(6), **k).log_value
    ),
    "billiard": lambda **k: cm.sample(polytope(), 3000, walk="billiard", **k).points,
    "truncated": lambda **k: cm.sample(polytope(8), 3000, density=cm.Gaussian(), **k).points,
    "posterior": lambda **k: cm.sample(polytope(3), 200, density=POSTERIOR, **k).points,
    "evidence": lambda **k: cm.integral(polytope(3), POSTERIOR, rtol=0.3, **k).log_value,
    "shares": lambda **k: cm.sample(TRIANGLE, 200, density=cm.Dirichlet(0.5), **k).points,
    "oracle sample": lambda **k: cm.sample(oracle(), 100, **k).points,
}


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.mark.parametrize("name", CALLS)
def test_a_result_depends_on_the_seed_alone(name, pool):
    first = CALLS[name](rng=1, workers=1)
    assert np.array_equal(first, CALLS[name](rng=np.random.default_rng(1), workers=3))
    assert np.array_equal(first, CALLS[name](rng=1, executor=pool))
    assert name == "small batch" or not np.array_equal(first, CALLS[name](rng=2))


def test_earlier_calls_change_nothing():
    used = polytope()
    cm.sample(used, 100, rng=5), cm.volume(used, rng=5)
    assert cm.volume(used, rng=1).log_value == cm.volume(polytope(), rng=1).log_value
    assert np.array_equal(
        cm.sample(used, 50, rng=1).points, cm.sample(polytope(), 50, rng=1).points
    )


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_survives_the_death_of_a_worker():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    with cluster, Client(cluster) as client:
        executor, victim = client.get_executor(), min(client.run(os.getpid).values())

        class Killing:
            """Kills a worker once the second batch of replicas is under way."""

            submitted = 0

            def submit(self, *task):
                self.submitted += 1
                future = executor.submit(*task)
                if self.submitted == 44:
                    os.kill(victim, signal.SIGKILL)
                return future

        killing, body = Killing(), polytope(30)
        remote = cm.volume(body, method="annealing", rtol=0.01, rng=1, executor=killing)
    assert killing.submitted > 44
    assert remote.log_value == cm.volume(body, method="annealing", rtol=0.01, rng=1).log_value


def test_a_warning_names_a_script_whose_path_begins_like_the_packages():
    script = cm.__path__[0] + "_study.py"
    line = "cm.box_probability(0, cov=cov, method='genz', rtol=1e-9, max_evaluations=1000, rng=0)"
    with pytest.warns(cm.ConvergenceWarning) as caught:
        exec(compile(line, script, "exec"), {"cm": cm, "cov": equicorrelated(8)})
    assert caught[0].filename == script


def test_the_limit_on_evaluations():
    with pytest.warns(cm.ConvergenceWarning, match="limit on work") as caught:
        found = cm.box_probability(
            0, cov=equicorrelated(30), method="genz", rtol=1e-9, max_evaluations=200_000, rng=1
        )
    assert caught[0].filename == __file__
    assert not found.converged and 100_000 < found.evaluations <= 200_000
    assert abs(found.log_value + np.log(31)) < 4.5 * found.log_stderr < 0.01


def test_a_timeout_returns_the_best_so_far():
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        found = cm.box_probability(
            0, cov=equicorrelated(30), method="sequential", rtol=1e-9, timeout=1, rng=1
        )
    assert not found.converged
    assert abs(found.log_value + np.log(31)) < 4.5 * found.log_stderr < 0.05


def slow_body():
    case = polytopes.random_facets(1200, 4000, seed=1)
    return cm.Polytope(case.A, case.b)


# Each would run for far longer than a test may, so finishing at all shows that it was stopped.
ENDLESS = {
    "estimate": lambda **k: cm.volume(
        polytope(), method="annealing", rtol=1e-7, max_evaluations=10**15, **k
    ),
    "preparation": lambda **k: cm.volume(slow_body(), rtol=1e-4, max_evaluations=10**15, **k),
    "sampling": lambda **k: cm.sample(polytope(), 100, walk="billiard", thin=10**12, **k),
    "grid": lambda **k: cm.sample(polytope(), 100, walk=cm.GridWalk(1e-3), thin=10**12, **k),
    "rounding": lambda **k: cm.round_body(oracle(400), **k),
    "factorisation": lambda **k: cm.box_probability(
        0, cov=equicorrelated(3000), method="sequential", rtol=1e-9, max_evaluations=10**15, **k
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c(name, ctrl_c):
    alarm = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        alarm.start()
        ENDLESS[name]()
    assert cm.volume(polytope(), rng=1).converged


@pytest.mark.parametrize("name", [name for name in ENDLESS if name != "estimate"])
def test_a_timeout_before_any_result(name):
    with pytest.raises(TimeoutError):
        ENDLESS[name](timeout=0.05)


def threaded_call(seed):
    return cm.volume(polytope(), method="annealing", rng=seed, workers=2).log_value


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_calls_after_fork_and_from_threads():
    expected = [threaded_call(seed) for seed in range(4)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as children:
        assert list(children.map(threaded_call, range(4))) == expected
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(threaded_call, range(4))) == expected


def test_calls_from_inside_an_oracle():
    def likely(x):
        return cm.box_probability(x - 1, x + 1, cov=equicorrelated(2)).value > 0.2

    assert cm.volume(cm.Oracle(likely, [0, 0], vectorized=True), rtol=0.2, rng=1).converged


def run_python(code, **keywords):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, **keywords
    )


def test_memory_stays_flat_over_many_small_calls():
    code = """
import resource, convexmeasure as cm
body = cm.Polytope([[1, 1]], [1], lower=0)
def calls(count):
    for index in range(count):
        cm.box_probability(upper=[0, index], cov=[[1, 0.5], [0.5, 1]])
        if index % 20 == 0:
            cm.sample(body, 4, density=cm.Gaussian([index % 2000, 0]))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(-calls(5000) + calls(25_000))
"""
    assert int(run_python(code).stdout) < 1500


def test_sizes_beyond_the_limits_are_refused_under_a_memory_cap():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import numpy as np, convexmeasure as cm
for call in (
    lambda: cm.sample(cm.Box([0] * 100, [1] * 100), 10**9),
    lambda: cm.Ball(np.zeros(10**6), 1),
    lambda: cm.round_body(cm.Box(np.zeros(10**6), 1)),
    lambda: cm.box_probability(np.zeros(10**6), cov=1, df=3),
    lambda: cm.sample(cm.Box([0] * 100, [1] * 100), 10**7),
    lambda: cm.box_loglikelihood(-1, 1, A=np.ones((200_000, 2))),
    lambda: cm.round_body(cm.Box(np.zeros(10_000), 1)),
    lambda: cm.probability_of_maximum(np.zeros(10_000), 1.0),
    lambda: cm.quadratic_probability(np.ones((8000, 1)), np.ones((8000, 3))),
):
    try:
        call()
    except (ValueError, MemoryError) as error:
        print(error)
"""
    lines = run_python(code, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).stdout.splitlines()
    assert len(lines) == 9 and all("GB" in line or "GiB" in line for line in lines)


def test_importing_loads_no_other_library():
    code = "import sys, convexmeasure; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(run_python(code).stdout.split())
    assert "numpy" in loaded and not loaded & {"scipy", "pandas", "highspy", "tqdm", "matplotlib"}


def test_the_bar_shows_only_when_it_is_wanted(capfd):
    def slowly(x):
        time.sleep(2e-4)
        return in_cross(x)

    cm.volume(cm.Oracle(slowly, [0, 0, 0], vectorized=True), rng=1)
    assert capfd.readouterr() == ("", "")
    cm.volume(cm.Oracle(slowly, [0, 0, 0], vectorized=True), rng=1, progress=True)
    assert "%|" in capfd.readouterr().err


def test_inputs_are_not_changed():
    case = gaussians.random_correlation(8, -1, 1, seed=1)
    before = [array.copy() for array in (case.lower, case.upper, case.cov)]
    cm.box_probability(case.lower, case.upper, mean=case.upper, cov=case.cov)
    cm.sample(cm.Box(case.lower, case.upper), 5, density=cm.Gaussian(case.upper, case.cov))
    for array, copy in zip((case.lower, case.upper, case.cov), before, strict=True):
        assert np.array_equal(array, copy) and array.flags.writeable


def test_a_timeout_says_where_the_call_stood():
    body = cm.Polytope(**networks.birkhoff(20).constraints)
    with pytest.raises(TimeoutError, match=r"during the presolve \(Newton steps: 0\)"):
        cm.sample(body, 10, timeout=1e-9)
    with pytest.raises(TimeoutError, match=r"during the presolve \(hidden equalities: 0\)"):
        cm.sample(cm.Polytope([[1, 1]], [1], lower=0), 10, timeout=1e-9)
    cm.sample(body, 1)
    with pytest.raises(TimeoutError, match=r"during the sampling \(draws: \d+ of 64\)"):
        cm.sample(body, 64, thin=10**9, timeout=0.1)


def test_the_bar_names_the_phase(capfd):
    body = cm.Polytope(**networks.birkhoff(20).constraints)
    cm.sample(body, 1)
    with pytest.raises(TimeoutError):
        cm.sample(body, 64, thin=10**9, timeout=0.3, progress=True)
    assert "sampling (draws: 0 of 64)" in capfd.readouterr().err
