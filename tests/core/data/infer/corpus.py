"""Seeded synthetic tables in the layouts of public prediction files, each with its expected reading."""

import numpy as np
import pandas as pd

# Columns as name:kind, then the expected task, truth and models. A task of "question" expects an InputError.
LAYOUTS = [
    ("id:id,actual:y,prob:p,predicted:cut", "binary", "actual", ["prob"]),
    ("Age:age,Left:y,ChurnProbability:p,ChurnFlag:low_cut", "binary", "Left", ["ChurnProbability"]),
    ("risk_level:cut,score:p,readmit:y", "binary", "readmit", ["score"]),
    ("patient_id:id,disease:y,test:flag,prob:p", "binary", "disease", ["prob"]),
    ("prior_default:flag,written_off:y,pd:p", "binary", "written_off", ["pd"]),
    ("hypertension:flag,smoker:coin,stroke:y,risk:p", "binary", "stroke", ["risk"]),
    ("label:y,prob_ce:p,prob_focal_loss:p2", "binary", "label", ["prob_ce", "prob_focal_loss"]),
    ("label:y,prob_mean:p,prob_std:spread", "binary", "label", ["prob_mean"]),
    ("y:y,xgboost:p,tabpfn:p2", "binary", "y", ["xgboost", "tabpfn"]),
    ("y:y,score_a:p,score_b:uniform", "binary", "y", ["score_a", "score_b"]),
    ("label:y,prediction:p,similarity:ratio,edits:age", "binary", "label", ["prediction"]),
    ("Visit_Score:rating,Attrition:y,Proba_Attrition:p", "binary", "Attrition", ["Proba_Attrition"]),
    ("Claim_P:y,Actual:y,Predicted:cut,Probability:p", "binary", "Actual", ["Probability"]),
    ("y:y,model_label:y,model_prob:p", "binary", "y", ["model_prob"]),
    ("y:y,lr_prob:p,lr_class:cut,rf_prob:p2,rf_class:cut2,models_agree:agree", "binary", "y", ["lr_prob", "rf_prob"]),
    ("bad:y,pd:p,points:points,rank:rank,logit:logit", "binary", "bad", ["pd", "points", "logit"]),
    ("bad:y,pd:p,pd_pct:percent", "binary", "bad", ["pd", "pd_pct"]),
    ("garden:yes_coin,Sold:y,prediction_label:yes_cut,prediction_score:sure", "binary", "Sold", ["prediction_score"]),
    ("label:y,logit_0:logit_0,logit_1:logit_1,confidence:sure", "binary", "label", ["logit_1"]),
    ("Kunde:id,Alter:age,Ausfall:y,Ausfallwahrscheinlichkeit:p", "binary", "Ausfall", ["Ausfallwahrscheinlichkeit"]),
    ("y_true:y,y_pred:cut,correct:hit", "binary", "y_true", ["y_pred"]),
    ("y_test:y,svm:cut,tree:cut2", "binary", "y_test", ["svm", "tree"]),
    ("species:animal,guess:guess,a:cat,b:dog,c:fox", "multiclass", "species", ["guess"]),
    ("file:id,gold:animal,gpt4:guess,llama:guess2", "multiclass", "gold", ["gpt4", "llama"]),
    ("label:code,pred:guess_code,confidence:top", "multiclass", "label", ["pred"]),
    ("actual:amount,arima_forecast:near,var_forecast:far", "regression", "actual", ["arima_forecast", "var_forecast"]),
    ("actual:whole,forecast_a:whole_near,forecast_b:whole_far", "regression", "actual", ["forecast_a", "forecast_b"]),
    ("y:amount,pred:near,pred_error:error,pred_std:spread", "regression", "y", ["pred"]),
    ("y:amount,TFT:near,TFT-median:far,TFT-lo-90:lower,TFT-hi-90:upper", "regression", "y", ["TFT"]),
    ("y:amount,TFT:far,TFT-median:near", "regression", "y", ["TFT"]),
    ("n_forecasts:rating,mean_forecast:near,actual:amount", "regression", "actual", ["mean_forecast"]),
    ("loss:amount,predicted_loss:near", "regression", "loss", ["predicted_loss"]),
    ("sales_lag_1:far,sales:amount,prediction:near,residual:error", "regression", "sales", ["prediction"]),
    ("pIC50:amount,pred_pIC50:near,MW:far", "regression", "pIC50", ["pred_pIC50"]),
    ("target:amount,mu:near,sigma:spread", "regression", "target", ["mu"]),
    ("status:y,credit_score:rating,default_probability:p", "binary", "status", ["default_probability"]),
    ("y_true:y,y_pred:cut,prob_true:p_of_truth", "binary", "y_true", ["y_pred"]),
    ("y:y,predicted_prob:p,credit_score:points", "binary", "y", ["predicted_prob", "credit_score"]),
    ("y:y,prob:p,bureau:points", "binary", "y", ["prob"]),
    ("Label:word,prediction:cut,probability:p", "binary", "Label", ["probability"]),
    ("abroad:flag,target_dropout:y,dropout_proba:p", "binary", "target_dropout", ["dropout_proba"]),
    ("p_wrong:p,p_reached:other_p,was_reached:other_y,y_wrong:y", "binary", "y_wrong", ["p_wrong"]),
    ("purity:high_ratio,y_true:y,prob:p,pred:cut", "binary", "y_true", ["prob"]),
    ("label:y,appeal_likelihood:opposed,p_raw:p,p_platt:p2", "binary", "label", ["p_raw", "p_platt"]),
    ("home_win:y,home_score:goals,p_home:p", "binary", "home_win", ["p_home"]),
    ("label:y,p_win:p,p_by_5:p_below,p_within_5:p_above", "binary", "label", ["p_win"]),
    ("M0:p,M1:p2,disease:y,male:flag", "binary", "disease", ["M0", "M1"]),
    ("y:y,dt_pred:cut,dt_proba:cut", "binary", "y", ["dt_pred"]),
    ("mean:near,h:rating,actual:amount,clo:lower,chi:upper", "regression", "actual", ["mean"]),
    ("actual:amount,Persistence:shuffled,GARCH:shuffled2", "regression", "actual", ["Persistence", "GARCH"]),
    ("label:y,distance:points,pred:cut", "binary", "label", ["distance"]),
    ("y:y,prob:p,prob_decile:decile,pred:cut", "binary", "y", ["prob"]),
    ("actual:amount,prediction:near,naive:shuffled,MA7:far", "regression", "actual", ["prediction", "naive", "MA7"]),
    ("true_label:y,svm_p:p,rf_p:p2,svm_outcome:cell,rf_outcome:cell2", "binary", "true_label", ["svm_p", "rf_p"]),
    ("y:code,LDA:guess_code,stump:weak_code,SVM:guess_code2", "multiclass", "y", ["LDA", "stump", "SVM"]),
    ("human_2:rater,label:y,prob:p2", "binary", "label", ["prob"]),
    ("first_won:y,p_winner:p_of_truth,p_first:p", "binary", "first_won", ["p_first"]),
    ("cnt:whole,pred_linear:whole_far,pred_xgb:whole_near", "regression", "cnt", ["pred_linear", "pred_xgb"]),
    ("churned:y,baseline:base_rate,logistic:p", "binary", "churned", ["baseline", "logistic"]),
    ("actual:amount,prediction:far,mine:near", "question", None, None),
    ("load:amount,load_forecast:near,wind_forecast:shuffled", "question", None, None),
    ("churn:y,churn_prob:p,predicted_clv:goals", "question", None, None),
    ("value:amount,pred:near,y:logit_0", "question", None, None),
    ("default:y,pd:p,predicted_lgd:uniform", "question", None, None),
    ("actual:amount,xgb:near,mine:biased", "question", None, None),
    ("id:id,churn:cut,churn_prob:p", "question", None, None),
    ("age:age,has_phone:flag,pd:p", "question", None, None),
    ("ds:id,trend:far,yhat_lower:lower,yhat_upper:upper,yhat:near", "question", None, None),
]


