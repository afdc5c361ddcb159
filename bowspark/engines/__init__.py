"""Engines only move batches: they read, map, reduce by key and write."""
