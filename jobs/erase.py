"""`spark-submit jobs/erase.py ARGS` is `bowspark erase ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("erase")
