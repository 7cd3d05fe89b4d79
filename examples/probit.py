"""Fits a multinomial probit model to simulated choices by maximum likelihood.

Option j has the utility ``constant[j] + features[j] @ slopes + noise[j]``, and the greatest wins.
Choices show neither the level nor the scale of utility. So option 0 has no constant and no noise,
and the noise of the others is ``root @ z`` for a lower triangular root whose first entry is 1.
The parameters are the slopes, the constants and the root's other entries, in that order.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

import convexmeasure as cm

OPTIONS = 5
FEATURES = ["price", "quality"]
TRUE_SLOPES = [-1.0, 0.6]
TRUE_CONSTANTS = [0.3, -0.2, 0.1, -0.4]
TRUE_ROOT = [0.5, -0.1, 0.3, -0.3, 0.0, 0.6, 0.2, 0.4, -0.2]
TRUTH = np.r_[TRUE_SLOPES, TRUE_CONSTANTS, TRUE_ROOT]


class Fit(NamedTuple):
    parameters: np.ndarray
    stderr: np.ndarray
    log_likelihood: float
    success: bool


def free_entries(options: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the root's fitted entries."""
    rows, columns = np.tril_indices(options - 1)
    return rows[1:], columns[1:]


def names(options: int) -> list[str]:
    entries = zip(*free_entries(options), strict=True)
    return [
        *FEATURES,
        *(f"constant[{option}]" for option in range(1, options)),
        *(f"{'log ' * int(i == j)}root[{i}, {j}]" for i, j in entries),
    ]


def utilities(parameters: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean utilities, and the root under a row of zeros for option 0."""
    _, options, linear = design.shape
    rows, columns = free_entries(options)
    root, free = np.eye(options, options - 1, k=-1), parameters[linear:]
    # The diagonal is fitted as logs, to keep it positive.
    root[rows + 1, columns] = np.where(rows == columns, np.exp(free), free)
    return design @ parameters[:linear], root


def simulate(
    count: int, seed: int, options: int = OPTIONS, truth: np.ndarray = TRUTH
) -> tuple[np.ndarray, np.ndarray]:
    """The design, of shape (person, option, linear parameter), and each person's choice."""
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((count, options, len(FEATURES)))
    design = np.concatenate([features, np.tile(np.eye(options)[:, 1:], (count, 1, 1))], axis=2)
    mean, root = utilities(truth, design)
    noise = rng.standard_normal((count, options - 1)) @ root.T
    return design, (mean + noise).argmax(axis=1)


def boxes(parameters: np.ndarray, design: np.ndarray, choices: np.ndarray) -> dict[str, Any]:
    """For each person, every rival's utility less that of the choice is at most 0."""
    mean, root = utilities(parameters, design)
    unit = np.eye(len(root))
    contrasts = np.array([np.delete(unit, own, axis=0) - unit[own] for own in range(len(unit))])
    return {"upper": 0.0, "mean": mean, "cov": root @ root.T, "A": contrasts[choices]}


def scores(
    parameters: np.ndarray, design: np.ndarray, choices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each person's log likelihood, and its gradient in the parameters."""
    found = cm.box_loglikelihood(**boxes(parameters, design, choices), scores=("mean", "cov"))
    _, root = utilities(parameters, design)
    rows, columns = free_entries(len(root))
    by_linear = np.einsum("po,pok->pk", found.scores.mean, design)
    by_root = (2 * found.scores.cov @ root)[:, rows + 1, columns]
    by_root *= np.where(rows == columns, root[rows + 1, columns], 1.0)
    return found.log_value, np.hstack([by_linear, by_root])


def fit(design: np.ndarray, choices: np.ndarray) -> Fit:
    """From all parameters at zero. The errors come from the outer product of the scores."""

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs, gradients = scores(parameters, design, choices)
        return -logs.mean(), -gradients.mean(axis=0)

    start = np.zeros(len(names(design.shape[1])))
    best = minimize(loss, start, jac=True, method="L-BFGS-B")
    logs, gradients = scores(best.x, design, choices)
    stderr = np.sqrt(np.linalg.inv(gradients.T @ gradients).diagonal())
    return Fit(best.x, stderr, float(logs.sum()), bool(best.success))


def main() -> None:
    design, choices = simulate(5000, seed=0)
    found = fit(design, choices)
    print(f"{len(choices)} choices among {OPTIONS} options")
    print(f"log likelihood {found.log_likelihood:.1f}, optimiser converged: {found.success}\n")
    print(f"{'parameter':16}{'true':>8}{'fitted':>8}{'stderr':>8}")
    for name, *figures in zip(names(OPTIONS), TRUTH, found.parameters, found.stderr, strict=True):
        print(f"{name:16}" + "".join(f"{figure:8.3f}" for figure in figures))


if __name__ == "__main__":
    main()
