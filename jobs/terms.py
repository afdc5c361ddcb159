"""`spark-submit jobs/terms.py ARGS` is `bowspark terms ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("terms")
