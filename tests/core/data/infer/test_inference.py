"""Roles and tasks, from the names that people and tools give to columns."""

import pandas as pd
import pyreadstat
import pytest

from tests.core.data.infer.tables import ROWS, SCORED, inferred, table
from tests.core.loading import get_load_error, get_truth_prediction_pairs, load_file, write_file


@pytest.mark.parametrize(
    "description",
    [
        "id:id,y_true:y,y_pred:cut,y_prob:p",
        "GroundTruth:y,PredictedProbability:p",
        "target:y,oof:p",
        "is_fraud:y,risk_score:p,real_estate:coin,gold_member:coin",
        "bad:y,pd:p,actual_balance:amount,obs_date:day",
        "bad:y,pd:p,score_band:decile,prediction_id:id,estimated_income:amount,old_score:blank",
        "default payment next month:y,prob:p",
        "是否违约:y,违约概率:p,实际利率:noise,是否有房:coin,产品类别:decile",
        "真实标签:y,预测标签:cut,预测概率:p",
        ":id,0:q,1:p,y_true:y",
        "churn:yes,predict:cut_yes,No:q,Yes:p",
        "y:y,predict:cut,p0:q,p1:p",
        "Obs:id,BAD:y,P_1:p,P_0:q",
        "BAD:y,F_BAD:y,I_BAD:cut,U_BAD:cut,P_BAD1:p,P_BAD0:q",
        ".pred_class:cut_yes,.pred_No:q,.pred_Yes:p,churn:yes,.row:id",
        "x:noise,target:y,prediction_label:cut,prediction_score:sure",
        "x:noise,target:y,Label:cut,Score:sure",
        "Churn:yes,$L-Churn:cut_yes,$LC-Churn:sure",
        "bad:y,BaseScore:constant,pd:p",
        "Label:y,Image Quality Score:logit,probability:p",
        "y:y,prob:p,probability:p",
        "y:y,predicted:cut,prob:p,confidence:sure",
        "diagnosis:y,concave points:noise,probability:p",
        "texture_score:noise,y:y,probability:p",
        "default:y,predicted_repayment:cut,probability:p",
        "CreditScore:age,HasCard:coin,Left:y,predicted_probability:p",
        "length:amount,Germinated:y,prob:p",
        "class:decile,Survived:y,prediction:cut,probability:p",
        "label:y,target:y,score:p",
        "vehicle_class:sign_coin,is_risky:y,probability:p,predicted:cut",
        "marker:logit,cancer:y,famhistory:coin,risk:p",
        "churn_idx:y,churnprob:p",
        "bad:y,p_grade:p",
        "bad:y,prob_a:q,prob_b:p",
    ],
)
def test_one_binary_model(tmp_path, description):
    result = load_file(table(tmp_path, description))
    assert (get_truth_prediction_pairs(result), len(result.dataset.models)) == (SCORED, 1)


