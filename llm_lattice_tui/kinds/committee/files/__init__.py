"""Files of multiple-choice questions, in the shapes in which their authors save them."""
