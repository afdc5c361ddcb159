"""Write every generated file."""

from .files import GENERATED, ROOT

for name, generate in GENERATED.items():
    (ROOT / name).parent.mkdir(exist_ok=True)
    (ROOT / name).write_text(generate(), encoding="utf-8")
    print(f"Wrote {name}")
