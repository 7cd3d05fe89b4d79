"""The exceptions and the warning that the package defines."""


class EmptyBodyError(ValueError):
    """The set has no points, so there is nothing to sample or round."""


class UnboundedBodyError(ValueError):
    """The set has infinite measure."""


class FlatBodyError(ValueError):
    """The set has fewer dimensions than the space it was declared in."""


class ConvergenceWarning(UserWarning):
    """A result stopped short of its tolerance, or its error bar cannot be trusted."""


class NotSparseError(ValueError):
    """The sparse methods cannot take a polytope. Where the dense ones can, no caller sees this."""
