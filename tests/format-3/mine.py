"""An agent who mostly repeats one of its peers."""


def copier(view):
    heard = view.peers if view.rng.random() < 0.8 else view.options
    return str(view.rng.choice(heard))
