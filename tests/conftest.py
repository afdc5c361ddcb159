import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bowspark.progress import Progress
from bowspark.settings import SparkSettings
from tests.calling import ROOT, Bowspark, process
from tests.lakes import CORPORA, made_up_rows, write_days

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ENGINES = {
    "embedded": ["--engine", "embedded"],
    "direct": ["--engine", "spark"],
    "dataframe": ["--engine", "spark", "--set", "spark.io=dataframe"],
}
# These share servers and an archive that take minutes to make.
CLUSTER_TESTS = ("tests/clusters/", "tests/operations/test_cluster.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, keep tests that share fixtures in one process."""
    for item in items:
        group = "clusters" if item.nodeid.startswith(CLUSTER_TESTS) else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The one session that all tests share. Commands borrow it, as they would a notebook's."""
    from bowspark.engines.spark.session import Session

    folder = tmp_path_factory.mktemp("spark")
    conf = {
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.hadoop.fs.viewfs.mounttable.lake.link./mount": folder.parent.as_uri(),
    }
    session = Session(SparkSettings(master="local[2]", conf=conf), Progress())
    yield session.spark_session()
    session.close()


@pytest.fixture(params=ENGINES)
def bowspark(request):
    """The command line, once on each engine and route."""
    if request.param != "embedded":
        request.getfixturevalue("spark")
    return Bowspark(ENGINES[request.param])


@pytest.fixture
def embedded():
    return Bowspark(ENGINES["embedded"])


@pytest.fixture(params=["direct", "dataframe"])
def on_spark(request, spark):
    return Bowspark(ENGINES[request.param])


@pytest.fixture(scope="session")
def corpora():
    if not CORPORA.is_dir():
        pytest.skip("the real corpora are not in ../shared/data")
    return CORPORA


@pytest.fixture(scope="session")
def nltk_data(corpora, tmp_path_factory):
    """Known to this process alone, so Spark's workers have it only if we ship it."""
    import nltk

    folder = tmp_path_factory.mktemp("nltk")
    process("tar", "-C", folder, "-xf", corpora / "nltk_data.tar.xz", "--no-same-owner")
    process("chmod", "-R", "u+w,go-w", folder)
    nltk.data.path.insert(0, str(folder / "nltk_data"))


@pytest.fixture
def lake(tmp_path):
    return write_days(tmp_path / "lake", made_up_rows(300))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """An --out folder that tests only read."""
    folder = tmp_path_factory.mktemp("trained")
    Bowspark(ENGINES["embedded"]).train(
        write_days(folder / "lake", made_up_rows(300)), folder / "m"
    )
    return folder / "m"


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """What executors get. Building it takes a minute, which ARCHIVE spares one who reruns tests."""
    file = Path(os.environ.get("ARCHIVE") or tmp_path_factory.mktemp("dist") / "env.tar.gz")
    if not file.exists():
        process(ROOT / "scripts/package", file)
    names = process("tar", "-tf", file).stdout
    assert "./bowspark/__init__.py" in names
    assert "./pyspark/" not in names
    return file
