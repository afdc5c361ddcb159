"""`spark-submit jobs/search.py ARGS` is `bowspark search ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("search")
