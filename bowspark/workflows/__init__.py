"""Each command's work, written once for both engines. Start reading at `train.py`."""