@pytest.mark.parametrize(
    ("description", "task", "truth", "model"),
    [
        ("人工标注:animal,模型结果:guess", "multiclass", "人工标注", "模型结果"),
        ("species:animal,predict:guess,cat:cat,dog:dog,fox:fox", "multiclass", "species", "predict"),
        ("x:noise,kind:animal,prediction_label:guess,prediction_score:top", "multiclass", "kind", "prediction_label"),
        ("actual_group:animal,predicted_group:guess", "multiclass", "actual_group", "predicted_group"),
        ("ds:day,y:amount,yhat:near,yhat_lower:near,yhat_upper:near", "regression", "y", "yhat"),
        ("Rent:amount,Garden:coin,Lift:y,prediction:near,abs_error:miss", "regression", "Rent", "prediction"),
        ("actual:amount,pred:near,pred_gap:miss", "regression", "actual", "pred"),
        ("actual:amount,forecast:near,forecast_p10:under,forecast_p90:over", "regression", "actual", "forecast"),
        ("price:amount,model_year:age,review_score:logit,prediction:near", "regression", "price", "prediction"),
        ("x:noise,Germinated:y,Prediction:cut", "binary", "Germinated", "Prediction"),
        ("a:coin,b:hint,Left:y,Prediction:cut", "binary", "Left", "Prediction"),
        ("y:y,pred:cut,pred_correct:hit", "binary", "y", "pred"),
        ("y:y,pred:cut,pred_ok:hit", "binary", "y", "pred"),
        ("y:y,pred:cut,confidence:noise", "binary", "y", "pred"),
        ("expected:animal,predicted:guess,kind:yes", "multiclass", "expected", "predicted"),
        (
            "true_idx:animal_code,true_label:animal,predicted_idx:guess_code,predicted_label:guess",
            "multiclass",
            "true_label",
            "predicted_label",
        ),
        ("truth:animal,kind_id:animal_code,pred:guess_code", "multiclass", "kind_id", "pred"),
        ("score:amount,prediction:near", "regression", "score", "prediction"),
        ("value:amount,forecast:near,lower:under,upper:over", "regression", "value", "forecast"),
        ("gt:animal,top1:guess,top1_prob:top", "multiclass", "gt", "top1"),
        ("y:animal,pred:guess,top2_pred:animal", "multiclass", "y", "pred"),
        ("a:near2,b:amount,prediction:near,residual:miss", "regression", "b", "prediction"),
        ("y:y,pred:cut,p_a:cat,p_b:dog,p_c:fox", "binary", "y", "pred"),
        ("销量:whole,预测销量:whole_near", "regression", "销量", "预测销量"),
        ("score:whole,predicted_score:whole_near", "regression", "score", "predicted_score"),
        ("weight:amount,predicted_weight:near", "regression", "weight", "predicted_weight"),
        (
            "month:decile,actual_sales:amount,forecast:near,forecast_month:decile",
            "regression",
            "actual_sales",
            "forecast",
        ),
    ],
)
def test_other_tasks(tmp_path, description, task, truth, model):
    result = load_file(table(tmp_path, description))
    assert (result.dataset.task, result.roles.truth, result.roles.predicted) == (task, truth, (model,))


@pytest.mark.parametrize(
    "description",
    [
        "predict:cut,p0:q,p1:p",
        "id:id,label:cut,probability:p",
        "id:id,decision:cut,score:p",
        "id:id,xgb_class:cut,xgb_prob:p",
        "id:id,模型结果:cut,模型分:p",
        "x:noise,Label:cut,Score:sure",
        "id:id,label:cut_yes,score:sure",
        "id:id,new_customer_flag:coin,pd:p",
        "是否有房:coin,违约概率:p,年龄:age",
        "actual_balance:amount,pd:p",
    ],
)
def test_a_prediction_or_a_feature_is_never_the_truth(tmp_path, description):
    assert "truth" in get_load_error(table(tmp_path, description))


def test_rival_truths_are_named(tmp_path):
    assert "“fpd30”, “dpd90”" in get_load_error(table(tmp_path, "fpd30:y,dpd90:coin,score:points"))


def test_a_truth_known_only_by_its_values_is_announced(tmp_path):
    assert "“m3” is the truth" in inferred(load_file(table(tmp_path, "m3:y,score:points")))


def test_scores_that_may_be_a_confidence_are_a_question(tmp_path):
    top = sorted((row for row in ROWS if row["p"] > 0.5), key=lambda row: -row["p"])
    path = table(tmp_path, "id:id,Label:y,Score:p", top)
    assert "truth" in get_load_error(path)
    assert load_file(path, truth="Label").roles.scores == ("Score",)


def test_an_indeterminate_class_makes_no_regression(tmp_path):
    assert "Choose the positive" in get_load_error(table(tmp_path, "label:y_or_unsure,score:logit"))


def test_confidence_among_many_classes_is_no_score(tmp_path):
    path = table(tmp_path, "y:animal,prediction_label:guess,prediction_score:top")
    assert "confidence" in get_load_error(path, scores=("prediction_score",), positive="cat")


