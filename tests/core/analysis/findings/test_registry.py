"""The contracts between finding classes, the registry of detectors, the formatters and the manual."""

import weakref
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from core import RESOURCES_DIRECTORY
from core.analysis.findings import registry
from core.analysis.findings.finding import Finding, MetricFinding, Severity
from core.analysis.findings.registry import get_model_evaluator
from core.base.formatting import MetricValue
from core.export.json_report import serializer
from core.views.conclusions import build_overview_verdict
from core.views.findings import format_finding
from core.views.pages import PAGES
from core.views.summaries import build_report_summary
from tests.core.datasets import generate_regression_dataset, make_evaluator
from tests.core.views import helpers


def iter_subclasses(base_class):
    for subclass in base_class.__subclasses__():
        yield subclass
        yield from iter_subclasses(subclass)


FINDING_TYPES = [subclass for subclass in iter_subclasses(Finding) if not subclass.__subclasses__()]


@pytest.mark.parametrize("finding_type", FINDING_TYPES)
def test_each_finding_class_has_a_formatter_and_a_documented_kind(finding_type):
    assert finding_type in format_finding.registry
    pages = [RESOURCES_DIRECTORY.parent / "docs" / name for name in ("definitions.md", "command-line.md")]
    assert any(f"`{finding_type.kind}`" in page.read_text("utf-8") for page in pages)


def test_each_detector_names_existing_pages():
    page_keys = {page.key for page in PAGES.values()}
    assert {key for detector in registry.DETECTORS for key in detector.pages} <= page_keys


@pytest.mark.parametrize("page_key", ["cutoff", "calibration", "compare", "segments", "stability"])
def test_a_class_a_detector_and_a_formatter_are_enough_for_every_output(tmp_path, monkeypatch, page_key):
    @dataclass(frozen=True, kw_only=True)
    class ExampleFinding(MetricFinding):
        kind = "example"
        priority = 0

        value: MetricValue

    def detect_example(evaluator, model):
        group, metric = evaluator.selected_group, evaluator.task.primary_metric
        return [
            ExampleFinding(model=model, group=group, severity=Severity.WARNING, metric=metric, value=MetricValue(0.25))
        ]

    format_finding.register(ExampleFinding, lambda finding: f"Example for {finding.model}.")
    monkeypatch.setattr(registry, "DETECTORS", (*registry.DETECTORS, registry.Detector(detect_example, (page_key,))))
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"y": random.integers(2, size=200), "pd": random.random(200), "shop": ["a", "b"] * 100})
    evaluator = helpers.build_evaluator(tmp_path, frame, "--truth y --score pd --group shop")

    expected_text = "Example for pd."
    assert expected_text in PAGES[page_key].format_verdict(evaluator)
    assert expected_text in build_report_summary(evaluator)
    assert build_overview_verdict(evaluator).headline.text == expected_text
    (entry,) = (entry for entry in serializer._iter_finding_entries(evaluator) if entry["kind"] == "example")
    assert (entry["alarm"], entry["figures"], entry["text"]) == (True, {"value": 0.25}, expected_text)


def test_the_active_model_evaluator_is_freed_without_garbage_collection():
    evaluator = make_evaluator(generate_regression_dataset(0))
    assert get_model_evaluator(evaluator, evaluator.model) is evaluator
    weak_reference = weakref.ref(evaluator)
    del evaluator
    assert weak_reference() is None
