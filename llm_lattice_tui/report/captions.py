"""Each plot's short name, and what it shows in one sentence, by the kind of crowd."""

CAPTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "lattice": {
        "susceptibility": (
            "Susceptibility χ",
            "How much the crowd's mean answer fluctuates at each T: it is easiest to steer at "
            "the peak, which grows with the size L only where there is a transition.",
        ),
        "couplings": (
            "Coupling and field",
            "J̃ is how much agents follow their neighbours and h̃ how much they prefer one label; "
            "cooperation alone orders a lattice only where J̃ passes the critical coupling.",
        ),
        "order": (
            "Agreement |m|",
            "How far the crowd agrees at each T, from 0 (split evenly) to 1 (unanimous), "
            "whether the cause is cooperation or a shared bias.",
        ),
        "scaling": (
            "Scaling of the peak",
            "The peak of χ against the size L, on logarithmic axes: the slope γ/ν is 1.75 for "
            "Ising's transition, and near 0 where there is none.",
        ),
        "binder": (
            "Binder cumulant",
            "U = 1 − ⟨m⁴⟩/3⟨m²⟩² at each T: the curves of all sizes cross at a critical "
            "temperature.",
        ),
        "plane": (
            "Path in (J̃, h̃)",
            "Where the agents stand as T changes: along the line of no bias they only follow "
            "each other, and far from it a shared preference drives them.",
        ),
        "distribution": (
            "Distribution of m",
            "How often the crowd's mean answer m takes each value after the burn-in; in sector "
            "−1 the labels are flipped, so a bias pushes the two sectors apart.",
        ),
        "magnetisation": (
            "m over time",
            "The mean answer, times the sector's sign and averaged over replicas, as the sweeps "
            "go by: it should be level before the burn-in ends.",
        ),
        "autocorrelation": (
            "Autocorrelation τ",
            "How many sweeps the crowd takes to forget its state; a run must be many times "
            "longer for its error bars to hold.",
        ),
        "sectors": (
            "Parts of χ",
            "χ split into real fluctuation within a sector, and the mere difference between the "
            "sectors, which can fake an exponent near 2.",
        ),
        "entropy": (
            "Entropy production",
            "How far the crowd is from equilibrium at each T: it is zero for agents that obey "
            "detailed balance, as Ising's do.",
        ),
    },
    "group": {
        "adoption": (
            "Adoption",
            "The chance that an agent answers +1 against the mean opinion m of the others, with "
            "the fit ½[tanh βm + 1] whose steepness β is the majority force.",
        ),
        "force": (
            "Majority force β",
            "β against the group's size N: above 1 a group tends to consensus, and below 1 it "
            "gets there only by chance.",
        ),
        "time": (
            "Time to consensus",
            "The mean number of sweeps until all agree, as a power of ten; ▲ is a lower bound, "
            "where runs met the time limit.",
        ),
        "level": (
            "Consensus level",
            "|m| over time, averaged over replicas: 0 is an even split, and 1 is consensus.",
        ),
        "spread": (
            "Spread of consensus",
            "How much the replicas' consensus levels differ at one early time, for each size N.",
        ),
        "collapse": (
            "Rescaled adoption",
            "Each adoption curve against βm: all fall on one line if β alone describes them.",
        ),
        "bias": (
            "Bias",
            "The adoption curve without shuffling the labels: its shift along m is the model's "
            "preference for one label, which shuffling hides.",
        ),
        "temperatures": (
            "Adoption by T",
            "The adoption curve of one size at each temperature of the sampler.",
        ),
    },
}
