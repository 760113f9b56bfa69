"""The options of `scorelens evaluate`."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from core.analysis.monitoring.alerts import ALERT_RULES
from core.analysis.thresholds.cutoff_rules import RULES
from core.base.formatting import DEFAULT_DECIMALS, MAX_DECIMALS, MIN_DECIMALS
from core.base.i18n import LANGUAGES, Domain
from core.base.options import parse_name_list
from core.cli import option_types as types
from core.cli.strategy_options import add_strategy_options
from core.cli.target_options import AppendTargetOption
from core.export.figures.sizes import PRESETS, SIZE_LIMITS
from core.settings.analysis_config import OutlineKey
from core.settings.evaluation_config import PeriodLength
from core.settings.roles import NO_COLUMN, ROLES, DateOrder, ScoreScale, TaskKind
from core.stats.bootstrap import DEFAULT_RESAMPLE_COUNT


class _StoreOnce(argparse.Action):
    """Store the value, and refuse a second one, which would silently replace it."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option_string: Any = None
    ) -> None:
        given_options = vars(namespace).setdefault("given_options", set())
        if option_string in given_options:
            raise argparse.ArgumentError(self, "takes one value, but was given twice")
        given_options.add(option_string)
        setattr(namespace, self.dest, values)


class ArgumentParser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message.replace('invalid parse_', 'invalid ', 1)}. See --help.\n")


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    for role in ROLES:
        if role.key == "truth":
            help_text = f"{role.help}; repeat it for several targets"
            add(role.option, dest="truths", metavar="COL", action=AppendTargetOption, help=help_text)
        elif role.several:
            add(role.option, dest=role.key, metavar="COL", action="append", help=f"{role.help}; repeatable")
        else:
            add(role.option, dest=role.key, metavar="COL", help=role.help)
        if role.is_optional or role.key in ("count", "decisions"):
            empty_value = () if role.several else NO_COLUMN
            add(
                role.option.replace("--", "--no-"),
                dest=role.key,
                action="store_const",
                const=empty_value,
                help="infer no such column",
            )
    parser.set_defaults(truth=None, target_options=[])
    add("--active-target", metavar="NAME", help="the target or label that the results describe (default: the first)")
    add("--horizon", metavar="T", type=types.parse_positive_number, help="when predictions are judged, in --duration")
    add("--no-outcomes", action="store_true", help="under --analysis: the outcomes are yet to come")
    add("--task", type=TaskKind, choices=list(TaskKind))
    add("--matrix-rows", choices=["actual", "predicted"], help="what the rows of a confusion matrix are")
    add(
        "--name",
        dest="renames",
        metavar="COL=NAME",
        type=types.parse_renaming,
        action="append",
        help="a model's name; repeatable",
    )
    add("--date-order", choices=get_args(DateOrder))
    add("--season-length", metavar="N", type=types.parse_season_length, help="the naive forecast's lag, in periods")

    add = parser.add_argument_group("values", "All but --no-leave-out are repeatable.").add_argument
    add(
        "--positive",
        dest="positives",
        metavar="LABEL",
        action=AppendTargetOption,
        help="a positive class, or a condition: >30. Each condition is a target",
    )
    add(
        "--leave-out",
        dest="excluded_values",
        metavar="VALUE",
        action=AppendTargetOption,
        help="an outcome that is neither class; with a condition also >0 or 1..30",
    )
    add("--no-leave-out", dest="leave_out", action="store_const", const=[], help="every outcome is a class")
    add("--low-is-positive", metavar="COL", action="append", help="this score runs downwards, as points do")
    add("--high-is-positive", metavar="COL", action="append", help="this score runs upwards")
    add("--scale", metavar="COL=SCALE", type=types.parse_scale, action="append", help=", ".join(ScoreScale))
    add(
        "--scaling",
        metavar="COL=BASE,ODDS,PDO",
        type=types.parse_scaling,
        action="append",
        help="points as probabilities, as in points=600,50,20",
    )
    add(
        "--special",
        dest="codes",
        metavar="COL=VALUE",
        type=types.parse_code,
        action="append",
        help="a code for no measurement, or none",
    )


