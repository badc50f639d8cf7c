from hypothesis import HealthCheck, Phase, settings

# `pytest --hypothesis-profile=thorough` searches afresh and for much longer, and shrinks what it finds.
settings.register_profile(
    "thorough", database=None, deadline=None, max_examples=1500, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "seeded",
    settings.get_profile("thorough"),
    derandomize=True,
    max_examples=60,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
