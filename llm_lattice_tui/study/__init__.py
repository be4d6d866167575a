"""A study of any kind: its preset, its plan, its run and its results folder."""
