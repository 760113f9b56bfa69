"""The bundled samples, written by scripts/make_samples.py."""

from dataclasses import dataclass

from core import RESOURCES_DIRECTORY
from core.base.i18n import LazyString
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.roles import Roles

DEMO_DIRECTORY = RESOURCES_DIRECTORY / "samples"


@dataclass(frozen=True)
class Demo:
    file: str
    title: LazyString
    amount: str | None = None
    horizon: float | None = None

    @property
    def analysis_config(self) -> AnalysisConfig:
        return AnalysisConfig(
            Inputs(Source(str(DEMO_DIRECTORY / self.file))), Roles(amount=self.amount, horizon=self.horizon)
        )


DEMOS = (
    Demo("credit.csv", LazyString("Credit scores: two models, twelve months"), "amount"),
    Demo("textbook.csv", LazyString("Four rows from the textbook")),
    Demo("screening.csv", LazyString("Yes or no: labels only")),
    Demo("animals.csv", LazyString("Cat, dog or rabbit: three classes")),
    Demo("house_prices.csv", LazyString("House prices: regression")),
    Demo("shop_sales.csv", LazyString("Daily sales of three shops: two forecasts")),
    Demo("credit_counts.csv", LazyString("A scorecard as a table of counts")),
    Demo("ratings.csv", LazyString("Letter grades at two year ends")),
    Demo("vintage.csv", LazyString("Loans by months on book: vintage"), horizon=6.0),
    Demo("follow_up.csv", LazyString("Five-year risk: censored follow-up"), horizon=5.0),
)
# New data for the first demo's analysis, so no menu lists it.
NEXT_MONTH_FILE = "credit_2026-01.csv"
