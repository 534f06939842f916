"""One self-contained HTML page about a result."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cogeval.core.paths import shipped
from cogeval.core.result import Result
from cogeval.output import text
from cogeval.output.export import software
from cogeval.output.figures import FIGURES
from cogeval.output.findings import finding
from cogeval.output.formats import html
from cogeval.output.frames import Frames, unreliable
from cogeval.output.tables import build_table, declared

MAX_ROWS = 100
MAX_SETTING = 3000  # characters
ZOOM = 1.5  # figures are drawn for a journal's column, which is small on a screen


def render_report(result: Result, figures: Mapping[str, bytes]) -> str:
    """The page, given each figure as SVG."""
    frames, specs = result.frames(), declared(result) or {result.tables[0]: {}}
    sections: dict[str, list[str]] = {"tables": [], "diagnostics": []}
    for number, (name, spec) in enumerate(specs.items(), 1):
        table = replace(build_table(result, name, head=MAX_ROWS), remarks=())
        sections[spec.get("section", "tables")].append(html.fragment(table, number))
    methods, references = _methods(result)
    return (
        html.templates()
        .get_template("report.html")
        .render(
            title=_title(result),
            finding=finding(result),
            run=result.run,
            settings=_settings(result.run["settings"]),
            software=software(result),
            figures=[(FIGURES[name], *_image(svg)) for name, svg in figures.items()],
            statuses=_statuses(frames),
            remarks=_model_notes(frames),
            methods=methods,
            references=references,
            **sections,
        )
    )


def _title(result: Result) -> str:
    title = result.run.get("title", result.title)
    main = result.frames()[result.tables[0]]
    datasets = main["dataset"].dropna().unique() if "dataset" in main else []
    return f"{title}: {datasets[0]}" if len(datasets) == 1 else title


def _settings(settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Each model has an entry of its own, in which users' functions keep their lines."""
    entries = [(f"model {name}", spec) for name, spec in _models(settings).items()]
    entries += [(key, value) for key, value in settings.items() if key != "models" or not entries]
    spelled = [(key, _spelled(value, "\n")) for key, value in entries]
    return [
        (key, x[:MAX_SETTING] + "… (run.json has all of it)" * bool(x[MAX_SETTING:])) for key, x in spelled
    ]


def _models(settings: dict[str, Any]) -> dict[str, Any]:
    return models if isinstance(models := settings.get("models"), dict) else {}


def _spelled(value: Any, between: str = ", ") -> str:
    if not isinstance(value, dict):
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if value.keys() != {"type", "arguments"}:
        sign = ": " if between == "\n" else "="
        return between.join(f"{key}{sign}{_spelled(x)}" for key, x in value.items() if x is not None)
    arguments = _spelled(value["arguments"], between)
    return f"{value['type']}\n{arguments}" if between == "\n" else f"{value['type']}({arguments})"


def _image(svg: bytes) -> tuple[str, int]:
    """The figure's data and its width in pixels. As an image, its ids cannot clash with another figure's."""
    points = next(re.finditer(rb'width="([\d.]+)pt"', svg))[1]
    return base64.b64encode(svg).decode(), round(float(points) * 4 / 3 * ZOOM)


def _statuses(frames: Frames) -> list[dict[str, Any]]:
    """For each table with a status: how many rows are unreliable, and why."""
    statuses = []
    for name, frame in frames.items():
        if "status" in frame:
            doubtful = frame.loc[unreliable(frame)]
            reasons = list(doubtful["reason"].dropna().unique()) if "reason" in frame else []
            statuses.append(
                {"table": name, "rows": len(frame), "unreliable": len(doubtful), "reasons": reasons}
            )
    return statuses


def _model_notes(frames: Frames) -> dict[str, list[str]]:
    """What a benchmark says of how single models were run, with the models that each note is about."""
    if "note" not in frames.get("accuracy", ()):
        return {}
    noted = frames["accuracy"].groupby("note", observed=True, sort=False)["model"]
    return {str(note): list(models) for note, models in noted if note}


def _methods(result: Result) -> tuple[str, list[text.Text]]:
    """The sentences of data/methods.json that apply to `result`, and the references that they cite.

    A sentence applies if the result has all the facts, separated by spaces, of any entry of its `when`.
    """
    known = json.loads((shipped("data") / "methods.json").read_text(encoding="utf-8"))
    settings = result.run["settings"]
    facts = {f"software={name}" for name in software(result)} | {f"intervals={settings.get('intervals')}"}
    facts |= {f"model={spec.get('type')}" for spec in _models(settings).values() if isinstance(spec, dict)}
    for name, frame in result.frames().items():
        used = frame.loc[frame["status"] != "not applicable"] if "status" in frame else frame
        facts |= {name} if len(used) else set()
        for column in {"method", "protocol", "kind"}.intersection(frame):
            facts |= {f"{column}={value}" for value in used[column].unique()}
    chosen = [each for each in known["sentences"] if any(facts >= set(x.split()) for x in each["when"])]
    cited = sorted({known["references"][key] for each in chosen for key in each.get("cite", [])})
    return " ".join(each["text"] for each in chosen), [text.marked_up(reference) for reference in cited]
