"""MinIO, a real S3 server, with one bucket."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from tests.calling import ROOT
from tests.clusters.jars import missing
from tests.servers import (
    assert_loopback_only,
    free_port,
    is_listening,
    listening_addresses,
    stop,
    wait_for,
)

BUCKET, REGION, ACCESS_KEY, SECRET_KEY = "lake", "us-east-1", "tester", "only-for-tests"


class Bucket:
    """Names are keys, and folders of keys."""

    def __init__(self, endpoint):
        self._client = pytest.importorskip("boto3").client(
            "s3",
            endpoint_url=endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
        )
        self._client.create_bucket(Bucket=BUCKET)
        self.environment = {  # For pyarrow.
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        s3a = {
            "endpoint": endpoint,
            "endpoint.region": REGION,
            "access.key": ACCESS_KEY,
            "secret.key": SECRET_KEY,
            "path.style.access": "true",
            # The default chain ends at the metadata address of a cloud machine.
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }
        self.spark_conf = {f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()}

    def url(self, name):
        return f"s3a://{BUCKET}/{name}"

    def upload(self, file, name):
        self._client.upload_file(str(file), BUCKET, name)

    def download(self, name, folder):
        for page in self._pages(name):
            for key in (item["Key"] for item in page.get("Contents", [])):
                if not key.endswith("/"):
                    file = folder / key.removeprefix(f"{name}/")
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(self._client.get_object(Bucket=BUCKET, Key=key)["Body"].read())
        return folder

    def delete(self, name):
        for page in self._pages(name):
            for item in page.get("Contents", []):
                self._client.delete_object(Bucket=BUCKET, Key=item["Key"])

    def children(self, name):
        keys = []
        for page in self._pages(name, Delimiter="/"):
            keys += [item["Key"] for item in page.get("Contents", [])]
            keys += [item["Prefix"] for item in page.get("CommonPrefixes", [])]
        return {key.removeprefix(f"{name}/").rstrip("/") for key in keys} - {""}

    def _pages(self, name, **options):
        pages = self._client.get_paginator("list_objects_v2")
        return pages.paginate(Bucket=BUCKET, Prefix=f"{name}/", **options)


@contextmanager
def minio(folder):
    places = os.pathsep.join([os.environ["PATH"], str(ROOT / ".tools/minio/bin")])
    program, port = shutil.which("minio", path=places) or missing("minio"), free_port()
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with (folder / "server.log").open("w") as log:
        server = psutil.Popen(command, env=env, stdout=log, stderr=subprocess.STDOUT)
    try:
        wait_for(lambda: is_listening(port))
        yield Bucket(f"http://127.0.0.1:{port}")  # Its client retries until the server is ready.
        assert_loopback_only(listening_addresses(server))
    finally:
        stop(server)
