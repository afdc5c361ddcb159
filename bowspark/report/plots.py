"""Choose what the report's plots show. `plots.html.j2` draws them as SVG."""

from dataclasses import dataclass, field, replace

from bowspark.errors import brief
from bowspark.models.metrics import ClassMetrics, Metrics
from bowspark.models.ranking import Curve
from bowspark.report.figures import figure, headline_name, metric_names, span

# The area inside the axes, in pixels.
_WIDTH, _HEIGHT = 400, 240
_MOST_DOTS = 500
_MOST_NAMED_DOTS = 8
_NAME_LENGTH = 26
_LETTER_WIDTH, _LINE_HEIGHT = 6.2, 13
# Where an axis may start, so that each of its five steps is a round number.
_AXIS_STARTS = (0.95, 0.9, 0.8, 0.75, 0.6, 0.5, 0.4, 0.25, 0.0)


@dataclass(frozen=True)
class Dot:
    """A point of a plot, with the words that a pointer over it shows."""

    x: float
    y: float
    radius: float
    tip: str


@dataclass(frozen=True)
class Name:
    """The words beside a dot, and the pixel at which they start or, as `anchor` says, end."""

    text: str
    x: float
    top: float
    anchor: str = "start"

    @property
    def left(self) -> float:
        """About the pixel at which the words start."""
        return self.x - self.length * (self.anchor == "end")

    @property
    def length(self) -> float:
        """About how many pixels the words take."""
        return _LETTER_WIDTH * len(self.text)

    def overlaps(self, other: "Name") -> bool:
        """Tell whether the two would be drawn over each other."""
        first, second = sorted((self, other), key=lambda name: name.left)
        is_beside = first.left + first.length < second.left
        return not is_beside and abs(self.top - other.top) < _LINE_HEIGHT


@dataclass(frozen=True, kw_only=True)
class Plot:
    """One share against another. The axes run from `left` and from `low` up to 1."""

    title: str
    caption: str
    x_name: str
    y_name: str
    left: float = 0.0
    low: float = 0.0
    line: list[tuple[float, float]] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    chosen: Dot | None = None  # Where the model's own decision lies on the line.
    reference: tuple[float, float] | None = None  # A dashed line, by its height at each side.
    named: list[tuple[Dot, str]] = field(default_factory=list)  # The most telling first.

    width = _WIDTH
    height = _HEIGHT

    def x(self, share: float) -> float:
        """Convert a share on the horizontal axis to a pixel."""
        return round(_WIDTH * (share - self.left) / (1 - self.left), 1)

    def y(self, share: float) -> float:
        """Convert a share on the vertical axis to a pixel."""
        return round(_HEIGHT * (1 - share) / (1 - self.low), 1)

    def names(self) -> list[Name]:
        """Place as many names as fit without hiding each other, or a dot."""
        placed: list[Name] = []
        for dot, text in self.named:
            x, y, gap = round(self.x(dot.x)), self.y(dot.y), round(dot.radius) + 3
            step = _LINE_HEIGHT - 2 + gap / 2
            places = [Name(text, x - gap, y, "end"), Name(text, x + gap, y)]
            places += [Name(text, x + 4, y + down, "end") for down in (step, -step)]
            placed += [name for name in places if self._is_free(name, placed)][:1]
        return placed

    def _is_free(self, name: Name, placed: list[Name]) -> bool:
        right = name.left + name.length
        hides_dot = any(
            name.left - dot.radius < self.x(dot.x) < right + dot.radius
            and abs(self.y(dot.y) - name.top) < _LINE_HEIGHT / 2 + dot.radius
            for dot in self.dots
        )
        is_inside = name.left >= 0 and right <= _WIDTH + 4 and -8 <= name.top <= _HEIGHT
        return is_inside and not (hides_dot or any(map(name.overlaps, placed)))


@dataclass(frozen=True)
class Bars:
    """One figure of the model, above the same figure of the baseline."""

    name: str
    model: float
    baseline: float
    model_text: str
    baseline_text: str
    interval: tuple[float, float] | None = None


def against_baseline(metrics: Metrics) -> list[Bars]:
    """Set the headline figure, and the others that have a baseline, against it."""
    if metrics.score is None or metrics.baseline_score is None:
        return []
    others = {
        "accuracy": (metrics.accuracy, metrics.baseline_accuracy),
        "macro_f1": (metrics.macro_f1, metrics.baseline_macro_f1),
        "average_precision": (metrics.average_precision, metrics.positive_share),
        "roc_auc": (metrics.roc_auc, 0.5),
    }
    metric, score, baseline = metrics.metric, metrics.score, metrics.baseline_score
    text = f"{figure(metric, score)} ({span(metric, metrics.interval)})"
    name = headline_name(metrics)
    bars = [Bars(name, score, baseline, text, figure(metric, baseline), metrics.interval)]
    names = metric_names(metrics) | {"roc_auc": "ROC AUC"}
    for other, (own, usual) in others.items():
        if other != metric and own is not None and usual is not None:
            bars.append(Bars(names[other], own, usual, figure(other, own), figure(other, usual)))
    return bars


