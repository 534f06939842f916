"""Reading category data, and the usual analysis of them."""

from functools import partial
from typing import Any

from cogeval.core.arguments import as_seed
from cogeval.core.result import Result
from cogeval.gcm.arguments import OptimalAttention
from cogeval.gcm.data import CategoryData
from cogeval.gcm.model import GCM
from cogeval.gcm.reading import Columns, read
from cogeval.workflow.evidence import quickest


def read_categories(
    source: Any,
    *,
    stimuli: Any = None,
    stimulus: str | None = None,
    dimensions: Any = None,
    category: str | None = None,
    counts: Any = None,
    response: str | None = None,
    condition: str | None = None,
    participant: str | None = None,
    frequency: str | None = None,
    name: str | None = None,
) -> CategoryData:
    """Read a categorization experiment, as counts or with one row a trial.

    The standard columns are `stimulus`, coordinates `dim_*`, `category` (the label in training; empty for a
    transfer item), and either counts `n_<category>` or `response`. Optional are `condition`, `participant`,
    an exemplar's relative `frequency`, and its probabilities of each label, `feedback_<category>`. A table
    without responses is a design, for `simulate` and `model_recovery`.

    Parameters
    ----------
    source : path or data frame
        A text file, a workbook or a frame.
    stimuli : path or data frame, optional
        The coordinates and training of the stimuli, if `source` only names them. Counts in it are not used.
    stimulus, category, response, condition, participant, frequency : str, optional
        The columns, where they have other names.
    dimensions : sequence of str, optional
        The columns of coordinates.
    counts : sequence of str or dict, optional
        The columns of counts, named after their categories or as {category: column}.
    name : str, optional
        The `dataset` of results; by default the file's name.

    Examples
    --------
    >>> frame = pd.DataFrame({"stimulus": [1, 2, 3], "size": [0, 1, 2], "category": ["A", None, "B"]})
    >>> read_categories(frame.assign(n_A=[9, 5, 2], n_B=[1, 5, 8]), dimensions="size")
    data: 30 responses to 3 stimuli (2 trained); dimensions size; categories A, B
    """
    if isinstance(source, CategoryData):
        source, name = source.tidy(), name or source.name
    columns = Columns(stimulus, dimensions, category, counts, response, condition, participant, frequency)
    return read(source, columns, stimuli, None if name is None else str(name))


def analyse(
    data: Any,
    *,
    r: float = 2,
    p: float = 1,
    presentations: Any = None,
    people: str = "separate",
    stimuli: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Result:
    """The usual analysis, which `cogeval gcm` runs: the GCM against its rivals, and the GCM's posterior.

    The rivals are the prototype model, equal attention, and optimal attention if `presentations` is given.
    """
    from cogeval.api.evidence import compare
    from cogeval.api.workflow import fit

    data, seed = read_categories(data, stimuli=stimuli), as_seed(seed)
    model = partial(GCM, r=r, p=p, people=people)
    models = {"GCM": model(), "prototype": model(prototype=True)}
    dimensions = len(data.samples[0].design.dimensions)
    if dimensions > 1:
        models["GCM_equal"] = model(attention="equal")
    if presentations is not None:
        models["GCM_opt"] = model(attention=OptimalAttention(presentations))
    shared: dict[str, Any] = {"seed": seed, "workers": workers, "executor": executor}
    method = quickest(None, [(one, data) for one in models.values()])
    compared = compare(models, data, method=method, **shared)
    fitted = fit(models["GCM"], data, **shared)
    run = compared.run | {"title": "Generalized context model", "inputs": data.run["inputs"]}
    return type(compared)({**compared.frames(), **fitted.frames()}, run)
