"""Fingerprints of settings and inputs."""

import hashlib

import msgspec


def digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=16).hexdigest()
