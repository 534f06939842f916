"""Panels with a row for each person, who keep one order throughout."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import KEYS, groups, names_of, row_of_each

# The most characters of names and of titles that fit in one column of a page.
SHORT_NAME, SHORT_TITLE = 14, 50


def panels_of_people(
    frame: pd.DataFrame,
    parts: Sequence[tuple[str, pd.DataFrame]],
    by: Sequence[str],
    x: str,
    always: str = "",
) -> tuple[Figure, canvas.Cells]:
    """A panel for each part, and a colour for each value of the columns `by`. Many people go unnamed."""
    frame = frame.assign(row=row_of_each(frame, "estimate"), name=names_of(frame, KEYS))
    crowded, series = frame["row"].nunique() > marks.MAX_LOOSE, groups(frame, by, always)
    is_group = frame["participant"].isna() if "participant" in frame else pd.Series(False, frame.index)
    if crowded and "participant" in frame:  # no name says any longer what a row belongs to
        whose = frame.assign(whose=np.where(is_group, "group", "people"))
        series = groups(whose, ("dataset", "condition", *by, "whose"), always)
    # What only a group has, such as a spread, comes last, where its panels can be low.
    parts = sorted(parts, key=lambda part: bool(is_group[part[1].index].all()))
    wide = max(len(title) for title, _ in parts) > SHORT_TITLE
    wide |= not crowded and len(parts) > 1 and max(map(len, frame["name"])) > SHORT_NAME
    figure, cells = canvas.panels([(title, frame.loc[rows.index]) for title, rows in parts], wide=wide)
    width = 30 if wide else 18
    columns, handles, heights = canvas.grid_of(figure).ncols, {}, []
    for line in (cells[start : start + columns] for start in range(0, len(cells), columns)):
        owners = pd.concat(rows for _, rows in line).drop_duplicates("row").sort_values("row")
        named = len(owners) <= marks.MAX_LOOSE
        # Among many, a group needs room around it to be seen.
        room = np.where(is_group[owners.index] & (not named), 0.15 * len(owners), 1)
        place = pd.Series(np.cumsum(room) - room / 2 - 0.5, owners["row"])
        crowd = max(rows["row"].value_counts().max() for _, rows in line)
        for column, (axes, rows) in enumerate(line):
            scale = marks.scale_for(rows)
            present = [(k, name, own[own.index.isin(rows.index)]) for k, (name, own) in enumerate(series)]
            present = [(k, name, own) for k, name, own in present if len(own)]
            for turn, (index, name, own) in enumerate(present):
                small = not named and not is_group[own.index].all()
                step = 0.7 * (1 if named or small else room.max()) * rows["row"].duplicated().any()
                y = place[own["row"]] + step * (turn - (len(present) - 1) / 2) / len(present)
                handles[index, name] = marks.scaled_dots(axes, y, own, index, scale, 1.8 if small else 3.5)
            if named:
                names = [""] * len(owners) if column else list(owners["name"])
                marks.name_rows(axes, names, width=width)
            else:
                axes.set(yticks=[], ylim=(1.03 * room.sum(), -0.03 * room.sum() - 1))
                axes.set_ylabel("" if column else "Fits, sorted")
            scale.apply(axes.xaxis, 3 if cells[1:] else 5)
        heights.append(
            marks.rows_height(list(owners["name"]), width) * max(1, 0.5 + 0.4 * crowd)
            if named
            else min(2.2, 0.3 + 0.025 * max(len(rows) for _, rows in line))
        )
    canvas.set_heights(figure, heights)
    figure.set_layout_engine("constrained", wspace=0.07)
    canvas.name_axes(figure, x)
    if len(handles) > 1:
        canvas.legend(figure, {name: handle for (_, name), handle in sorted(handles.items())})
    return figure, cells
