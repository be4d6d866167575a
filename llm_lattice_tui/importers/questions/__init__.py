"""Files of multiple-choice questions, in the shapes in which their authors save them."""

from llm_lattice_tui.importers.questions.reader import read_questions

__all__ = ["read_questions"]
