"""The result of `training_curves`."""

from cogeval.core.result import Result


class TrainingCurves(Result):
    """Accuracy and loss by epoch, on the people a network trains on and on people held out."""

    kind = "curves"
    title = "Training curves"
    shown = ("model", "sample", "metric", "estimate", "conf_low", "conf_high")

    def summary(self) -> str:
        table = self.tidy()
        last = table[table["epoch"] == table["epoch"].max()]
        first = last.iloc[0]
        heading = f"{self.title}: {first['dataset']}, {first['protocol']}, after epoch {first['epoch']}"
        rows = last[list(self.shown)].to_string(index=False, na_rep="", float_format="{:.3f}".format)
        return "\n".join([heading, rows, *self.run.get("notes", ())])
