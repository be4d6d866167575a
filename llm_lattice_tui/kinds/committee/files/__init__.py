"""Files of multiple-choice questions, in the shapes in which their authors save them."""

__all__ = ["read_questions"]
