"""The built-in help page, as simple HTML. Metric descriptions come from the metric definitions."""

from html import escape

from core.base.i18n import LazyString, _
from core.stats.metrics import FAMILIES

_FIRST_STEPS = (
    LazyString(
        "Drop a file on the window, or paste cells from Excel. It needs a column of outcomes and one of predictions."
    ),
    LazyString("Check the truth, the positive class and the models on the left. The arrow beside a score reverses it."),
    LazyString("The line “Read as” tells what was inferred. Click it for each reason and its undo."),
    LazyString(
        "If the file has samples, the held-out one leads. “Sample” and “+ Filter”, under the tabs, show other rows."
    ),
    LazyString(
        "Move the threshold with the slider, the arrow keys, a typed value, or by dragging a marker on a chart."
    ),
    LazyString(
        "Click a chart and scroll to zoom, drag to pan, double-click to reset. Click a matrix cell for its rows."
    ),
    LazyString("Export a report, or save the analysis to run it again on next month's file."),
    LazyString("For a paper or a slide, choose “Export a figure…” in a chart's ··· menu."),
    LazyString("View → Vocabulary switches between general, lending and clinical words. No figure depends on it."),
    LazyString(
        "A report can be short, or written for validation or monitoring. In Word it can take your own template."
    ),
)

_LENDING_TOPICS = {
    LazyString("Strategy"): LazyString(
        "Choose Strategy under Best for… for a review zone, amounts and profit. The hollow marker is the review "
        "threshold. A zone counts every row that has a score, and its event rate those with an outcome."
    ),
    LazyString("Grades"): LazyString(
        "Letter grades can be a score, or take the role Grade beside a probability, which tests each on "
        "Calibration. Their order can be set under Columns…. If ids recur, Stability shows their migration."
    ),
    LazyString("History"): LazyString(
        "Apply a saved analysis to a month, and add that month to its history. Run the month again when its "
        "outcomes arrive. The history holds figures and counts, and no rows."
    ),
    LazyString("Limits"): LazyString(
        "Set your team's amber and red levels on Stability. They are saved with the analysis."
    ),
}

_FINDING_TOPICS = {
    LazyString("Alarms"): LazyString(
        "An alarm needs both evidence and a size that matters, allowing for how many things were tested. On a "
        "sound model, fewer than one report in twenty raises any. Where rows are too few to tell, that is said."
    ),
    LazyString("Which model is better"): LazyString(
        "Go by the paired difference, not by whether the two intervals overlap. The verdict allows for the "
        "number of pairs; the intervals and the tables do not."
    ),
    LazyString("Weak spots"): LazyString(
        "A segment is weak where a prediction means something else than it does in the other rows. One that is "
        "only risky, or whose scores lie close together, is not. Click a weak spot to see only its rows."
    ),
    LazyString("Variables"): LazyString(
        "WOE is ln(share of the negatives ÷ share of the positives) in a bin, and IV its weighted sum over the "
        "bins. Blanks and special values have bins of their own. An IV above 2 suggests a column recorded after "
        "the outcome."
    ),
    LazyString("Why the AUC changed"): LazyString(
        "Declining the riskiest applicants lowers the AUC of a sound model. Stability tells that part, another "
        "population, from the part that is the model's own."
    ),
    LazyString("Repeated customers"): LazyString(
        "Rows with the same person id are not independent, so intervals are wider than in tools that ignore "
        "this. The values are the same."
    ),
}

_TOOL_DIFFERENCE_TOPICS = {
    LazyString("Average precision or trapezoid"): LazyString(
        "Average precision adds up steps, as scikit-learn's average_precision_score does. Tools that join the "
        "points with straight lines give the trapezoid area. A constant score with 1% positives has 0.01 and 0.505."
    ),
    LazyString("Exact or banded KS"): LazyString(
        "KS here looks at every distinct score. Scorecard tools often look only at band edges, and get "
        "less. The band table gives that figure too."
    ),
    LazyString("PSI's empty bands"): LazyString(
        "A band that is empty on one side gets a count of 0.5; other tools add a small share, or skip it. "
        "Missing scores form a band of their own, and rows without an outcome count."
    ),
    LazyString("MAPE's zeros"): LazyString(
        "Rows whose actual value is zero are left out of MAPE. scikit-learn divides by a tiny number "
        "instead, and gets a huge result."
    ),
    LazyString("Direction"): LazyString(
        "pROC may turn any score around. Scorelens reverses only one that is no probability, has no negative "
        "value, and whose whole AUC interval lies below 0.5, as with scorecard points."
    ),
    LazyString("Special values"): LazyString(
        "Codes such as -999, and outcomes such as -1 beside 0 and 1, are counted apart. Other tools take them "
        "for numbers."
    ),
    LazyString("Undefined values"): LazyString(
        "Where scikit-learn reports 0, such as precision with nothing flagged, Scorelens says undefined "
        "and leaves that class out of averages."
    ),
    LazyString("Missing values"): LazyString(
        "Models that are shown together use the rows that all of them have, so adding a model can change "
        "the others' figures."
    ),
}


def build_help_html() -> str:
    fragments = [
        f"<h2>{_('First steps')}</h2><ol>",
        *(f"<li>{escape(str(step))}</li>" for step in _FIRST_STEPS),
        "</ol>",
    ]
    sections = {
        _("Findings"): _FINDING_TOPICS,
        _("Lending"): _LENDING_TOPICS,
        _("Why a figure may differ from another tool"): _TOOL_DIFFERENCE_TOPICS,
    }
    for title, topics in sections.items():
        fragments.append(f"<h2>{title}</h2>")
        fragments += [f"<p><b>{escape(str(topic))}</b><br>{escape(str(text))}</p>" for topic, text in topics.items()]
    for family in FAMILIES:
        fragments.append(f"<h2>{escape(str(family.title))}</h2>")
        for metric in family.metrics:
            name, meaning, formula = (escape(str(text)) for text in (metric.name, metric.description, metric.formula))
            fragments.append(f"<p><b>{name}</b><br>{meaning}<br><code>{formula}</code></p>")
    return "".join(fragments)
