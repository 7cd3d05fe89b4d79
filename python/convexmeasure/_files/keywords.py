"""The words that stand around the rows of `.ine` and `.ext` files, by what they do to the set.

They come from the manuals of cdd+ 0.77, cddlib, lrs 7.3 and volesti.
"""

import difflib
import re

# Word processors turn the hyphen into a dash, and people leave it out.
REPRESENTATION = re.compile(r"([hv])[\W_]*representation\b")
# volesti's manual has the second spelling.
ZONOTOPE = ("zonotope", "zonotpe")
LINEARITY = ("linearity", "equality", "partial_enum", "partial_enumeration")

_PROJECTS = "asks for a projection; run lrs or cdd on the file, and read their output"
# With these the file stands for another set than its rows do, and that set is not computed.
REFUSED = {
    **dict.fromkeys(("project", "eliminate", "extract", "preprojection"), _PROJECTS),
    "strict_inequality": "selects some of the vertices; remove it to measure the whole set",
    "voronoi": "asks for a Voronoi diagram; remove it to measure the points' hull",
}

# These only steer the programs' search, or choose what they print.
_CDD = """
    adjacency criss-cross dual-simplex dynout_off dynout_on facet_listing facet_listing_external
    find_interior incidence initbasis_at_bottom input_adjacency input_incidence lexmax lexmin
    logfile_on manual_pivot maxcutoff maxindex mincutoff minindex mixcutoff nondegenerate
    postanalysis round_output_off show_tableau stdout_off stdout_on tope_listing verify_input
    vertex_listing vertex_listing_external
"""
_LRS = """
    allbases countonly dualperturb geometric lponly printslack testlin truncate verbose volume
"""
_WITH_NUMBERS = """
    bound cache debug digits estimates integervertices maxcobases maxdepth maximize maxincidence
    maxoutput mindepth minimize output_digits printcobasis random redund redund_list restart seed
    startingcobasis threads zero_tolerance
"""
IDLE_WITH_NUMBERS = frozenset(_WITH_NUMBERS.split())
IDLE = IDLE_WITH_NUMBERS.union(_CDD.split(), _LRS.split())

# How alike a word must be to pass for a keyword with a slip or two.
_LIKENESS = 0.8
_DECISIVE = ("v-representation", "h-representation", "nonnegative", "zonotope")


def misspelt(text: str) -> str | None:
    """The keyword that a line of a header may be meant as, if that would change the set."""
    line = re.fullmatch(r"([^.0-9]+?)([\s0-9]*)", text)
    if line is None:
        return None
    if re.fullmatch(r"v[\W_]*(rep|repr|format|polytope|polyhedron)", line[1]):
        return "v-representation"
    word = line[1]
    numbers = line[2].split()
    # Without a count and a row, a word such as "inequality" is a title.
    candidates = [*LINEARITY] if len(numbers) > 1 else []
    # So is a keyword without its prefix, such as "negative".
    candidates += [keyword for keyword in _DECISIVE if not keyword[2:].endswith(word)]
    close = difflib.get_close_matches(word, candidates, n=1, cutoff=_LIKENESS)
    # A file with no kind is an H-representation anyway.
    return close[0] if close and close[0] != "h-representation" else None
