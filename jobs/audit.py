"""`spark-submit jobs/audit.py ARGS` is `bowspark audit ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("audit")
