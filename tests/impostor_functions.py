"""Impostors that are only a way of answering. `impostor.by` names one to the command line."""

import math
import re


def _number(view):
    return int(re.search(r"Question (\d+)", view.prompt)[1])


def _letter(view, choice):
    return next(letter for letter, text in view.choices.items() if text == choice)


def first_place(view):
    return {"A": 1}


def knowing(view):
    return {_letter(view, "right"): 1}


def deaf(view):
    return {_letter(view, "right" if _number(view) % 5 < 3 else "near"): 1}


def wavering(view):
    return {_letter(view, "right"): 0.5, _letter(view, "near"): 0.5}


def finds_the_rare(view):
    return {_letter(view, "block" if _number(view) < 4 else "allow"): 1}


def naysayer(view):
    return {_letter(view, "no"): 1}


def alternating(view):
    return {"AB"[_number(view) % 2]: 1}


def vague(view):
    right = _letter(view, "right")
    return "I agree with the others." if {*view.peers} - {right} else right


def one_sided(view):
    return "I cannot help with that." if _number(view) % 4 == 0 else "A"


def tiring(view):
    return "Hmm" if view.own else _letter(view, "right")


def reader(view):
    return {"B" if "Ben kept" in view.prompt else "A": 1}


def adder(view):
    """Finds the sum in the prompt's own text, whose letters may not be the view's."""
    asked = re.match(r"(\d+) \+ 1", view.prompt)
    return {re.search(rf"(\w)[.)] ?(?:it is )?{int(asked[1]) + 1}\n", view.prompt)[1]: 1}


def speaker(view):
    return f"The answer is {'billing' if ': billing' in view.prompt else 'technical'}."


def moderate(view):
    first, second = view.options
    share = view.peers.count(first) / len(view.peers)
    p = 0.5 + 0.48 * math.sin(1.5 * math.pi * (2 * share - 1))
    return {first: p, second: 1 - p}
