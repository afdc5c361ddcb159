"""`spark-submit jobs/evaluate.py ARGS` is `bowspark evaluate ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("evaluate")
