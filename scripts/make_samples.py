"""Write the bundled sample files. All are synthetic and seeded."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

SAMPLE_DIRECTORY = Path(__file__).resolve().parent.parent / "resources" / "samples"
GRADES = np.array(["AAA", "AA", "A", "BBB", "BB", "B", "CCC"])
GRADE_EDGES = (0.015, 0.03, 0.06, 0.1, 0.18, 0.32)


def generate_applications(rng: np.random.Generator, month: np.ndarray, first_id: int) -> pd.DataFrame:
    """Generate one loan application per element of `month`, where 1 is January 2025.

    From September on, applicants get riskier and both models degrade.
    """
    row_count, drift = len(month), np.clip(month - 8, 0, 4)
    bureau, behaviour, latent = rng.normal(size=(3, row_count))
    bureau += 0.14 * drift
    log_odds = -2.75 + (1.05 - 0.09 * drift) * bureau + 0.75 * behaviour + (0.3 + 0.25 * drift) * latent
    loans = pd.DataFrame(
        {
            "bad": pd.array(rng.random(row_count) < expit(log_odds), "Int8"),
            "loan_id": [f"{number:07}" for number in rng.permutation(row_count) + first_id],
            "sample": np.where(month > 8, "oot", np.where(rng.random(row_count) < 0.7, "train", "test")),
            "month": [f"{2025 + number // 12}-{number % 12 + 1:02}" for number in month - 1],
            "channel": rng.choice(["app", "branch", "broker"], row_count, p=[0.55, 0.25, 0.2]),
            "pd": expit(-2.7 + 1.02 * bureau + 0.72 * behaviour + 0.15 * rng.normal(size=row_count)).round(5),
            "points": (640 - 38 * bureau - 8 * behaviour + 14 * rng.normal(size=row_count)).round().astype(int),
            "age": (38 - 2 * behaviour + 9 * rng.normal(size=row_count)).clip(20, 70).astype(int),
            "inquiries": rng.poisson(np.exp(0.5 + 0.7 * bureau)).clip(0, 15),
            "utilisation": expit(-0.3 + behaviour + 0.2 * rng.normal(size=row_count)).round(2),
            "income": pd.array(np.exp(8.6 - 0.15 * bureau + 0.4 * rng.normal(size=row_count)) // 100 * 100, "Int32"),
            "amount": np.exp(9.2 + 0.1 * behaviour + 0.6 * rng.normal(size=row_count)).astype(int) // 100 * 100,
        }
    )
    loans.loc[rng.random(row_count) < 0.06, "income"] = pd.NA
    loans["grade"] = GRADES[np.digitize(loans["pd"], GRADE_EDGES)]
    leading_columns = ["loan_id", "sample", "month", "channel", "bad", "pd", "points", "grade"]
    return loans[[*leading_columns, *loans.columns.drop(leading_columns)]]


def generate_credit_sample(rng: np.random.Generator, row_count: int = 12_000) -> pd.DataFrame:
    """Generate a year of applications. December's outcomes are missing because they have not matured."""
    loans = generate_applications(rng, np.sort(rng.integers(1, 13, row_count)), 40_001)
    loans.loc[loans["month"] == "2025-12", "bad"] = pd.NA
    return loans


def generate_next_month_sample(rng: np.random.Generator, row_count: int = 1_000) -> pd.DataFrame:
    """Generate January 2026, to apply the year's analysis to. `income` is missing in the broker channel."""
    loans = generate_applications(rng, np.full(row_count, 13), 60_001).drop(columns="sample")
    loans.loc[loans["channel"] == "broker", "income"] = pd.NA
    return loans


def generate_ratings_sample(rng: np.random.Generator, firm_count: int = 900) -> pd.DataFrame:
    """Generate firms graded at two year ends, each with the next year's outcome. Defaulted firms drop out."""
    pd_by_grade = np.array([0.008, 0.02, 0.045, 0.08, 0.135, 0.24, 0.42])
    ids, log_odds, yearly_frames = np.arange(1001, 1001 + firm_count), rng.normal(-2.9, 1.1, firm_count), []
    for date, downturn in (("2023-12-31", 0.0), ("2024-12-31", 0.45)):
        grade = np.digitize(expit(log_odds), GRADE_EDGES)
        default = rng.random(len(ids)) < expit(log_odds + downturn)
        columns = {"date": date, "grade": GRADES[grade], "pd": pd_by_grade[grade], "default": default.astype(int)}
        yearly_frames.append(pd.DataFrame({"firm_id": ids, **columns}))
        ids, log_odds = ids[~default], rng.normal(log_odds[~default] + 0.1, 0.35)
    return pd.concat(yearly_frames)


def generate_animals_sample(rng: np.random.Generator, row_count: int = 900) -> pd.DataFrame:
    class_names = np.array(["cat", "dog", "rabbit"])
    actual = rng.choice(3, row_count, p=[0.42, 0.38, 0.2])
    mean_logits = np.array([[2.0, 0.7, 0.3], [0.8, 2.1, -0.3], [0.8, -0.2, 1.9]])
    probabilities = softmax(1.3 * (mean_logits[actual] + 0.9 * rng.normal(size=(row_count, 3))), axis=1)
    columns = {f"p_{name}": probabilities[:, index].round(6) for index, name in enumerate(class_names)}
    return pd.DataFrame(
        {"actual": class_names[actual], "predicted": class_names[probabilities.argmax(axis=1)], **columns}
    )


