"""Folders of version 0.2 whose runs are of other agents, or another graph, than was asked for."""

import math
from dataclasses import fields
from functools import cached_property

import polars as pl

from llm_lattice_tui.crowd.graphs.files.listing import BadWeights
from llm_lattice_tui.crowd.graphs.files.reader import read_graph
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.analysis import NetworkFindings
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.kinds.network.tables import POLICY
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.study.folder import Folder

# Keys of the manifest that version 0.2 did not write. The first is `Retried.unanswered`, and the
# second is `network.weights`.
UNANSWERED, WEIGHTS = "unanswered_lists", "edge_weights"
CODE = "mismeasured"


class MismeasuredFindings(NetworkFindings):
    """The findings of such a folder, which draw no conclusion."""

    @cached_property
    def answer(self) -> PlainAnswer:
        opening = "There is no verdict, since these runs are not of the crowd that was asked for."
        return PlainAnswer([opening, *(each.message for each in self.caveats if each.code == CODE)])

    def verdict_line(self) -> str:
        return "there is no verdict, since these runs are not of the crowd that was asked for"

    @cached_property
    def notes(self) -> list[str]:
        return []


def with_faults(findings: NetworkFindings) -> NetworkFindings:
    """Return the findings, without their conclusion if a fault of version 0.2 undoes it."""
    folder = findings.folder
    faults = [fault for fault in (_fault_of_policy(folder), fault_of_graph(folder)) if fault]
    if not (faults and findings.points):
        return findings
    parts = {field.name: getattr(findings, field.name) for field in fields(findings)}
    parts["caveats"] = [*(Caveat(CODE, fault) for fault in faults), *findings.caveats]
    return MismeasuredFindings(**parts)


def outdated(folder: Folder) -> str:
    """Return why today's runs cannot join the folder's, or ""."""
    if _pooled_share(folder):
        return "Version 0.2 left out this study's unusable samples instead of asking again"
    settings, facts = NetworkSettings.of(folder.preset), folder.manifest.provenance
    modes = {own["mode"] for own in facts.get("members", {}).values()}
    if settings.outside_field and "logprobs" in modes and UNANSWERED not in facts:
        return "Version 0.2 added this study's outside field to each list's odds, and not to h̃"
    return ""


def _pooled_share(folder: Folder) -> float:
    """Return the largest share of a situation's replies that version 0.2 wrongly left out.

    It pooled a sampled member's usable replies, so a chance is off by this share at most.
    """
    facts = folder.manifest.provenance
    if UNANSWERED in facts or folder.preset.prompt.on_invalid != "retry":
        return 0
    sampled = [name for name, own in facts.get("members", {}).items() if own["mode"] == "sampled"]
    # A list of one label has one order, and at T = 0 asking again changes nothing.
    has_orders = pl.col("neighbours").list.max() < pl.col("neighbours").list.sum()
    rows = POLICY.read(folder.path, needed=False).filter(
        pl.col("member").is_in(sampled), pl.col("temperature") > 0, has_orders
    )
    return float(rows.select(pl.max("p_invalid")).item() or 0)


def _fault_of_policy(folder: Folder) -> str:
    share = _pooled_share(folder) or folder.manifest.provenance.get(UNANSWERED, 0)
    # The error bars hold the noise of sampling, and so cover a smaller shift.
    noise = 0.5 / math.sqrt(max(member.agent.samples for member in folder.preset.members()))
    if share <= noise:
        return ""
    return (
        f"Version 0.2 left out unusable samples instead of asking again, so the agents' chances "
        f"may be off by up to {share:.0%}, and every figure with them. Run the study again with "
        "its model, which uses the cached replies."
    )


def fault_of_graph(folder: Folder) -> str:
    """Return what version 0.2 overlooked in the weights of the folder's graph, or ""."""
    settings, facts = NetworkSettings.of(folder.preset), folder.manifest.provenance
    if not settings.file or WEIGHTS in facts or "Left out" not in facts.get("understood", ""):
        return ""
    try:
        if not read_graph(folder.path / settings.file, directed=settings.directed).zero_weights:
            return ""
        overlooked = "edges of weight 0"
    except BadWeights:
        overlooked = "edges whose weight is negative or no positive number"
    except InputError:
        return ""  # the copy is lost or damaged, and running the study mends it
    return (
        f"Version 0.2 took the graph's {overlooked} for ordinary ones. If that is meant, run the "
        'study again with network.weights = "ignore"; else run it into another folder.'
    )
