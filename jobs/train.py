"""`spark-submit jobs/train.py ARGS` is `bowspark train ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("train")
