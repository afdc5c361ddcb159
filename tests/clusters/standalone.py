"""A standalone Spark cluster on loopback, with two workers of one core each."""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pyspark

from tests.calling import environment
from tests.servers import free_port, stop, wait_for

SPARK_HOME = Path(pyspark.__file__).parent


@contextmanager
def standalone(folder, worker_memory="2g"):
    """Gives the master's URL."""
    port = free_port()
    url, log = f"spark://127.0.0.1:{port}", folder / "log"
    env = environment(
        SPARK_HOME=str(SPARK_HOME),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
        AWS_EC2_METADATA_DISABLED="true",
    )
    with ExitStack() as stack, log.open("w") as output:

        def serve(name, host, *arguments):
            command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{name}"]
            command += ["--host", host, "--webui-port", "0", *map(str, arguments)]
            stack.callback(
                stop, psutil.Popen(command, env=env, stdout=output, stderr=subprocess.STDOUT)
            )

        serve("master.Master", "127.0.0.1", "--port", port)
        wait_for(lambda: "ALIVE" in log.read_text())
        size = ("--cores", 1, "--memory", worker_memory)
        for host in ("127.0.0.2", "127.0.0.3"):  # Spark speculates only on another host.
            serve("worker.Worker", host, *size, "--work-dir", folder / host, url)
        wait_for(lambda: log.read_text().count("Successfully registered") == 2)
        yield url