@pytest.mark.parametrize(
    ("description", "models"),
    [
        ("y_true:y,val_logreg:p,val_rf:p2,val_tabnet:p3", ("val_logreg", "val_rf", "val_tabnet")),
        ("y_true:y,rf:p,tabnet:p2", ("rf", "tabnet")),
        ("y_true:y,rf:p,utilisation:noise", ("rf",)),
        ("y:y,m1_prob:p,m2:p2,share:noise", ("m1_prob", "m2")),
        ("bad:y,points:points,pd:p2", ("points", "pd")),
        ("actual:amount,Theta:near,TFT:near2", ("Theta", "TFT")),
        ("actual_sales:amount,pred_sales:near,usual_sales:near2", ("pred_sales",)),
    ],
)
def test_siblings_of_a_model_are_models(tmp_path, description, models):
    assert tuple(model.name for model in load_file(table(tmp_path, description)).dataset.models) == models


def test_each_truth_has_its_own_predictions(tmp_path):
    path = table(tmp_path, "actual_price:amount,predicted_price:near,actual_volume:volume,predicted_volume:volume_near")
    assert "“actual_price”, “actual_volume”" in get_load_error(path)
    assert load_file(path, truth="actual_volume").roles.predicted == ("predicted_volume",)


def test_names_cannot_be_scored_against_numbers(tmp_path):
    assert "“class_pred”" in get_load_error(table(tmp_path, "truth:animal,class_pred:guess_code"))


def test_numbered_probabilities_are_matched_to_classes_by_their_values(tmp_path):
    (model,) = load_file(table(tmp_path, "truth:animal,pred:guess,p1:fox,p2:cat,p3:dog")).dataset.models
    assert [column[0] for column in model.probabilities] == [ROWS[0][name] for name in ("cat", "dog", "fox")]


def test_interval_columns_bound_their_forecast(tmp_path):
    (model,) = load_file(table(tmp_path, "y:amount,ETS:near,ETS-lo-80:under,ETS-hi-80:over")).dataset.models
    (interval,) = model.intervals
    assert (interval.lower[0], interval.upper[0], interval.level) == (ROWS[0]["under"], ROWS[0]["over"], 0.8)


def test_two_models_with_a_probability_per_class(tmp_path):
    path = table(tmp_path, "y:animal,lr_cat:cat,lr_dog:dog,lr_fox:fox,rf_cat:dog,rf_dog:cat,rf_fox:fox,rf_pred:guess")
    models = load_file(path).dataset.models
    assert {model.name: model.probabilities[0][0] for model in models} == {"lr": ROWS[0]["cat"], "rf": ROWS[0]["dog"]}
    assert [model.name for model in load_file(path, positive="dog").dataset.models] == ["lr_dog", "rf_dog"]


def test_the_labels_of_an_spss_file_are_read(tmp_path):
    frame = pd.DataFrame([(row["age"], 1 + row["y_or_unsure"], row["p"]) for row in ROWS], columns=["v1", "v2", "v3"])
    labels = ["Age in years", "Observed status", "Predicted probability"]
    meanings = {"v2": {1: "Good", 2: "Bad", 3: "Unknown"}}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", column_labels=labels, variable_value_labels=meanings)
    roles = load_file(path).roles
    assert (roles.truth, roles.scores, roles.positive, roles.leave_out) == ("v2", ("v3",), "2", ("3",))


def test_codes_that_look_like_decimals_are_classes(tmp_path):
    path = write_file(tmp_path, "label,pred\n" + "1.1,1.1\n1.10,1.1\n1.2,1.2\n1.10,1.10\n" * 3)
    assert sorted(load_file(path).dataset.classes) == ["1.1", "1.10", "1.2"]


def test_a_feature_named_like_an_event_is_not_the_truth_of_something_else(tmp_path):
    assert "no truth column" in get_load_error(table(tmp_path, "default:coin,predicted_subscription:cut,probability:p"))


@pytest.mark.parametrize("score", ["score:points", "pd:p"])
def test_days_past_due_are_the_truth_and_their_limit_is_the_question(tmp_path, score):
    source = table(tmp_path, f"dpd:age,{score}")
    assert ">30" in get_load_error(source)
    assert load_file(source, positive=">30").dataset.truth.tolist() == [row["age"] > 30 for row in ROWS]
