"""`spark-submit jobs/ingest.py ARGS` is `bowspark ingest ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("ingest")
