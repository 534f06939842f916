"""The figure of networks' training curves."""

from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import Frames


def curves(frames: Frames) -> Figure:
    """A row of panels for each network: its loss and its accuracy, in training and on people held out."""
    frame = frames["curves"]
    parts = [
        (model, frame[(frame["model"] == model) & (frame["metric"] == metric)])
        for model in frame["model"].unique()
        for metric in ("loss", "accuracy")
    ]
    figure, cells = canvas.panels(parts, aspect=0.8, columns=2, sharex=True)
    handles = {}
    for index, (axes, part) in enumerate(cells):
        for series, (sample, line) in enumerate({"training": "-", "test": "--"}.items()):
            rows = part[part["sample"] == sample]
            handles[sample.capitalize()] = marks.band(
                axes, rows["epoch"], rows, canvas.colour(series), linestyle=line
            )
        axes.set_ylabel("Accuracy" if index % 2 else "Loss")
        if index % 2 and index > 1:
            axes.sharey(cells[1][0])  # losses differ in kind between networks; accuracies do not
    for axes, _ in cells[-2:]:
        axes.set_xlabel("Epoch")
    canvas.legend(figure, handles)
    return figure
