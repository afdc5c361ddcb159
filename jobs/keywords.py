"""`spark-submit jobs/keywords.py ARGS` is `bowspark keywords ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("keywords")
