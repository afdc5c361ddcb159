"""How much a row of each class counts in training."""

from typing import Any

import numpy as np

from bowspark.errors import InputError, listing
from bowspark.text.buffers import Floats


def class_weights(
    choice: str | dict[str, float], labels: list[Any], rows: Floats, *, checked: bool = True
) -> Floats:
    if isinstance(choice, str):
        return rows.mean() / rows if choice == "balanced" else np.ones(len(rows))
    names = [str(label).lower() if isinstance(label, bool) else str(label) for label in labels]
    wrong = [
        name for name, weight in choice.items() if (checked and name not in names) or not weight > 0
    ]
    if wrong:
        raise InputError(
            f"model.class_weights is wrong for {listing(wrong)}. Give a weight above 0 to some of "
            f"{listing(names)}."
        )
    return np.array([choice.get(name, 1.0) for name in names])
