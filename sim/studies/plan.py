"""The plan format: data only, validated once. docs/plans.md describes every key."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from sim.core.errors import InputError, unknown

NEWEST_FORMAT: Final = 3
"""Of the plans, registrations, results and adopted draws that this release writes."""
MAX_REPLICATES = 10**6
MAX_SIZE = 10**9
SCORE_SD = 0.30  # of one task's score; fixed, so that a fit cannot widen its own error bars
PLACEHOLDER = re.compile(r"\{(?P<measurement>[^{}]+?)(?:\s+under\s+(?P<control>[^{}]+))?\}")
"""Where a finding or a caption quotes a number: {MEASUREMENT} or {MEASUREMENT under CONTROL}."""
EVERY_FAMILY = "*."


def flatten(tree: Any, prefix: str = "") -> Any:
    """Nested tables as one table of dotted paths, since TOML nests `a.b = 1`."""
    if not isinstance(tree, Mapping):
        return tree
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        path = f"{prefix}{key}"
        flat |= flatten(value, f"{path}.") if isinstance(value, Mapping) else {path: value}
    return flat


Text = Annotated[str, Field(min_length=1)]
Sizes = dict[str, Annotated[int, Field(ge=1, le=MAX_SIZE)]]
Bounds = Annotated[
    dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]], BeforeValidator(flatten)
]
Words = Annotated[dict[str, str], BeforeValidator(flatten)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)


class PaperFigure(Section):
    """A published number: shown beside the simulation's, and a target for tuning."""

    measurement: Text
    value: float
    n: int = Field(ge=1)
    source: Text
    kind: Literal["rate", "score", "other"] = "rate"
    se: float | None = Field(None, gt=0)
    held_out: bool = False
    fitted: bool = False
    """Parameters were set by hand to match it. Only the report uses this."""

    @model_validator(mode="after")
    def _check_fraction(self) -> Self:
        if self.kind != "other" and not 0 <= self.value <= 1:
            raise ValueError(
                f"value = {self.value} is no {self.kind}: give a fraction from 0 to 1, "
                'or set kind = "other"'
            )
        if self.fitted and self.held_out:
            raise ValueError("a figure cannot be both fitted and held_out. Remove one")
        return self

    @property
    def error(self) -> float:
        """The standard error at the paper's sample size, or NaN. A rate of zero has one too."""
        if self.se is not None:
            return self.se
        if self.kind == "rate":
            shrunk = (self.n * self.value + 2) / (self.n + 4)
            return math.sqrt(shrunk * (1 - shrunk) / (self.n + 4))
        return SCORE_SD / math.sqrt(self.n) if self.kind == "score" else math.nan


class Condition(Section):
    measurement: Text
    comparison: Literal["<", "<=", ">", ">="]
    threshold: float
    margin: Text | None = None
    """Another measurement: half the width of this one's own interval, as over real cases."""


class Claim(Section):
    id: Text
    text: Text
    role: Literal["fitted", "held-out", "structural"]
    conditions: list[Condition] = Field(min_length=1)
    show: list[str] = []
    after_the_fact: bool = False
    """Written when its result was already known."""

    @property
    def measurements(self) -> list[str]:
        tested = [condition.measurement for condition in self.conditions]
        margins = [condition.margin for condition in self.conditions if condition.margin]
        return tested + margins + self.show


class Control(Section):
    id: Text
    text: str = ""
    set: Annotated[dict[str, Any], BeforeValidator(flatten), Field(min_length=1)]
    breaks: list[str] = []


class Finding(Section):
    """A sentence of the report's opening. It is shown only while these claims pass and fail."""

    text: Text
    passes: list[str] = []
    fails: list[str] = []


class ReportFigure(Section):
    """A caption for one of the experiment's figures, or a figure of these `measurements`."""

    name: str
    caption: str = ""
    title: str = ""
    measurements: list[Text] = []

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        check_figure_name(self.name)
        return self


def check_figure_name(name: str) -> None:
    if not name.replace("-", "_").isidentifier():
        raise InputError(f"the figure name {name!r} must be letters, digits, _ and -.")


class LeaveOut(Section):
    """For each fitted family in turn, a refit without its `statistics`, kept as FAMILY + suffix."""

    suffix: Text
    statistics: list[str] = Field(min_length=1)
    free: Bounds


class Tune(Section):
    free: Bounds = {}
    replicates: int = Field(20, ge=1, le=MAX_REPLICATES)
    start: Literal["plan", "spread"] = "plan"
    leave_out: list[LeaveOut] = []
    posterior: bool = False
    separate_budgets: bool = False
    """Each budget's figures are of a run of their own, and not of one run cut short."""


