"""Published category data that ship with the package."""

from cogeval.core.arguments import as_choice
from cogeval.core.paths import shipped
from cogeval.gcm.data import CategoryData
from cogeval.gcm.reading import as_categories

CONDITIONS = ("angle", "criss-cross", "diagonal", "size")


def nosofsky1989(condition: str | None = None) -> CategoryData:
    """Responses to 16 semicircles with a radial line, under four category structures, summed over people.

    Parameters
    ----------
    condition : {"angle", "criss-cross", "diagonal", "size"}, optional
        All four by default. `dim_1` is the line's angle and `dim_2` the size.

    References
    ----------
    Nosofsky, R. M. (1989). Further tests of an exemplar-similarity approach to relating identification and
    categorization. Perception & Psychophysics, 45, 279-290.

    Examples
    --------
    >>> nosofsky1989("angle")
    angle: 2665 responses to 16 stimuli (7 trained); dimensions 1, 2; categories A, B
    """
    data = as_categories(shipped("data") / "nosofsky1989.csv")
    if condition is None:
        return data
    rows = data.select(as_choice(condition, "condition", CONDITIONS)).tidy()
    return CategoryData.of(rows.drop(columns="condition"), condition)
