"""What the command line asked for."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

# Above every default seed, so that a fresh case never repeats a standard one.
FRESH_SEED_OFFSET = 1000


@dataclass(frozen=True)
class Options:
    patterns: list[str]
    seeds: int
    peers: bool
    fresh: int | None
    # The folder of the public models, if there is one.
    models: Path | None = None
    _offered: set[str] = field(default_factory=set)

    def wants(self, name: str) -> bool:
        self._offered.add(name)
        return not self.patterns or any(fnmatchcase(name, p) for p in self.patterns)

    def select(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.wants(name)]

    def unmatched_patterns(self) -> list[str]:
        return [p for p in self.patterns if not any(fnmatchcase(n, p) for n in self._offered)]

    def reseed[T](self, builder: Callable[..., T]) -> Callable[[], T]:
        """The builder, with the fresh seed if one was given and the family is random."""
        if self.fresh is None or "seed" not in inspect.signature(builder).parameters:
            return builder
        return partial(builder, seed=FRESH_SEED_OFFSET + self.fresh)
