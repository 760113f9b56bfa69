"""Tables of grades: calibration tests against each grade's PD, and the migration matrix."""

from core.analysis.evaluator import Evaluator
from core.analysis.grade_assignment import get_grade_split
from core.analysis.grades.grade_calibration import GradeSummary, count_ungraded_rows, summarize_grades
from core.analysis.grades.migration import get_migration
from core.base.formatting import MetricValue, NumberFormat, format_number, make_count
from core.base.i18n import _
from core.stats.metrics import CONCENTRATION
from core.views.items import define_item
from core.views.table import Cell, Column, GroupLink, Shade, Table, blank_if_undefined, build_data_columns


def _build_test_cells(grade: GradeSummary) -> list[Cell]:
    if (test := grade.test) is None:
        return [""] * 4
    return [
        MetricValue(test.mean_probability, NumberFormat.PERCENT),
        MetricValue(test.event_rate, NumberFormat.PERCENT, *test.interval),
        MetricValue(test.jeffreys_p, NumberFormat.P_VALUE),
        MetricValue(test.binomial_p, NumberFormat.P_VALUE),
    ]


@define_item(per_model=True)
def build_grade_test_table(evaluator: Evaluator) -> Table | None:
    if not evaluator.dataset.has_probabilities(evaluator.model) or not (
        grades := summarize_grades(evaluator, evaluator.model)
    ):
        return None
    table_rows: list[list[Cell]] = [
        [
            grade.level.name,
            blank_if_undefined(grade.share),
            make_count(grade.weight_sum),
            make_count(grade.events),
            *_build_test_cells(grade),
        ]
        for grade in grades
    ]
    columns = [
        Column("grade", _("Grade")),
        Column("share", _("Share of all rows")),
        Column("labeled", _("With outcome")),
        Column("events", _("Events")),
        Column("mean_probability", _("Mean probability")),
    ]
    columns += [
        Column("event_rate", _("Event rate")),
        Column("jeffreys_p", _("Jeffreys p")),
        Column("binomial_p", _("Binomial p")),
    ]
    herfindahl_text = evaluator.evaluate_metric(CONCENTRATION["herfindahl"], evaluator.model).text
    notes = [
        _("A Jeffreys p below 0.05 is marked: the grade has more events than its probability allows."),
        _("Concentration: the Herfindahl index is {index} over {n} grades.", index=herfindahl_text, n=len(grades)),
    ]
    if ungraded_count := count_ungraded_rows(evaluator):
        notes.append(_("Rows with no grade: {n}.", n=f"{ungraded_count:,}"))
    failing_indices = frozenset(grade_index for grade_index, grade in enumerate(grades) if grade.has_too_many_events)
    links = [GroupLink({get_grade_split(evaluator.dataset).column: grade.level}) for grade in grades]
    return Table("grades", _("Tests by grade"), columns, table_rows, notes, failing_indices, row_links=links)


@define_item()
def build_migration_table(evaluator: Evaluator) -> Table | None:
    if (transitions := get_migration(evaluator)) is None:
        return None
    table_rows: list[list[Cell]] = []
    shades = {}
    for start_index, (total, shares) in enumerate(
        zip(transitions.totals.tolist(), transitions.shares.tolist(), strict=True)
    ):
        if not total:
            continue
        row: list[Cell] = [transitions.grades[start_index], make_count(total)]
        for end_index, share in enumerate(shares):
            if share and end_index < len(transitions.grades):
                shades[len(table_rows), len(row)] = Shade(share, end_index == start_index)
            row.append(MetricValue(share, NumberFormat.PERCENT) if share else "")
        table_rows.append(row)
    notes = [
        _(
            "Each row is a grade in {start}, and shows where its ids are in {end}.",
            start=transitions.start,
            end=transitions.end,
        )
    ]
    if transitions.matched_weight:
        text = _(
            "Of the {n} in “{id}” that have both grades, {same} kept theirs, {better} got a better one and {worse} a "
            "worse one.",
            n=format_number(transitions.matched_weight, NumberFormat.COUNT),
            id=transitions.id_column,
            **{name: share.text for name, share in transitions.move_shares.items()},
        )
        notes.append(text)
    title = _("Migration from {start} to {end}", start=transitions.start, end=transitions.end)
    return Table(
        "migration",
        title,
        [
            Column("grade", _("Grade")),
            Column("count", _("Count")),
            *build_data_columns("grade", transitions.grades),
            Column("no_grade", _("No grade")),
        ],
        table_rows,
        notes,
        shades=shades,
    )
