"""CCOBRA models for the tests. They are deterministic, and depend on all that they are shown."""

import zlib

import ccobra

DOMAINS = ["syllogistic", "syllogistic-generalized", "nonmonotonic", "ratings"]
TYPES = ["single-choice", "multiple-choice", "verify", "value"]


def describe(record):
    rest = {key: value for key, value in record.items() if key != "item"}
    return vars(record["item"]), rest


class Witness(ccobra.CCobraModel):
    """Any difference in the order of its hooks or in their arguments changes its predictions."""

    def __init__(self, salt=0):
        super().__init__("Witness", DOMAINS, TYPES)
        self.state = salt

    def note(self, *what):
        self.state = zlib.crc32(repr(what).encode(), self.state)
        return self.state

    def setup_environment(self, evaluation_type):
        self.note("setup", evaluation_type)

    def start_participant(self, **kwargs):
        self.note("start", kwargs)

    def pre_train(self, dataset):
        self.note("train", [[describe(record) for record in person] for person in dataset])

    def pre_train_person(self, dataset):
        self.note("person", [describe(record) for record in dataset])

    def pre_person_background(self, dataset):
        self.note("background", [describe(record) for record in dataset])

    def predict(self, item, **kwargs):
        state = self.note("predict", vars(item), kwargs)
        if item.response_type == "value":
            return state % 10
        if item.response_type == "verify":
            return bool(state % 2)
        choice = item.choices[state % len(item.choices)]
        if item.response_type == "multiple-choice":
            return [one for one in item.choices if one in (choice, item.choices[0])]
        return choice

    def adapt(self, item, target, **kwargs):
        self.note("adapt", vars(item), target, kwargs)

    def predict_time(self, item, **kwargs):
        return self.note("predict_time", kwargs) % 100

    def adapt_time(self, item, target, **kwargs):
        self.note("adapt_time", target, kwargs)

    def end_participant(self, identifier, model_log, **kwargs):
        model_log["state"] = self.note("end", identifier)


class Vandal(Witness):
    """The same predictions, after spoiling what it was handed."""

    def pre_train(self, dataset):
        super().pre_train(dataset)
        dataset[0][0]["item"].task[0][0] = "spoilt"
        dataset[1][0]["response"].clear()
        dataset[2].clear()

    def pre_train_person(self, dataset):
        super().pre_train_person(dataset)
        dataset[0]["item"].choices.clear()

    def adapt(self, item, target, **kwargs):
        super().adapt(item, target, **kwargs)
        item.choices[0][0].clear()
