"""Classifiers, how they are chosen, and how they are measured."""
