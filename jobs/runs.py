"""`spark-submit jobs/runs.py ARGS` is `bowspark runs ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("runs")
