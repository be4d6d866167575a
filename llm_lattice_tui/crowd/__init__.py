"""What the kinds of crowd share: the run loop, the live crowd, scaling, verdicts and probes."""
