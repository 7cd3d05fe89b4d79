"""One small problem, as plain arrays and with shuffled labels."""

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

AXES = {"coordinate": list("abc"), "row": list("pqrs"), "case": list("uvw"), "output": list("xyz")}
LIBRARIES = ["pandas", "polars", "xarray"]

COV = np.array([[1.0, 0.3, -0.4], [0.3, 2.0, 0.9], [-0.4, 0.9, 4.0]])
MEAN, LOWER, UPPER = np.array([[0.2, -0.5, 0.9], [-1.0, -2.0, -0.3], [0.7, 1.5, 3.0]])
ROWS = np.array([[1.0, 0.2, 0.0], [-0.3, 1.0, 0.5], [0.1, -0.6, 1.0], [0.5, 0.4, 0.3]])
LIMITS = np.array([0.5, 1.0, 2.0, 0.8])
SHIFTS = np.array([[0.0, 0.1, 0.2], [0.5, -0.3, 0.0], [-0.2, 0.4, 0.9]])
POINTS = np.random.default_rng(0).normal(MEAN / 2, 0.8, (300, 3))
CORNERS = 2 * np.random.default_rng(1).normal(size=(8, 3))


class Plain:
    """Makes arrays with no labels, which every library's results must agree with."""

    def __call__(self, values, *axes):
        return np.asarray(values)

    def vector(self, values, axis="coordinate"):
        return self(values, axis)

    def table(self, values, rows=None):
        return self(values, rows, "coordinate")

    def square(self, values):
        return self(values, "coordinate", "coordinate")


class Shuffled(Plain):
    """Makes labelled inputs, each with its own order along each axis."""

    def __init__(self, library, seed, spoil=None):
        self.library, self.rng = library, np.random.default_rng(seed)
        # Which input, counted from 0, gets a label that no other has.
        self.spoil, self.made = spoil, 0

    def __call__(self, values, *axes):
        values, labels = np.asarray(values), []
        orders = [None if axis is None else self.rng.permutation(len(AXES[axis])) for axis in axes]
        if self.library == "polars":
            # With no labels on the rows, their order cannot change, except along with the columns.
            if axes[-1] != "coordinate":
                return pl.Series(values)
            if len(axes) == 2:
                orders[0] = orders[1] if axes[0] == axes[1] else None
        for place, (axis, order) in enumerate(zip(axes, orders, strict=True)):
            values = values if order is None else values.take(order, place)
            labels.append(None if order is None else [AXES[axis][i] for i in order])
        if self.made == self.spoil:
            labels[-1] = ["stray", *labels[-1][1:]]
        self.made += 1
        if self.library == "pandas":
            return (pd.Series if len(axes) == 1 else pd.DataFrame)(values, *labels)
        if self.library == "polars":
            return pl.DataFrame(np.atleast_2d(values), labels[-1], orient="row")
        dims = [axis or "point" for axis in axes]
        dims[0] += "_other" if len(set(dims)) < len(dims) else ""
        coords = {dim: own for dim, own in zip(dims, labels, strict=True) if own}
        return xr.DataArray(values, coords, dims)


def in_label_order(values, names):
    """With the last axis sorted by its labels."""
    values = np.asarray(values)
    return values if names is None else values[..., np.argsort(names)]


def values(estimate):
    return in_label_order(estimate.value, estimate.names)


def members(m, body):
    inside = body.contains(m.table(POINTS))
    assert 0 < inside.sum() < len(POINTS)
    return inside
