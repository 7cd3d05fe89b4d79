"""The arithmetic and the indices of an `Estimate`."""

import numpy as np
import pandas as pd
import pytest
from checks import equicorrelated
from scipy import stats

import convexmeasure as cm


def orthant(dim, seed):
    return cm.orthant_probability(equicorrelated(dim), method="genz", rtol=0.02, rng=seed)


def below(limits):
    return cm.box_probability(upper=pd.DataFrame({"x": limits}))


def test_an_estimate_acts_as_its_value():
    quarter = cm.orthant_probability(np.eye(2))
    assert (f"{quarter:.3f}", f"{quarter:>6.0%}", f"{quarter}") == (
        "0.250",
        "   25%",
        repr(quarter),
    )
    assert [1 - quarter, 2 * quarter, quarter / 2, quarter + quarter, quarter**0.5, -quarter] == (
        pytest.approx([0.75, 0.5, 0.125, 0.5, 0.5, -0.25])
    )
    assert 0.2 < quarter <= 0.3 and quarter == quarter.value and quarter != "a quarter"
    assert quarter and {quarter: 1}[quarter] and round(quarter, 2) == 0.25
    assert np.array([quarter, quarter]).tolist() == [quarter.value] * 2
    with pytest.raises(TypeError, match="no length"):
        len(quarter)


def test_estimates_compare_where_their_values_underflow():
    nearer, farther = cm.box_probability([50]), cm.box_probability([60])
    assert nearer.value == 0 and farther < nearer and farther != nearer
    assert (nearer / farther).log_value == pytest.approx(
        stats.norm.logsf(50) - stats.norm.logsf(60)
    )


def test_products_and_ratios_carry_their_errors():
    ninth, seventh = orthant(8, 0), orthant(6, 1)
    product, ratio = ninth * seventh, seventh / ninth
    assert product.log_stderr == ratio.log_stderr
    assert ratio.log_stderr == pytest.approx(np.hypot(ninth.log_stderr, seventh.log_stderr))
    assert abs(product.log_value + np.log(63)) < 4.5 * product.log_stderr
    assert ratio.interval()[0] < ratio.value < ratio.interval()[1] and ratio.value > 1
    assert (product.method, product.converged) == ("genz", True)
    assert product.evaluations == ninth.evaluations + seventh.evaluations


def test_volumes_keep_their_dimension_and_zero_stays_exact():
    square, zero = cm.volume(cm.Box([0, 0], 2)), cm.box_probability([1], [0])
    assert ((square * square).dim, (square / square).dim, (square * orthant(6, 0)).dim) == (
        4,
        None,
        2,
    )
    assert (zero * orthant(6, 0)).interval() == (0, 0)
    with pytest.raises(ZeroDivisionError):
        square / zero


def test_a_batch_has_a_length_and_members():
    batch = below({"low": -1.0, "middle": 0.0, "high": 1.0})
    assert len(batch) == 3 and (batch < 0.4).tolist() == [True, False, False]
    assert f"{batch:.2f}" == "[0.16 0.50 0.84]"
    assert [member.value for member in batch] == batch.value.tolist()
    assert repr(batch["middle"]) == repr(batch[1]) == "Estimate(0.5, method='quadrature')"
    assert batch[1:].names == batch[batch > 0.4].names == ("middle", "high")
    assert batch[["high", "low"]].to_pandas().index.tolist() == ["high", "low"]
    with pytest.raises(KeyError, match="'other'; the labels are 'low'"):
        batch["other"]


def test_batches_broadcast_and_are_matched_by_label():
    first, second = below({"a": -1.0, "b": 2.0}), below({"b": 2.0, "a": -1.0})
    assert (first / second).value == pytest.approx([1, 1]) and (first / second).names == ("a", "b")
    assert (first[0] * second).names == ("b", "a")
    table = cm.box_probability(upper=np.zeros((3, 2, 1))) * first
    assert table.value.shape == (3, 2) and table[0].names == ("a", "b")
    assert table[2, "b"].value == pytest.approx(first.value[1] / 2)
    with pytest.raises(ValueError, match="'c'"):
        first * below({"a": 0.0, "c": 0.0})
