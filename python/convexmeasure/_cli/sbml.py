"""The flux space of an SBML model, read by cobra."""

import gzip
import io
import logging
import sys
import warnings
import zlib
from logging.handlers import BufferingHandler
from pathlib import Path
from xml.etree import ElementTree

from .._bodies.polytope import Polytope
from .._files.sbml import unread_by_cobra

_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError, ElementTree.ParseError)


def is_sbml(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".xml", ".sbml"))


def read_sbml(path: Path) -> Polytope:
    text = _read_xml(path)
    try:
        from cobra.io import read_sbml_model
        from cobra.io.sbml import CobraSBMLError
    except ImportError as error:
        raise ImportError(f"reading SBML needs cobra (pip install cobra): {error}") from None
    # cobra logs a line for each reaction of an old model, and last that it has made bounds up.
    log = BufferingHandler(sys.maxsize)
    logger = logging.getLogger("cobra")
    logger.addHandler(log)
    try:
        model = read_sbml_model(io.StringIO(text))
    except CobraSBMLError as error:
        cause = error.__cause__ or error
        raise ValueError(f"{path}: cobra cannot read this as an SBML model: {cause}") from None
    finally:
        logger.removeHandler(log)
    if log.buffer:
        count = len(log.buffer)
        last = log.buffer[-1].getMessage()
        warnings.warn(f"{path}: cobra's last remark of {count} is: {last}", stacklevel=1)
    return Polytope.from_cobra(model)


def _read_xml(path: Path) -> str:
    data = path.read_bytes()
    try:
        text = (gzip.decompress(data) if path.suffix.lower() == ".gz" else data).decode("utf-8-sig")
        # cobra does not pass on where a file is broken.
        root = ElementTree.fromstring(text)
    except _DAMAGE as error:
        raise ValueError(f"{path}: cannot be read as XML: {error}") from None
    if what := next(unread_by_cobra(root), None):
        raise ValueError(
            f"{path}: {what}, which cobra does not read; write that into the bounds and reactions, "
            "or add it to the model in Python and use Polytope.from_cobra"
        )
    return text