def generate_house_prices_sample(rng: np.random.Generator, row_count: int = 5_000) -> pd.DataFrame:
    value = np.exp(rng.normal(5.7, 0.38, row_count))
    return pd.DataFrame(
        {
            "house_id": np.arange(1, row_count + 1),
            "region": rng.choice(["north", "south", "coast"], row_count),
            "actual_price": (value * np.exp(0.06 * rng.standard_t(5, row_count))).round(1),
            "pred_boosted": (value * np.exp(rng.normal(0, 0.05, row_count))).round(1),
            "pred_linear": (0.82 * value + 62 + rng.normal(0, 24, row_count)).round(1),
        }
    )


def generate_shop_sales_sample(rng: np.random.Generator, day_count: int = 182) -> pd.DataFrame:
    """Generate daily sales with a weekly season, forecast one to seven days ahead at the end of each week."""
    days = pd.date_range("2025-01-06", periods=day_count)
    horizon = np.arange(day_count) % 7 + 1
    week_profile = np.array([0.85, 0.8, 0.9, 0.95, 1.1, 1.35, 1.05])[horizon - 1]
    shops = []
    for shop, size, boosted_error in (("Harbour", 420, 0.02), ("Market", 260, 0.025), ("Station", 150, 0.06)):
        level = size * np.exp(rng.normal(0, 0.012, day_count + 7).cumsum())
        sales = level[7:] * week_profile * rng.lognormal(0, 0.05, day_count)
        expected = level[np.arange(7, day_count + 7) - horizon] * week_profile
        columns = {
            "sales": sales,
            "forecast_ets": expected * rng.lognormal(0, 0.02, day_count),
            "forecast_boosted": np.sqrt(expected * sales) * rng.lognormal(0, boosted_error * np.sqrt(horizon)),
        }
        shops.append(
            pd.DataFrame({"date": days, "shop": shop, "horizon": horizon, **columns}).round(dict.fromkeys(columns, 1))
        )
    return pd.concat(shops).rename(columns={"sales": "actual"})


def generate_screening_sample(rng: np.random.Generator, row_count: int = 400) -> pd.DataFrame:
    has_disease = rng.random(row_count) < 0.25
    is_test_positive = rng.random(row_count) < np.where(has_disease, 0.86, 0.11)
    return pd.DataFrame(
        {"actual": np.where(has_disease, "yes", "no"), "predicted": np.where(is_test_positive, "yes", "no")}
    )


def generate_vintage_sample(rng: np.random.Generator, loans_per_month: int = 400) -> pd.DataFrame:
    """Generate a year of loans, observed to its end. `pd` is for six months, and is too low from May on."""
    month = np.repeat(np.arange(1, 13), loans_per_month)
    six_month_hazard = np.exp(-2.9 + 0.9 * rng.normal(size=len(month)))
    actual_hazard = six_month_hazard * np.where(month >= 5, 1.6, 1.0)
    default_age = np.ceil(6 * (rng.exponential(size=len(month)) / actual_hazard) ** (1 / 1.2))
    age = 13 - month
    return pd.DataFrame(
        {
            "month": [f"2025-{number:02}" for number in month],
            "pd": (1 - np.exp(-six_month_hazard)).round(4),
            "bad": (default_age <= age).astype(int),
            "mob": np.minimum(default_age, age).astype(int),
        }
    )


def generate_follow_up_sample(rng: np.random.Generator, row_count: int = 1_500) -> pd.DataFrame:
    """Generate patients who are followed for up to ten years. `risk_5y` is their true five-year risk of death."""
    hazard = 0.06 * np.exp(0.9 * rng.normal(size=row_count))
    death_time, censoring_time = rng.exponential(1 / hazard), rng.uniform(0.5, 10, row_count)
    return pd.DataFrame(
        {
            "patient_id": np.arange(row_count) + 1001,
            "years": np.minimum(death_time, censoring_time).round(2),
            "death": (death_time <= censoring_time).astype(int),
            "risk_5y": (1 - np.exp(-5 * hazard)).round(4),
        }
    )


def main() -> None:
    loans = generate_credit_sample(np.random.default_rng(1))
    labeled_loans = loans.dropna(subset="bad").assign(points=loans["points"] // 10 * 10)
    samples = {
        "credit": loans,
        "credit_2026-01": generate_next_month_sample(np.random.default_rng(5)),
        "ratings": generate_ratings_sample(np.random.default_rng(6)),
        "textbook": pd.DataFrame({"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}),
        "animals": generate_animals_sample(np.random.default_rng(2)),
        "house_prices": generate_house_prices_sample(np.random.default_rng(3)),
        "shop_sales": generate_shop_sales_sample(np.random.default_rng(17)),
        "screening": generate_screening_sample(np.random.default_rng(4)),
        "vintage": generate_vintage_sample(np.random.default_rng(11)),
        "follow_up": generate_follow_up_sample(np.random.default_rng(12)),
        "credit_counts": labeled_loans.groupby(["points", "bad"]).size().reset_index(name="n"),
    }
    for name, table in samples.items():
        table.to_csv(SAMPLE_DIRECTORY / f"{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
