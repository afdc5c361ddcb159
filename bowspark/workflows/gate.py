"""The quality gate: reasons not to publish a run."""

from collections.abc import Callable

from bowspark.errors import InputError
from bowspark.lake.inputs.corpus import DATA_FRAME, IN_MEMORY
from bowspark.lake.outputs.manifest import Manifest
from bowspark.lake.outputs.run_store import Run
from bowspark.settings import GateSettings, Settings

# The accuracy of the new model and of the current one, on rows that neither was trained on.
Comparison = Callable[[Run], tuple[float, float] | None]


def check_gate_can_work(settings: Settings, has_test: bool, classifies: bool) -> None:
    gate, training = settings.gate, settings.training
    if gate.min_accuracy is None and gate.max_drop is None:
        return
    if not classifies:
        raise InputError("Only `train` has an accuracy to check. Remove the gate settings.")
    if not has_test and training.holdout == 0:
        raise InputError("The quality gate needs rows to measure on. Give --holdout or --test.")
    if not has_test and training.refit and gate.max_drop is not None:
        raise InputError(
            "--max-drop cannot compare models that --refit has trained on the held-out rows. "
            "Give --test, or drop --refit."
        )


def objections(
    new: Manifest, current: Run | None, gate: GateSettings, compare: Comparison
) -> list[str]:
    found = [_low_accuracy(new, gate.min_accuracy)]
    if current and current.manifest.fingerprint != new.fingerprint:
        found.append(_lost_rows(new, current.manifest, gate.max_row_loss))
        if gate.max_drop is not None and (accuracies := compare(current)):
            found.append(_drop(*accuracies, gate.max_drop))
    return [objection for objection in found if objection]


def _low_accuracy(new: Manifest, least: float | None) -> str | None:
    if least is None:
        return None
    if new.metrics is None:
        return "No row was held out, so --min-accuracy cannot be checked. Add rows, or give --test."
    if new.metrics.accuracy < least:
        return f"Accuracy is {new.metrics.accuracy:.4f}, below --min-accuracy {least}."
    return None


def _lost_rows(new: Manifest, current: Manifest, most: float) -> str | None:
    is_same = (new.inputs.paths, new.inputs.where) == (current.inputs.paths, current.inputs.where)
    # Data that a program hands over has no name by which to know it again.
    is_same = is_same and new.inputs.paths not in ([IN_MEMORY], [f"table:{DATA_FRAME}"])
    if is_same and new.rows.read < (1 - most) * current.rows.read:
        return (
            f"The same inputs now have {new.rows.read:,} rows, down from {current.rows.read:,}: "
            "usually an outage upstream. If that is meant, pass --set gate.max_row_loss=1."
        )
    return None


def _drop(new: float, current: float, most: float) -> str | None:
    if current - new > most + 1e-12:
        return (
            f"Accuracy is {new:.4f} where the current model has {current:.4f} on the same rows: "
            f"a larger drop than --max-drop {most}."
        )
    return None
