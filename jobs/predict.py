"""`spark-submit jobs/predict.py ARGS` is `bowspark predict ARGS` on the submitted session."""

from bowspark.cli import main

if __name__ == "__main__":
    main("predict")
