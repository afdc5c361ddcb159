"""`spark-submit jobs/transform.py ARGS` is `bowspark transform ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("transform")
