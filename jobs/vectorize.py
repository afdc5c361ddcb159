"""`spark-submit jobs/vectorize.py ARGS` is `bowspark vectorize ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("vectorize")
