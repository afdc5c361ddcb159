"""`spark-submit jobs/topics.py ARGS` is `bowspark topics ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("topics")
