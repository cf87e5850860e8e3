"""Seeded properties. Each example holds many sites, since a check costs more than a site."""

from hypothesis import HealthCheck, Phase, settings


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        # A failure names its own small site, so shrinking would only cost minutes.
        phases=[Phase.generate],
    )