def generate_columns(seed, row_count=400):
    """Return one array for each kind of column."""
    rng = np.random.default_rng(seed)
    logit = rng.normal(-0.7, 1.5, row_count)
    p, p2 = (1 / (1 + np.exp(-values)) for values in (logit, 0.9 * logit + rng.normal(0, 0.6, row_count)))
    p, p2, y = p.round(4), p2.round(4), (rng.random(row_count) < p).astype(int)
    cut, cut2 = (p >= 0.5).astype(int), (p2 >= 0.5).astype(int)
    animals, codes = np.array(["cat", "dog", "fox"]), rng.integers(3, size=row_count)
    masses = rng.random((row_count, 3)) + 0.6 * np.eye(3)[codes]
    shares = (masses / masses.sum(axis=1, keepdims=True)).round(4)
    amount = rng.uniform(50, 900, row_count).round(2)
    near, far = ((amount + rng.normal(0, deviation, row_count)).round(2) for deviation in (40, 110))
    offset = rng.normal(18, 1, row_count)
    other_p = rng.random(row_count).round(4)
    columns = {
        "id": np.arange(row_count),
        "y": y,
        "p": p,
        "p2": p2,
        "cut": cut,
        "cut2": cut2,
        "low_cut": (p >= 0.3).astype(int),
        "yes_cut": np.where(cut, "Yes", "No"),
        "agree": (cut == cut2).astype(int),
        "hit": (cut == y).astype(int),
        "sure": np.maximum(p, 1 - p).round(4),
        "p_of_truth": np.where(y, p, 1 - p).round(4),
        "percent": (100 * p).round(2),
        "points": (600 - 30 * logit).round().astype(int),
        "rank": (-logit).argsort().argsort() + 1,
        "logit": logit.round(3),
        "logit_0": offset.round(4),
        "logit_1": (offset + logit).round(4),
        "flag": (logit + rng.normal(0, 4, row_count) > 3).astype(int),
        "coin": rng.integers(2, size=row_count),
        "yes_coin": rng.choice(["Yes", "No"], row_count),
        "age": rng.integers(20, 70, row_count),
        "rating": np.clip(3 + logit / 2 + rng.normal(0, 1, row_count), 1, 5).astype(int),
        "ratio": np.clip(p + rng.normal(0, 0.1, row_count), 0, 1).round(3),
        "uniform": rng.random(row_count).round(4),
        "spread": (0.2 * p * (1 - p) * rng.uniform(0.5, 1.5, row_count)).round(4),
        "code": codes,
        "animal": animals[codes],
        "guess": animals[shares.argmax(axis=1)],
        "guess2": animals[np.where(rng.random(row_count) < 0.6, codes, rng.integers(3, size=row_count))],
        "guess_code": shares.argmax(axis=1),
        "top": shares.max(axis=1),
        **dict(zip(animals.tolist(), shares.T, strict=True)),
        "amount": amount,
        "near": near,
        "far": far,
        "error": (near - amount).round(2),
        "lower": (near - 70).round(2),
        "upper": (near + 70).round(2),
        "whole": (10 * amount).astype(int),
        "whole_near": (10 * near).astype(int),
        "whole_far": (10 * far).astype(int) + 20_000 // 7,
    }
    return columns | {
        "word": np.where(y, "sick", "well"),
        "decile": (10 * p).astype(int),
        "other_p": other_p,
        "other_y": (rng.random(row_count) < other_p).astype(int),
        "high_ratio": rng.uniform(0.78, 0.82, row_count).round(4),
        "opposed": np.clip(1 - p + rng.normal(0, 0.2, row_count), 0, 1).round(4),
        "goals": (105 + 10 * y + rng.normal(0, 10, row_count)).astype(int),
        "p_below": (1 / (1 + np.exp(0.8 - logit))).round(4),
        "p_above": (1 / (1 + np.exp(-0.8 - logit))).round(4),
        "shuffled": rng.permutation(near),
        "shuffled2": rng.permutation(near),
        "biased": (1.6 * far).round(2),
        "cell": np.array(["TN", "FP", "FN", "TP"])[2 * y + cut],
        "cell2": np.array(["TN", "FP", "FN", "TP"])[2 * y + cut2],
        "weak_code": np.where(rng.random(row_count) < 0.22, codes, rng.integers(3, size=row_count)),
        "guess_code2": np.where(rng.random(row_count) < 0.9, codes, rng.integers(3, size=row_count)),
        "rater": np.where(rng.random(row_count) < 0.9, y, 1 - y),
        "base_rate": rng.choice([0.3853, 0.3854], row_count),
    }


def generate_table(description, seed, row_count=400):
    columns = generate_columns(seed, row_count)
    return pd.DataFrame({name: columns[kind] for name, kind in (item.split(":") for item in description.split(","))})
