"""What a model recovery gives back."""

from cogeval.core.result import Result


class Recovery(Result):
    """How often each model wins on data simulated from each, and how clearly, from `model_recovery`."""

    kind = "recovery"
    title = "Model recovery on simulated data"
    shown = (
        *("condition", "participants", "true_model", "model"),
        *("n", "estimate", "conf_low", "conf_high", "status"),
    )

    def summary(self) -> str:
        parts = [super().summary()]
        if "power" in self.tables:  # older exports lack it
            power = self.tidy("power")
            parts.append(
                f"\nShares with a Bayes factor of {power['threshold'][0]:g} or more for the true model"
                " (compelling) or a wrong one (misleading)"
            )
            shown = power.drop(columns=["dataset", "threshold", "n", "reason"])
            parts.append(shown.to_string(index=False, max_rows=24) + "\n")
        tests = self.tidy("calibration")["p_value"]
        found = (
            f"smallest p = {tests.min():.3f}"
            if tests.notna().any()
            else "not applicable to given true values"
        )
        return "\n".join([*parts, f"Calibration of the model probabilities: {found}"])