def _add_grouping_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rows").add_argument
    add("--headline", metavar="VALUE", help="the sample that leads, or all")
    add(
        "--where",
        metavar="COL=VALUE",
        type=types.parse_condition,
        action="append",
        help="a filter, also with != < <= > >=; repeatable",
    )
    add("--group", metavar="COL", action="append", help="segments; given twice, crossed")
    add("--binned", metavar="COL", action="append", help="bin these numbers although they look like codes")
    add("--unbinned", metavar="COL", action="append", help="keep these numbers as codes")
    add("--segment-metrics", metavar="KEY,KEY", type=types.parse_metric_keys, help="what the table of segments shows")
    add("--period", choices=get_args(PeriodLength), help="how dates are grouped")
    add("--baseline", dest="reference", metavar="VALUE", help="the sample, period or segment that is the reference")

    add = parser.add_argument_group("why").add_argument
    add(
        "--variables",
        action=argparse.BooleanOptionalAction,
        help="IV, PSI and bins of the other columns, and what changed; on with --out, --analysis or --fail-on",
    )
    add(
        "--weak-spots",
        action=argparse.BooleanOptionalAction,
        help="search for segments in which a model fails; on with --out, --analysis or --fail-on",
    )
    add("--variable", dest="shown_variable", metavar="COL", help="the variable whose bins a report shows")
    add(
        "--variable-edges",
        dest="edited_edges",
        metavar="COL=A,B,C",
        type=types.parse_variable_edges,
        action="append",
        default=[],
        help="a variable's edges; repeatable",
    )


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("files").add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet, or a file in an archive")
    add("--encoding", metavar="NAME")
    add("--header-row", metavar="N", type=int, help="counted from 1; 0 for no header")
    add("--delimiter", metavar="CHAR", type=types.parse_delimiter)
    add("--decimal", choices=[".", ","])
    add("--truth-file", metavar="FILE", help="outcomes in a second file")
    add("--model-file", metavar="FILE", action="append", help="more models for the same rows; repeatable")
    add("--append", metavar="FILE", action="append", help="more rows, such as another month; repeatable")
    add("--id", metavar="COL", help="the column that files are joined on")
    add("--by-row-order", action="store_true", default=None, help="join files by row order")


def _add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("choices").add_argument
    add(
        "--threshold",
        metavar="X",
        type=types.parse_threshold,
        action="append",
        help="one for all models, or one for each",
    )
    rule_names = ", ".join(f"{name}=X" if record.default_target else name for name, record in RULES.items())
    add("--best-for", metavar="RULE", type=types.parse_rule, help=f"choose the threshold: {rule_names}")
    add("--rank-by", metavar="KEY", help="the metric on which models are compared")
    add(
        "--prevalence",
        metavar="P",
        type=types.parse_prevalence,
        help="give predictive values at this share of positives too",
    )
    add("--class-order", metavar="A,B,C", type=parse_name_list, help="the order of the classes, for weighted kappa")
    add("--beta", metavar="B", type=types.parse_positive_number)
    add("--cost-fp", metavar="X", type=types.parse_positive_number, help="the cost of a false positive")
    add("--cost-fn", metavar="X", type=types.parse_positive_number, help="the cost of a false negative")
    add("--bands", dest="edges", metavar="A,B,C", type=types.parse_edges, help="band edges, for PSI too")
    add("--tolerance", metavar="X", type=types.parse_positive_number, help="of a regression's errors")
    add(
        "--bootstrap",
        dest="resamples",
        metavar="N",
        type=types.parse_resample_count,
        nargs="?",
        const=DEFAULT_RESAMPLE_COUNT,
        help="resample for the intervals that have no formula",
    )
    add("--analysis", metavar="FILE", type=Path, help="apply a saved analysis to FILE")


def _add_lending_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("lending").add_argument
    add(
        "--review-threshold",
        metavar="X",
        type=types.parse_threshold,
        action="append",
        help="review from here to --threshold",
    )
    add("--margin", metavar="X", type=types.parse_positive_number, help="what an approved good earns, such as 8%%")
    add("--loss-rate", metavar="X", type=types.parse_positive_number, help="what an approved bad loses, such as 60%%")
    add(
        "--table-bands",
        metavar="BANDS",
        type=types.parse_table_bands,
        help="10, 20, 10-equal, 20-equal or edges; not for PSI",
    )
    add(
        "--grade-order",
        dest="orders",
        metavar="[COL=]A,B,C",
        type=types.parse_grade_order,
        action="append",
        default=[],
        help="grades from the best; repeatable",
    )
    add(
        "--migration",
        metavar="START,END",
        type=parse_name_list,
        help="the two periods between which grades are followed",
    )
    add(
        "--limit",
        dest="levels",
        metavar="CHECK=AMBER,RED",
        type=types.parse_limit,
        action="append",
        help=f"the levels of one of {', '.join(check.key for check in ALERT_RULES)}; repeatable",
    )
    add("--fail-on", choices=["amber", "red"], help="exit with status 3 on a light of this colour, or worse")


