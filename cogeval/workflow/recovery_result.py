"""What a model recovery gives back."""

from cogeval.core.result import Result


class Recovery(Result):
    """How often each model wins on data simulated from each, from `model_recovery`."""

    kind = "recovery"
    title = "Model recovery on simulated data"
    shown = ("condition", "true_model", "model", "n", "estimate", "conf_low", "conf_high", "status")

    def summary(self) -> str:
        tests = self.tidy("calibration")["p_value"]
        return f"{super().summary()}\nCalibration of the model probabilities: smallest p = {tests.min():.3f}"
