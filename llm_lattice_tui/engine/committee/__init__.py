"""One sitting of a committee on one question, and the arms that it is compared with."""
