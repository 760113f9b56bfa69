"""Overfitting, down-sampled training negatives and immature outcomes are named, and raise no other alarm."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, ensemble, linear_model, metrics

from core.analysis.findings.registry import collect_findings
from core.analysis.monitoring.stability import PSI
from core.stats.maturity import find_decline_start
from core.views.findings import format_finding
from tests.core.datasets import find_group
from tests.core.views.helpers import analyze_with_frozen_reference, build_evaluator
from tests.skill_tables import down_sample_goods, generate_loans, generate_months, stack_samples

OPTIONS = "--truth bad --score pd"
DECLINE = [1.0] * 12 + list(np.linspace(0.9, 0.1, 9))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def trained_models():
    """Return a random split in three, with the scores of a random forest and of a logistic regression."""
    features, truth = datasets.make_classification(4500, 8, flip_y=0.3, weights=[0.8], random_state=0)
    frame = pd.DataFrame({"bad": truth, "sample": np.repeat(["train", "test", "oot"], 1500)})
    models = {"pd": ensemble.RandomForestClassifier(60, random_state=0), "linear": linear_model.LogisticRegression()}
    for name, model in models.items():
        frame[name] = model.fit(features[:1500], truth[:1500]).predict_proba(features)[:, 1]
    return frame


def list_findings(evaluator, kind):
    return [finding for finding in collect_findings(evaluator) if finding.kind == kind]


def list_alarm_kinds(evaluator):
    return {finding.kind for finding in collect_findings(evaluator) if finding.is_alarm}


def test_only_the_overfitted_model_is_compared_with_the_test_sample(tmp_path, trained_models):
    evaluator = build_evaluator(tmp_path, trained_models, f"{OPTIONS} --score linear")
    (finding,) = list_findings(evaluator, "overfit")
    test_rows = trained_models.query("sample == 'test'")
    assert (finding.model, finding.group.name, finding.against) == ("pd", "test", "train")
    assert finding.value.value == pytest.approx(metrics.roc_auc_score(test_rows.bad, test_rows.pd))
    assert not list_alarm_kinds(evaluator) & {"shifted", "worse"}
    oot = find_group(evaluator, "oot")
    assert [evaluator.get_reference(model).get_snapshot(oot).name for model in ("pd", "linear")] == ["test", "train"]


def test_training_months_of_an_overfitted_model_are_no_shift(tmp_path, trained_models):
    frame = trained_models.assign(month=[*["2024-01", "2024-02", "2024-03"] * 1000, *["2024-04", "2024-05"] * 750])
    assert not list_alarm_kinds(build_evaluator(tmp_path, frame, OPTIONS)) & {"shifted", "worse"}


def test_an_overfitted_model_that_also_degrades_is_worse_than_its_test_sample(tmp_path, trained_models, rng):
    frame = trained_models.copy()
    frame.loc[3000:3900, "pd"] = rng.permutation(frame.loc[3000:3900, "pd"])
    (finding,) = list_findings(build_evaluator(tmp_path, frame, OPTIONS), "worse")
    assert (finding.group.name, finding.against) == ("oot", "test")


def test_an_overfitted_model_freezes_its_test_sample(tmp_path, trained_models):
    development, new_rows = trained_models[:3000], trained_models[3000:].drop(columns="sample")
    evaluator = analyze_with_frozen_reference(tmp_path, development, OPTIONS, new_rows).evaluator
    assert evaluator.get_reference("pd").name.endswith("test")
    assert not list_alarm_kinds(evaluator) & {"shifted", "worse"}


def test_a_chosen_reference_is_kept(tmp_path, trained_models):
    evaluator = build_evaluator(tmp_path, trained_models, f"{OPTIONS} --baseline train")
    assert evaluator.get_reference("pd").get_snapshot(find_group(evaluator, "oot")).name == "train"
    assert "reference" not in format_finding(list_findings(evaluator, "overfit")[0])


def test_a_drop_out_of_time_is_degradation(tmp_path, rng):
    oot = generate_loans(rng, 3000)
    oot.loc[:1500, "pd"] = rng.permutation(oot.loc[:1500, "pd"])
    kinds = list_alarm_kinds(
        build_evaluator(tmp_path, stack_samples(train=generate_loans(rng, 3000), oot=oot), OPTIONS)
    )
    assert kinds & {"worse", "overfit"} == {"worse"}


def test_a_memorized_training_sample_of_an_easy_problem_is_no_shift(tmp_path, rng):
    features, truth = datasets.load_breast_cancer(return_X_y=True)
    is_training = rng.random(len(truth)) < 0.5
    model = ensemble.RandomForestClassifier(40, random_state=0).fit(features[is_training], truth[is_training])
    frame = pd.DataFrame({"bad": truth, "pd": model.predict_proba(features)[:, 1]})
    evaluator = build_evaluator(tmp_path, frame.assign(sample=np.where(is_training, "train", "test")), OPTIONS)
    assert list_findings(evaluator, "overfit")
    assert not list_alarm_kinds(evaluator) & {"shifted", "worse", "overfit"}


def test_overfitted_amounts(tmp_path):
    features, actual = datasets.load_diabetes(return_X_y=True)
    predicted = ensemble.RandomForestRegressor(20, random_state=0).fit(features[:300], actual[:300]).predict(features)
    frame = pd.DataFrame({"actual": actual, "predicted": predicted, "sample": ["train"] * 300 + ["test"] * 142})
    assert list_alarm_kinds(build_evaluator(tmp_path, frame, "")) == {"overfit"}


def test_down_sampled_goods_are_weighted_up_in_the_psi(tmp_path, rng):
    training = down_sample_goods(rng, generate_loans(rng, 40_000), 10)
    evaluator = build_evaluator(tmp_path, stack_samples(train=training, oot=generate_loans(rng, 8000)), OPTIONS)
    (finding,) = list_findings(evaluator, "down_sampled")
    assert finding.weight.value == pytest.approx(10, rel=0.1)
    assert evaluator.evaluate_metric(PSI, "pd").value < 0.01
    assert not list_alarm_kinds(evaluator)


@pytest.mark.parametrize("change", [{"mean_logit": -3.2}, {"odds_factor": 0.4}])
def test_a_safer_population_or_fewer_events_are_not_down_sampling(tmp_path, rng, change):
    frame = stack_samples(train=generate_loans(rng, 8000), oot=generate_loans(rng, 8000, **change))
    evaluator = build_evaluator(tmp_path, frame, OPTIONS)
    assert not list_findings(evaluator, "down_sampled")
    assert list_alarm_kinds(evaluator) & {"shifted", "miscalibrated"}


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ([1, 1, 1, 0.7, 0.4, 0.1], 3),
        ([1, 1, 1, 0.3, 0.3, 0.3], None),
        ([1, 1, 1, 1.3, 1.6, 1.9], None),
        ([1] * 6, None),
    ],
)
def test_only_a_steady_decline_is_immaturity(ratios, expected):
    assert find_decline_start(500 * np.array(ratios, float), np.full(6, 500.0)) == expected


@pytest.mark.parametrize("options", [OPTIONS, "--truth bad --score points --low-is-positive points"])
def test_immature_months_raise_no_alarm(tmp_path, rng, options):
    frame = generate_months(rng, DECLINE)
    frame["points"] = (600 - 30 * np.log(frame.pd)).round()
    frame["sample"] = np.where(frame.month < "2025-04", "train", "oot")
    evaluator = build_evaluator(tmp_path, frame, options)
    (finding,) = list_findings(evaluator, "immature")
    assert "2024-11" <= finding.group.name <= "2025-03"
    assert not list_alarm_kinds(evaluator)


def test_too_many_events_in_mature_months_still_raise_an_alarm(tmp_path, rng):
    frame = generate_months(rng, DECLINE)
    frame["pd"] *= 0.75
    evaluator = build_evaluator(tmp_path, frame, OPTIONS)
    assert list_findings(evaluator, "immature")
    (alarm,) = (finding for finding in list_findings(evaluator, "miscalibrated") if finding.is_alarm)
    assert alarm.ratio.value == pytest.approx(1 / 0.75, rel=0.08)


def test_months_with_only_events_leave_the_headline(tmp_path, rng):
    frame = generate_months(rng, [1.0] * 8)
    is_recent = frame.month >= "2024-07"
    frame["bad"] = frame.bad.astype("Int64").mask(is_recent & (frame.bad == 0))
    evaluator = build_evaluator(tmp_path, frame, OPTIONS)
    (finding,) = list_findings(evaluator, "immature")
    assert finding.periods == ("2024-07", "2024-08")
    assert evaluator.subset.get_sweep("pd").positives == frame.bad[~is_recent].sum()
    assert sum(exclusion.count for exclusion in evaluator.dataset.exclusions) == is_recent.sum()
    assert not list_alarm_kinds(evaluator)


def test_a_monitored_month_with_only_events_raises_no_alarm(tmp_path, rng):
    new_rows = generate_loans(rng, 2000)
    new_rows["bad"] = new_rows.bad.astype("Int64").mask(new_rows.bad == 0)
    evaluator = analyze_with_frozen_reference(tmp_path, generate_loans(rng, 4000), OPTIONS, new_rows).evaluator
    assert list_findings(evaluator, "immature")
    assert not list_alarm_kinds(evaluator)


def test_outcomes_that_are_missing_at_random_are_kept(tmp_path, rng):
    frame = generate_months(rng, [1.0] * 6)
    frame["bad"] = frame.bad.astype("Int64").mask((frame.month == "2024-06") & (rng.random(len(frame)) < 0.8))
    evaluator = build_evaluator(tmp_path, frame, OPTIONS)
    assert (list_findings(evaluator, "immature"), evaluator.subset.labeled_row_count) == ([], frame.bad.count())


def test_the_baseline_of_an_overfitted_model_is_named_as_in_its_status(cli, tmp_path, trained_models):
    trained_models.to_csv(tmp_path / "split.csv", index=False)
    for model, expected in (("pd", "test"), ("linear", "train")):
        assert cli.run_json(tmp_path / "split.csv", "--truth", "bad", "--score", model)["baseline"] == expected


def test_a_noise_probability_raises_one_alarm(tmp_path, rng):
    frame = pd.DataFrame({"bad": rng.binomial(1, 0.2, 3000), "pd": rng.random(3000)})
    evaluator = build_evaluator(tmp_path, frame, OPTIONS)
    assert list_alarm_kinds(evaluator) == {"no_skill"}
    assert len(list_findings(evaluator, "miscalibrated")) == 1