def _add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--metrics", metavar="KEY,KEY", type=types.parse_metric_keys, default=[], help="only these, without intervals")
    add("--format", choices=["text", "json"], default="text")
    add(
        "--out",
        metavar="PATH",
        type=Path,
        action="append",
        default=[],
        help="a report: .pdf .docx .html .xlsx .png .svg; repeatable",
    )
    add("--rows-out", metavar="PATH", type=Path, help="every row with its decision: .csv .xlsx")
    add("--save-analysis", metavar="PATH", type=Path, help="the settings, frozen; with --analysis, adds to the history")
    add("--month", metavar="YYYY-MM", type=types.parse_month, help="the history's month for a file without dates")
    add("--update-settings", action="store_true", help="when adding to a history, also store this run's options")
    add("--replace-reference", action="store_true", help="freeze this data in place of the saved reference")

    add = parser.add_argument_group("report").add_argument
    add("--outline", choices=get_args(OutlineKey), help="by default, the one that suits the data")
    add("--appendices", action=argparse.BooleanOptionalAction, help="further detail, and the other models' tables")
    add("--template", metavar="FILE", help="a .docx whose styles, header and footer a Word report takes")
    add("--title", metavar="TEXT")
    for name in ("model-name", "model-version", "outcome-definition", "author", "reviewer", "approver", "opinion"):
        add(f"--{name}", metavar="TEXT")
    add("--notes", metavar="TEXT")
    add("--report-segments", dest="segment_columns", metavar="COL", action="append", help="a further table; repeatable")
    add(
        "--omit",
        dest="omitted",
        metavar="SECTION",
        action="append",
        type=types.parse_section,
        help="leave a section out; repeatable",
    )
    add("--active-model", dest="model", metavar="NAME", help="the model that leads (one page: by default the best)")
    add("--language", choices=list(LANGUAGES))
    add(
        "--decimal-places",
        dest="decimals",
        type=int,
        choices=range(MIN_DECIMALS, MAX_DECIMALS + 1),
        help=f"of the metrics in text and reports (default: {DEFAULT_DECIMALS})",
    )
    add(
        "--vocabulary",
        choices=get_args(Domain),
        help="the field's terms and content (default: guessed from the columns)",
    )


def _add_figure_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("figures").add_argument
    add("--slide", metavar="PATH", type=Path, help="the one-page summary as a 16:9 slide: .png .tif .svg .pdf")
    add(
        "--figure",
        metavar="CHART=PATH",
        type=types.parse_chart_and_path,
        action="append",
        default=[],
        help="a chart, such as roc, as .png .tif .svg .pdf, or its points as .csv; repeatable",
    )
    add("--figure-preset", choices=list(PRESETS), default="column")
    for key, unit in {"width": "MM", "height": "MM", "dpi": "N", "text_size": "POINTS"}.items():
        add(f"--figure-{key.replace('_', '-')}", metavar=unit, type=types.build_range_parser(*SIZE_LIMITS[key]))
    for text in ("title", "x-label", "y-label"):
        add(f"--figure-{text}", metavar="TEXT")
    add("--figure-name", metavar="SERIES=NAME", type=types.parse_pair, action="append", default=[], help="repeatable")
    add("--figure-without", choices=["areas", "marker", "square"], action="append", default=[], help="repeatable")
    add("--figure-grey", action="store_true", help="greyscale, with patterned lines")


def _build_parser() -> argparse.ArgumentParser:
    parser = ArgumentParser(
        "scorelens evaluate",
        description="Evaluate a file of outcomes and predictions. What is left out is inferred.",
        allow_abbrev=False,
    )
    parser.add_argument("file", metavar="FILE", help="a table, a folder of part files, or a saved analysis")
    for add_options in (
        _add_column_options,
        _add_grouping_options,
        _add_file_options,
        _add_evaluation_options,
        _add_lending_options,
        add_strategy_options,
        _add_output_options,
        _add_figure_options,
    ):
        add_options(parser)
    return parser


def is_report_or_figure_requested(options: argparse.Namespace) -> bool:
    return bool(options.out or options.figure or options.slide)


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    joined_arguments: list[str] = []
    for argument in arguments:
        # argparse would mistake a value such as -1,0,1 or -1e-3 for an option.
        if re.match(r"-\.?\d", argument) and joined_arguments and re.fullmatch(r"--[\w-]+", joined_arguments[-1]):
            joined_arguments[-1] += f"={argument}"
        else:
            joined_arguments.append(argument)
    return _build_parser().parse_args(joined_arguments)