class Plan(Section):
    format: Literal[1, 2, 3]
    """In format 1, a size named `trials` leaves a world's own statistics at one trial."""
    title: Text
    question: str = ""
    findings: list[Finding] = []
    figures: list[ReportFigure] = []
    labels: Words = {}
    units: Words = {}
    about: str = ""
    fitted: str = ""
    limits: list[str] = []
    seed: int = Field(ge=0, lt=2**64)
    replicates: int = Field(ge=2, le=MAX_REPLICATES)
    world: str | None = None
    stages: list[str] = []
    same_tasks: bool = False
    sizes: Sizes = {}
    paper_sizes: Sizes = {}
    shared: dict[str, Any] = {}
    families: dict[str, dict[str, Any]] = Field(min_length=1)
    paper: list[PaperFigure] = []
    claims: list[Claim] = []
    controls: list[Control] = []
    tune: Tune = Tune()

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        claims = [claim.id for claim in self.claims]
        for key, ids in ("claims", claims), ("controls", [control.id for control in self.controls]):
            if repeated := [name for name, count in Counter(ids).items() if count > 1]:
                raise ValueError(f"{key}: the id {repeated[0]!r} is used twice. Rename one.")
        for control in self.controls:
            for name in control.breaks:
                if name not in claims:
                    problem = unknown("claim", name, claims)
                    raise ValueError(f"controls[{control.id}].breaks: {problem}")
        for name in self.paper_sizes:
            if name not in self.sizes:
                raise ValueError(f"paper_sizes: {unknown('size', name, self.sizes)}")
        return self

    @model_validator(mode="after")
    def _check_report(self) -> Self:
        claims = [claim.id for claim in self.claims]
        for number, finding in enumerate(self.findings, 1):
            for name in finding.passes + finding.fails:
                if name not in claims:
                    raise ValueError(f"findings[{number}]: {unknown('claim', name, claims)}")
        for name, count in Counter(figure.name for figure in self.figures).items():
            if count > 1:
                raise ValueError(f"figures: the name {name!r} is used twice. Rename one.")
        controls = [control.id for control in self.controls]
        for place, measurement, control in self._quoted():
            if control and control not in controls:
                raise ValueError(f"{place}: {unknown('control', control, controls)}")
            if control in self.what_ifs():
                measurement += f" under {control}"
            if control and measurement not in self.claim_measurements():
                raise ValueError(
                    f"{place}: controls measure only what a claim names. Add {measurement!r} to "
                    "a claim's `show`."
                )
        return self

    def _quoted(self) -> list[tuple[str, str, str | None]]:
        """The place, the measurement and any control of each number that the plan's text quotes."""
        texts = {f"findings[{n}]": finding.text for n, finding in enumerate(self.findings, 1)}
        texts |= {f"figures[{figure.name}]": figure.caption for figure in self.figures}
        quoted: list[tuple[str, str, str | None]] = []
        claimed = self.claim_measurements()
        for place, text in texts.items():
            for found in PLACEHOLDER.finditer(" ".join(text.split())):
                if (whole := found[0][1:-1]) in claimed:
                    quoted.append((place, whole, None))
                else:
                    quoted.append((place, found["measurement"], found["control"]))
        return quoted

    def what_ifs(self) -> list[str]:
        """The controls that a claim's measurement names, as in "a.success under NAME"."""
        names = [f"{name} - " for name in self.claim_measurements()]
        return [c.id for c in self.controls if any(f" under {c.id} - " in name for name in names)]

    def claim_measurements(self) -> list[str]:
        return list(dict.fromkeys(name for claim in self.claims for name in claim.measurements))

    def drawn_in(self, figure: ReportFigure) -> list[str]:
        """A figure's measurements, with `*.STATISTIC` written out for every family."""
        names = []
        for name in figure.measurements:
            if name.startswith(EVERY_FAMILY):
                names += [f"{family}.{name.removeprefix(EVERY_FAMILY)}" for family in self.families]
            else:
                names.append(name)
        return list(dict.fromkeys(names))

    def report_measurements(self) -> dict[str, str]:
        """What only the report needs, each with the place that asks for it."""
        needed = {figure.measurement: "paper" for figure in self.paper}
        for figure in self.figures:
            for name in self.drawn_in(figure):
                needed.setdefault(name, f"figures[{figure.name}]")
        for place, name, _ in self._quoted():
            needed.setdefault(name, place)
        return needed

    def measurements(self) -> list[str]:
        """Every measurement that the plan names."""
        return list(dict.fromkeys([*self.claim_measurements(), *self.report_measurements()]))


Model = TypeVar("Model", bound=BaseModel)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None


def check_format(content: Any, path: Path | str, newest: int = NEWEST_FORMAT) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{path}: format = {version} is newer than this trajsim reads ({newest}). "
            "Upgrade trajsim."
        )


def validated(model: type[Model], content: Any, path: Path | str) -> Model:
    """A stored file's content as `model`, or an error that names the key."""
    if "format" in model.model_fields:
        check_format(content, path, max(get_args(model.model_fields["format"].annotation)))
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A mistyped key also makes its proper one go missing; the typo is the better message.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    place = _place(problem["loc"], content)
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "extra_forbidden":
        known = _keys_at(model, problem["loc"][:-1])
        message = f"{place}: {unknown('key', str(problem['loc'][-1]), known)}"
    elif problem["type"] == "missing":
        message = f"{place} is missing. Add it."
    elif problem["type"] == "value_error":
        sentence = reason if reason.endswith("?") else f"{reason}."
        message = f"{place}: {sentence}" if place else sentence
    else:
        message = f"{place} = {problem['input']!r:.80}: {reason[0].lower()}{reason[1:]}."
    raise InputError(f"{path}: {message}")


def _place(location: Sequence[str | int], content: Any) -> str:
    """A location as a path. A list's item goes by its id or measurement, or its number from 1."""
    place = ""
    for part in location:
        if isinstance(part, int):
            content = content[part] if isinstance(content, list) else None
            item = content if isinstance(content, dict) else {}
            place += (
                f"[{item.get('id') or item.get('measurement') or item.get('name') or part + 1}]"
            )
        else:
            content = content.get(part) if isinstance(content, dict) else None
            place += f".{part}"
    return place.lstrip(".")


def _keys_at(model: Any, location: Sequence[str | int]) -> list[str]:
    for part in location:
        fields = getattr(model, "model_fields", None)
        model = fields[part].annotation if fields else get_args(model)[-1]
    return list(model.model_fields)
