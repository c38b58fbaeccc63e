"""Whether an estimate can be trusted: departures from its assumptions, and verdicts."""
