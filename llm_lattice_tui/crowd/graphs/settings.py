"""The keys of a section that name a graph, and the stubborn agents on it."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from llm_lattice_tui.crowd.graphs.graph import RANDOM_SHAPES, STEPS
from llm_lattice_tui.preset.sections import KindSettings, Name, as_list, ascending

# The most agents and edges: of a lattice or a complete graph, and of one that networkx makes.
MAX_AGENTS, MAX_EDGES = 2**22, 20_000_000
MAX_DRAWN_AGENTS, MAX_DRAWN_EDGES = 1_000_000, 5_000_000
DIRECTED_SHAPES = ("ring", "star", "random")

Shape = Literal[
    "square", "ring", "triangular", "honeycomb", "moore", "cubic", "complete", "star",
    "random", "regular", "small-world", "scale-free",
]  # fmt: skip
Size = Annotated[int, Field(ge=2, le=MAX_AGENTS)]


class GraphSettings(KindSettings):
    """The section of a kind whose agents sit on a shape, or on the user's own graph."""

    # The shape and the size of a section that names no file.
    USUAL: ClassVar[tuple[Shape, int]]
    FILES = {"file": "graph"}
    READING = ("weights",)
    REPLACES = {"file": ("shape", "sizes"), "shape": ("file",)}

    shape: Shape | None = None
    file: Name | None = None
    # For a file, reading it fills in its number of nodes.
    sizes: Annotated[list[Size], BeforeValidator(as_list), AfterValidator(ascending)] = []
    degree: float = Field(4, gt=0)
    rewiring: float = Field(0.1, ge=0, le=1)
    directed: bool = False
    # Whether a file's weights decide which edges there are.
    weights: Literal["read", "ignore"] = "read"
    stubborn: float = Field(0.0, ge=0, lt=1)
    placement: Literal["random", "hubs"] = "random"

    @model_validator(mode="before")
    @classmethod
    def _usual_by_default(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.get("file"):
            shape, size = cls.USUAL
            return {"shape": shape, "sizes": [size]} | data
        return data

    @model_validator(mode="after")
    def _possible_graph(self) -> Self:
        if self.file and self.shape:
            raise ValueError("has both a file and a shape; remove one")
        if self.shape and not self.sizes:
            raise ValueError("has no sizes; give at least one")
        if self.shape and self.directed and self.shape not in DIRECTED_SHAPES:
            shapes = ", ".join(DIRECTED_SHAPES)
            raise ValueError(f"has directed = true, which is for a file or the shapes {shapes}")
        for size in self.sizes:
            if self.shape and (problem := self._impossible(size) or self._too_large(size)):
                raise ValueError(f'has shape = "{self.shape}" at the size {size:,}, {problem}')
            agents, stubborn = self.agents(size), self.stubborn_agents(size)
            if self.stubborn and not 0 < stubborn < agents:
                raise ValueError(
                    f"has stubborn = {self.stubborn:g}, which is {stubborn} of {agents:,} agents; "
                    "change it, or the sizes"
                )
        return self

    def _impossible(self, size: int) -> str:
        """Return why there is no such graph, or ""."""
        shape, degree = self.shape, self.degree
        if shape == "honeycomb" and (size % 2 or size < 4):
            return f"whose side must be even and at least 4; change {self.KIND}.sizes"
        if shape in STEPS and size < 3:
            return f"whose side must be at least 3; change {self.KIND}.sizes"
        if shape not in RANDOM_SHAPES:
            return ""
        if degree > size - 1:
            return f"where no agent can have {degree:g} neighbours; lower {self.KIND}.degree"
        if shape == "random" and size * degree < 2:
            return f"which would have no edge; raise {self.KIND}.degree"
        if shape == "regular" and (degree % 1 or size * degree % 2):
            return f"which needs a whole {self.KIND}.degree whose product with the size is even"
        if shape in ("small-world", "scale-free") and degree % 2:
            return f"which needs an even {self.KIND}.degree"
        return ""

    def _too_large(self, size: int) -> str:
        agents, drawn = self.agents(size), self.shape in (*RANDOM_SHAPES, "star")
        degrees = {name: 2.0 * len(steps) for name, steps in STEPS.items()}
        degree = (degrees | {"complete": size - 1, "star": 2}).get(self.shape or "", self.degree)
        edges = round(agents * degree / (1 if self.directed and self.shape == "random" else 2))
        if not self.lists_edges:
            edges = 0
        limits = (MAX_DRAWN_AGENTS, MAX_DRAWN_EDGES) if drawn else (MAX_AGENTS, MAX_EDGES)
        for count, limit, what in zip((agents, edges), limits, ("agents", "edges"), strict=True):
            if count > limit:
                advice = f"lower {self.KIND}.sizes"
                return f"which has {count:,} {what}, and the limit is {limit:,}; {advice}"
        return ""

    @property
    def lists_edges(self) -> bool:
        """Whether the graph's edges are held in memory."""
        return True

    @property
    def dimension(self) -> int | None:
        """The number of dimensions of a periodic lattice, and None for any other graph."""
        return len(STEPS[self.shape][0]) if self.shape in STEPS else None

    @property
    def symbol(self) -> str:
        return "L" if self.dimension else "N"

    @property
    def described(self) -> str:
        """The graph in a few words."""
        if not self.shape:
            return "your graph"
        if self.shape in RANDOM_SHAPES:
            return f"a {self.shape} graph of degree {self.degree:g}"
        kind = {"ring": "", "star": "", "complete": " graph"}.get(self.shape, " lattice")
        return f"a {self.shape.replace('moore', 'Moore')}{kind}"

    def idle_warnings(self, section: str) -> list[str]:
        """Return a warning for each key of this section that has no effect on the graph."""
        return [
            f"warning: {section}.{key} has no effect on {self.described}."
            for key in self.idle_keys()
        ]

    def idle_keys(self) -> list[str]:
        """Return the keys that were changed, but mean nothing for this graph."""
        applies = {"degree": self.shape in RANDOM_SHAPES, "rewiring": self.shape == "small-world"}
        applies["weights"] = bool(self.file)
        changed = self.model_dump(exclude_defaults=True)
        return [key for key in applies if key in changed and not applies[key]]

    def agents(self, size: int) -> int:
        return int(size ** (self.dimension or 1))

    def stubborn_agents(self, size: int) -> int:
        return round(self.stubborn * self.agents(size))

    def seats(self, size: int) -> int:
        return self.agents(size) - self.stubborn_agents(size)

    @classmethod
    def is_sized_by_members(cls, data: dict[str, Any]) -> bool:
        """Return whether a size is just the members' number: no side, file or stubborn agents."""
        shape = data.get("shape", cls.USUAL[0])
        has_sides = shape in STEPS and len(STEPS[shape][0]) > 1
        return not (has_sides or data.get("file") or data.get("stubborn"))
