"""What a probe finds about the adoption curve of a group: β and the bias."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.crowd.probing.result import ProbeResult
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.kinds.group.force import fit_force
from llm_lattice_tui.kinds.group.settings import GroupSettings
from llm_lattice_tui.kinds.group.tipping import Tipping, tipping_of
from llm_lattice_tui.kinds.group.verdict import force_estimates, judge_curve
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate, columns


@dataclass(frozen=True)
class GroupResult(ProbeResult):
    """The adoption curve of a group of one size at one temperature."""

    AVERAGED = True

    # β in the fit that gave the bias. `coupling` is the paper's β, from a fit without one.
    beta_with_bias: Estimate | None = None

    def fitted(self, curve: AdoptionCurve) -> Self:
        force = fit_force(self.size, self.temperature, curve)
        beta, joint, bias = force_estimates(force)
        fitted = force.literal or force
        # A curve without a finite fit has bounds in its place, but a withheld fit has nothing.
        has_beta, has_bias = force.beta is fitted.beta, force.bias is fitted.bias
        return replace(
            self,
            curve=curve,
            coupling=beta if has_beta else None,
            beta_with_bias=joint if has_bias else None,
            bias=bias if has_bias else None,
            saturated=not (fitted.beta and fitted.beta_with_bias and fitted.bias),
            verdict=judge_curve(force) or Verdict(),
        )

    @cached_property
    def tipping(self) -> Tipping | None:
        """The tipping shares of the curve as given."""
        if not self.curve:
            return None
        return tipping_of(self.size, self.temperature, self.curve, Protocol())

    def tipping_rows(self) -> list[dict[str, Any]]:
        return self.tipping.rows() if self.tipping else []

    @staticmethod
    def keys_left_out(preset: Preset) -> list[str]:
        return ["group.stubborn"] if GroupSettings.of(preset).stubborn else []

    @property
    def place(self) -> dict[str, str]:
        return {"N": str(self.size)} | super().place

    def estimates(self) -> dict[str, Any]:
        return {
            "size": self.size,
            **columns("beta", self.coupling),
            **columns("bias", self.bias),
            **columns("beta_with_bias", self.beta_with_bias),
        }


RESULT = GroupResult
