"""Put a measurement's figures into words, alike for the terminal and for the report."""

from bowspark.errors import brief
from bowspark.models.metrics import Metrics
from bowspark.models.objective import METRIC_NAMES, OF_ONE_CLASS
from bowspark.models.tally import GroupMetrics


def figure(metric: str, value: float | None) -> str:
    """Format a value as that metric is usually written."""
    if value is None:
        return "-"
    return f"{value:.2%}" if metric == "accuracy" else f"{value:.4f}"


def span(metric: str, interval: tuple[float, float] | None) -> str:
    """Format an interval of that metric."""
    return " to ".join(figure(metric, end) for end in interval) if interval else "-"


def metric_names(metrics: Metrics) -> dict[str, str]:
    """Name each metric for people. With several labels a row, accuracy is of whole lists."""
    is_of_lists = metrics.micro_f1 is not None
    return METRIC_NAMES | ({"accuracy": "lists wholly right"} if is_of_lists else {})


def headline_name(metrics: Metrics) -> str:
    """Name the headline figure, and the class that it is of if it is of one."""
    name = METRIC_NAMES[metrics.metric]
    return f"{name} of {brief(metrics.positive)}" if metrics.metric in OF_ONE_CLASS else name


def headline_lines(metrics: Metrics) -> list[tuple[str, str]]:
    """List the lines of a summary, each as its name and its text."""
    if metrics.micro_f1 is not None:
        return _lines_for_lists(metrics)
    metric, name, lines = metrics.metric, headline_name(metrics), {}
    baseline = f"accuracy {figure('accuracy', metrics.baseline_accuracy)}"
    if metric != "accuracy":
        lines["Score"] = f"{name} {figure(metric, metrics.score)}"
        baseline = f"{METRIC_NAMES[metric]} {figure(metric, metrics.baseline_score)} and {baseline}"
    lines["Accuracy"] = (
        f"{metrics.accuracy:.2%} on {metrics.answered:,} rows, macro-F1 {metrics.macro_f1:.4f}"
    )
    if metrics.interval:
        lines["Interval"] = f"{name} {span(metric, metrics.interval)}, at 95%"
        lines["Baseline"] = f"{baseline}, by always giving the commonest label"
    if metrics.f1 is not None:
        lines["Positive"] = (
            f"{brief(metrics.positive)}: F1 {metrics.f1:.4f}, "
            f"ROC AUC {figure('roc_auc', metrics.roc_auc)}, "
            f"average precision {figure('average_precision', metrics.average_precision)}"
        )
    if metrics.coverage < 1:
        lines["Coverage"] = f"{metrics.coverage:.2%} of {metrics.rows:,} rows got a prediction"
    if metrics.top:
        lines[f"Top {metrics.top}"] = (
            f"{metrics.top_accuracy:.2%} of all rows have their label among the {metrics.top} best"
        )
    return list(lines.items())


def _lines_for_lists(metrics: Metrics) -> list[tuple[str, str]]:
    metric, name = metrics.metric, headline_name(metrics)
    lines = {
        "Score": f"micro-F1 {metrics.micro_f1:.4f} on {metrics.answered:,} rows, "
        f"macro-F1 {metrics.macro_f1:.4f}",
        "Labels": f"precision {metrics.micro_precision:.4f}, recall {metrics.micro_recall:.4f}; "
        f"{metrics.accuracy:.2%} of the lists are wholly right",
        "Interval": f"{name} {span(metric, metrics.interval)}, at 95%",
        "Baseline": f"{name} {metrics.baseline_score:.4f}, by always giving the commonest label",
    }
    if metrics.coverage < 1:
        lines["Coverage"] = f"{metrics.coverage:.2%} of {metrics.rows:,} rows got a prediction"
    if metrics.top:
        lines[f"Top {metrics.top}"] = (
            f"{metrics.top_accuracy:.2%} of the true labels are among a row's {metrics.top} best"
        )
    return list(lines.items())


def headline_tiles(metrics: Metrics) -> list[tuple[str, str]]:
    """List the figures at the top of the report, each as its value and its name."""
    metric = metrics.metric
    values = {"accuracy": f"{metrics.accuracy:.1%}", "macro_f1": f"{metrics.macro_f1:.3f}"}
    names = metric_names(metrics)
    if metrics.micro_f1 is not None:
        values = {"micro_f1": f"{metrics.micro_f1:.3f}"} | values
    headline = values.pop(metric, f"{metrics.score or 0:.3f}")
    tiles = [(headline, f"{headline_name(metrics)} on {metrics.answered:,} rows")]
    tiles += [(value, names[name]) for name, value in values.items()]
    if metrics.micro_f1 is not None:
        tiles.append((f"{metrics.baseline_score:.3f}", f"baseline {names[metric]}"))
    elif metrics.baseline_accuracy is not None:
        tiles.append((f"{metrics.baseline_accuracy:.1%}", "baseline accuracy"))
    if metrics.coverage < 1:
        tiles.append((f"{metrics.coverage:.1%}", f"coverage of {metrics.rows:,} rows"))
    if metrics.top:
        tiles.append((f"{metrics.top_accuracy:.1%}", f"in the top {metrics.top}"))
    return [*tiles, (f"{metrics.calibration_error:.3f}", "calibration error")]


def group_table(
    column: str, groups: list[GroupMetrics], overall: Metrics
) -> tuple[list[str], list[list[str]]]:
    """Lay out the figures of `--by` as a header and a row for each group."""
    metric = overall.metric
    values = ["(null)" if g.group is None else str(g.group) for g in groups]
    figures = {
        "rows": [f"{g.rows:,}" for g in groups],
        METRIC_NAMES[metric]: [figure(metric, g.score) for g in groups],
        "95% interval": [span(metric, g.interval) for g in groups],
        "accuracy": [figure("accuracy", g.accuracy) for g in groups],
        "baseline accuracy": [figure("accuracy", g.baseline_accuracy) for g in groups],
        "macro-F1": [figure("macro_f1", g.macro_f1) for g in groups],
    }
    if overall.roc_auc is not None:
        figures["ROC AUC"] = [figure("roc_auc", g.roc_auc) for g in groups]
    if overall.coverage < 1:
        figures["coverage"] = [f"{g.coverage:.2%}" for g in groups]
    return [column, *figures], list(map(list, zip(values, *figures.values(), strict=True)))
