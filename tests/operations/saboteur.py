"""A Python daemon for the test cluster: each of three faults strikes one task, once."""

import os
import time
from pathlib import Path

import psutil
from pyspark import daemon

MARKS = Path(os.environ["SABOTAGE_MARKS"])


def is_first(fault):
    try:
        (MARKS / fault).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def sabotaged_worker(*arguments, work=daemon.worker):
    from pyspark import TaskContext

    from bowspark.features.census import Census
    from bowspark.features.vectorizer import Vectorizer
    from bowspark.models.naive_bayes import Stripe

    if not hasattr(Census, "sabotaged"):
        Census.sabotaged = True
        stripes, weigh, census = Stripe.cut, Vectorizer.weigh_with_norms, Census.of

        def fail_after_all_the_work(sums):
            yield from stripes(sums)
            if is_first("failed"):
                raise RuntimeError("sabotage")

        def straggle(self, known):
            if TaskContext.get().partitionId() == 0 and is_first("straggled"):
                time.sleep(30)
            return weigh(self, known)

        def kill_the_executor(*arguments):
            if TaskContext.get().partitionId() > 0 and is_first("killed"):
                next(p for p in psutil.Process().parents() if p.name() == "java").kill()
            return census(*arguments)

        Stripe.cut, Vectorizer.weigh_with_norms = fail_after_all_the_work, straggle
        Census.of = kill_the_executor
    return work(*arguments)


if __name__ == "__main__":
    daemon.worker = sabotaged_worker
    daemon.manager()
