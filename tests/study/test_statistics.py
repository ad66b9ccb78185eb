import numpy as np
import pytest
from experiments.calibration import simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from tests.study.made_up import CUMULATIVE, FACTORIAL

from nadirlab.study.statistics.contrasts import module_effects
from nadirlab.study.statistics.paired import MOST_SEEDS, correct, holm, paired_test, power

fractions = st.floats(0, 1)


@given(st.lists(st.tuples(fractions, fractions), min_size=2, max_size=12))
def test_a_paired_test_is_scipys_or_is_refused(pairs):
    ours, theirs = np.array(pairs).T
    test = paired_test(ours - theirs)
    if np.std(ours - theirs, ddof=1) <= 1e-7:
        assert (test.p, test.t, test.interval) == (None, None, None)
        return
    expected = stats.ttest_rel(ours, theirs)
    assert (test.t, test.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert test.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert 0 < test.detectable < np.inf
    assert 2 <= test.seeds_needed <= MOST_SEEDS


@given(st.lists(fractions, min_size=1, max_size=10))
def test_holm_follows_its_definition(p_values):
    literal = [
        min(1, max(q * sum(r >= q for r in p_values) for q in p_values if q <= p)) for p in p_values
    ]
    assert holm(p_values) == pytest.approx(literal)


def test_holm_is_statsmodels():
    p_values = [0.04, 0.001, 0.3, 0.012, 0.012, 0.9, 0.011]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_constant_gain_is_not_testable_whatever_its_rounding(kind):
    base = np.array([0.11, 0.27, 0.493, 0.94, 0.55])
    differences = (base + 0.01).astype(kind).astype(float) - base.astype(kind)
    assert differences.std() > 0
    (test,) = correct([paired_test(differences)])
    assert (test.p, test.p_holm, test.detectable, test.verdict) == (None,) * 3 + ("inconclusive",)
    assert test.mean == pytest.approx(0.01, abs=1e-6)


def test_the_family_keeps_tests_that_await_seeds_and_drops_constant_ones():
    varied = paired_test([0.010, 0.012, 0.017])
    tested, waiting, constant = correct([varied, paired_test([0.1]), paired_test([0, 0, 0])])
    assert tested.family == 2
    assert tested.p_holm == pytest.approx(2 * varied.p)
    assert waiting.p_holm is constant.p_holm is None


@pytest.mark.parametrize(("seeds", "needed"), [(3, 6.8), (5, 2.3)])
def test_the_gain_that_passes_over_seven_comparisons(seeds, needed):
    noise = stats.zscore(np.arange(seeds), ddof=1) / 100

    def verdict(gain):
        return correct([paired_test(noise + gain / 100), *[paired_test(noise)] * 6])[0].verdict

    assert verdict(needed + 0.05) == "helps"
    assert verdict(-needed - 0.05) == "hurts"
    assert verdict(needed - 0.05) == "inconclusive"


def test_detectable_difference_and_seeds_needed_are_statsmodels():
    test = correct([paired_test([0.004, 0.015, -0.003, 0.009, 0.006])] * 7)[0]

    def chance(difference, seeds):
        return TTestPower().power(difference / test.sd, seeds, 0.05 / 14, alternative="larger")

    assert chance(test.detectable, 5) == pytest.approx(0.8)
    assert chance(test.mean, test.seeds_needed - 1) < 0.8 <= chance(test.mean, test.seeds_needed)


@pytest.mark.parametrize("seeds", [2, 3, 5, 30, 999])
def test_power_rises_from_the_false_alarm_rate_to_one(seeds):
    chances = [power(effect, seeds, 7) for effect in [0, *np.geomspace(1e-6, 1e7, 200)]]
    assert (chances[0], chances[-1]) == pytest.approx((0.05 / 14, 1))
    assert np.diff(chances).min() > -1e-9


def test_factorial_effects_recover_what_was_planted():
    def score(on):
        return 50 + 3 * ("swin" in on) - 2 * ("cbam" in on) + 4 * ({"swin", "cbam"} <= set(on))

    effects = {
        contrast.name: sum(w * score(FACTORIAL[v]) for v, w in contrast.weights.items())
        for contrast in module_effects(FACTORIAL)
    }
    assert len(effects) == 7
    assert {name: size for name, size in effects.items() if size} == {"swin": 5, "swin × cbam": 4}


def test_a_cumulative_grid_in_any_order_gives_its_steps():
    steps = module_effects(dict(reversed(CUMULATIVE.items())))
    assert [(step.name, step.weights) for step in steps] == [
        ("kan", {"kan": 1, "baseline": -1}),
        ("rfa", {"kan+rfa": 1, "kan": -1}),
        ("mlca", {"kan+rfa+mlca": 1, "kan+rfa": -1}),
    ]


def test_a_module_that_is_always_on_is_no_factor():
    grid = {name: on for name, on in FACTORIAL.items() if "kdetector" in on}
    assert [effect.name for effect in module_effects(grid)] == ["swin", "cbam", "swin × cbam"]


@pytest.mark.parametrize(
    "grid",
    [
        {"baseline": [], "se": ["se"], "eca": ["eca"]},
        {"baseline": [], "again": [], "a": ["a"], "ab": ["a", "b"]},
        dict(list(FACTORIAL.items())[:7]),
    ],
)
def test_other_grids_have_no_effects(grid):
    assert module_effects(grid) == []


@pytest.mark.parametrize("design", simulate.DESIGNS)
def test_simulated_studies_without_an_effect(design):
    rng = np.random.default_rng(0)
    _, effects, comparisons, _, covered = simulate.without_effect(rng, 800, design, 5, "normal")
    assert 0.015 < min(effects, comparisons) <= max(effects, comparisons) < 0.07
    assert covered == pytest.approx(0.95, abs=0.015)


def test_a_planted_effect_is_found_at_the_predicted_power():
    _, found, covered = simulate.with_effect(np.random.default_rng(0), 800, 5, 0.8)
    assert (found, covered) == pytest.approx((0.8, 0.95), abs=0.04)
