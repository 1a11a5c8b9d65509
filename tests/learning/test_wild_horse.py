import numpy as np
import pytest

from cystviewer.learning.wild_horse import minimise

FUNCTIONS = {
    "sphere": (lambda x: (x**2).sum(), 100),
    "rastrigin": (lambda x: (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(), 5.12),
    "rosenbrock": (lambda x: (100 * (x[1:] + 1 - (x[:-1] + 1) ** 2) ** 2 + x[:-1] ** 2).sum(), 10),
    "ackley": (
        lambda x: 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - np.exp(np.cos(2 * np.pi * x).mean()),
        32,
    ),
    "griewank": (lambda x: 1 + (x**2).sum() / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod(), 600),
}
"""Each with its least value, 0, at the origin, and its usual bound."""


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("size", "evaluations"), [(3, 150), (10, 900)])
def test_it_beats_random_search_on_shifted_functions(name, size, evaluations):
    """The stallions' move pulls towards the middle of the bounds, so each optimum is 30% to 70% of the way out."""
    (function, bound), pairs = FUNCTIONS[name], []
    for seed in range(20):
        rng = np.random.default_rng(1000 + seed)
        optimum = rng.uniform(0.3, 0.7, size) * rng.choice([-1, 1], size) * bound
        best = minimise(lambda xs, at=optimum: map(function, xs - at), [(-bound, bound)] * size, evaluations, seed)
        pairs.append((best.value, min(function(x - optimum) for x in rng.uniform(-bound, bound, (evaluations, size)))))
    horses, chance = np.transpose(pairs)
    print(f"{name} in {size}: {np.median(horses):.3g} against {np.median(chance):.3g}, {(horses < chance).sum()} of 20")
    assert np.median(horses) < np.median(chance) and (horses < chance).sum() > 10


def test_it_is_seeded_keeps_its_bounds_and_its_budget_and_survives_a_failed_trial():
    def tried(seed, **others):
        seen = []
        best = minimise(
            lambda xs: (seen.append(x.tolist()) or (x[0] if len(seen) > 1 else np.nan) for x in xs),
            [(2, 3), (-9, -8)],
            70,
            seed,
            **others,
        )
        assert best.evaluations == len(seen) and best.value == min(x for x, _ in seen[1:])
        return seen

    assert tried(1) == tried(1) != tried(2) and len(tried(1)) == 70
    assert all(2 <= x <= 3 and -9 <= y <= -8 for x, y in tried(3))
    assert len(tried(1, stop=iter([False, False, True]).__next__)) == 3