def plots(metrics: Metrics) -> list[Plot]:
    """Make the plots that the metrics have the figures for."""
    made = []
    if metrics.precision_recall:
        made.append(_positive_class(metrics, metrics.precision_recall))
    if len(metrics.per_class) > 2 or not made:
        made.append(_each_class(metrics.per_class))
    if metrics.precision_coverage:
        made.append(_coverage(metrics, metrics.precision_coverage))
    if metrics.calibration:
        made.append(_calibration(metrics))
    return made


def _positive_class(metrics: Metrics, curve: Curve) -> Plot:
    own = next(scores for scores in metrics.per_class if scores.label == metrics.positive)
    share = metrics.positive_share or 0
    # The class's own recall leaves out the rows that were abstained on, and the curve does not.
    recall = own.recall * own.support / (metrics.positive_rows or 1)
    chosen = _class_dot(replace(own, recall=recall), 5) if recall else None
    return Plot(
        title=f"Precision against recall, for {brief(metrics.positive)}",
        caption=f"Each dot is a threshold. Guessing gives the dashed line, {share:.1%}."
        + " The ring is what the model does." * bool(chosen),
        x_name="recall",
        y_name="precision",
        line=list(zip(curve.reach, curve.precision, strict=True)),
        dots=_threshold_dots(curve, "probability", "recall"),
        chosen=chosen,
        reference=(share, share),
    )


def _each_class(classes: list[ClassMetrics]) -> Plot:
    weakest = sorted((c for c in classes if c.support), key=lambda c: c.f1)[:_MOST_DOTS]
    largest = max((scores.support for scores in weakest), default=1)
    most_radius = 7 if len(weakest) <= 30 else 4.5
    dots = [_class_dot(c, 2 + (most_radius - 2) * (c.support / largest) ** 0.5) for c in weakest]
    names = (_shortened(str(scores.label)) for scores in weakest[:_MOST_NAMED_DOTS])
    return Plot(
        title="Precision against recall, by class",
        caption="Each dot is a class, and grows with its rows. The weakest are named where there "
        "is room. Point at a dot for its figures.",
        x_name="recall",
        y_name="precision",
        left=_axis_start(min((dot.x for dot in dots), default=0)),
        low=_axis_start(min((dot.y for dot in dots), default=0)),
        dots=dots,
        named=list(zip(dots, names, strict=False)),
    )


def _coverage(metrics: Metrics, curve: Curve) -> Plot:
    low, baseline = _axis_start(min(*curve.precision, metrics.accuracy)), metrics.baseline_accuracy
    tip = f"the model: precision {metrics.accuracy:.1%}, coverage {metrics.coverage:.1%}"
    caption = "How often it is right if it answers only its surest rows. The ring is what it does."
    shows_baseline = baseline is not None and baseline >= low
    return Plot(
        title="Precision against coverage",
        caption=caption + " The dashed line is the baseline." * shows_baseline,
        x_name="coverage",
        y_name="precision",
        low=low,
        line=list(zip(curve.reach, curve.precision, strict=True)),
        dots=_threshold_dots(curve, "confidence", "coverage"),
        chosen=Dot(metrics.coverage, metrics.accuracy, 5, tip),
        reference=(baseline or 0, baseline or 0) if shows_baseline else None,
    )


def _calibration(metrics: Metrics) -> Plot:
    dots = [
        Dot(
            own.confidence,
            own.accuracy,
            2.5 + 8 * (own.rows / metrics.rows) ** 0.5,
            f"{own.rows:,} rows: confidence {own.confidence:.1%}, accuracy {own.accuracy:.1%}",
        )
        for own in metrics.calibration
    ]
    return Plot(
        title="Calibration",
        caption="Each dot is a tenth of confidence, and grows with its rows. On the dashed line, "
        "the model is right as often as it says.",
        x_name="confidence",
        y_name="accuracy",
        dots=dots,
        reference=(0, 1),
    )


def _class_dot(scores: ClassMetrics, radius: float) -> Dot:
    tip = (
        f"{brief(scores.label)}: precision {scores.precision:.1%}, recall {scores.recall:.1%}, "
        f"{scores.support:,} rows"
    )
    return Dot(scores.recall, scores.precision, radius, tip)


def _threshold_dots(curve: Curve, score: str, reach: str) -> list[Dot]:
    return [
        Dot(x, y, 2, f"{score} from {threshold:.4g}: precision {y:.1%}, {reach} {x:.1%}")
        for threshold, y, x in zip(curve.thresholds, curve.precision, curve.reach, strict=True)
    ]


def _axis_start(lowest: float) -> float:
    return next(start for start in _AXIS_STARTS if start <= lowest)


def _shortened(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"
