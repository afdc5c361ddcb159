"""Offer each command as a Python function, with the classes that those return."""

from bowspark.api.applying import evaluate, export_model, keywords, load, predict, transform
from bowspark.api.exploring import bag, search, terms, tokens
from bowspark.api.lakes import erase, ingest
from bowspark.api.training import audit, topics, train, vectorize
from bowspark.commands.audit import AuditResult
from bowspark.commands.evaluate import Evaluation
from bowspark.commands.predict import ApplyResult
from bowspark.commands.train import TrainResult
from bowspark.models.model import Model

__all__ = [
    "ApplyResult",
    "AuditResult",
    "Evaluation",
    "Model",
    "TrainResult",
    "audit",
    "bag",
    "erase",
    "evaluate",
    "export_model",
    "ingest",
    "keywords",
    "load",
    "predict",
    "search",
    "terms",
    "tokens",
    "topics",
    "train",
    "transform",
    "vectorize",
]
