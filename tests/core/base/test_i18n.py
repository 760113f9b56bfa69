import re
from string import Formatter

import polib
import pytest

from core.base.i18n import LANGUAGES, Glossary, LazyString, _, load_glossary, override_locale
from core.stats.metrics import FAMILY_BY_METRIC
from core.views.help import build_help_html
from scripts.update_translations import CATALOGUE_PATH, extract_messages

TRANSLATIONS = {entry.msgid: entry.msgstr for entry in polib.pofile(str(CATALOGUE_PATH)).translated_entries()}


def extract_placeholders(text):
    return {name for _literal, name, _format, _conversion in Formatter().parse(text) if name is not None}


def test_catalog_has_no_missing_or_obsolete_messages():
    assert sorted(TRANSLATIONS) == extract_messages()


def test_placeholders_match():
    assert [
        message for message, text in TRANSLATIONS.items() if extract_placeholders(message) != extract_placeholders(text)
    ] == []


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("domain", ["lending", "clinical"])
def test_glossary_has_no_unused_entries_and_keeps_placeholders(language, domain):
    domain_glossary = load_glossary(language, domain)
    general_messages = TRANSLATIONS if language == "zh" else {message: message for message in TRANSLATIONS}
    assert domain_glossary.messages.keys() - general_messages.keys() == set()
    for message, text in general_messages.items():
        # A domain verb such as "Reject" already names the outcome.
        assert extract_placeholders(domain_glossary.apply(message, text)) in (
            extract_placeholders(text),
            extract_placeholders(text) - {"outcome"},
        )
        assert not re.search(
            r"\b[Aa]n (bad|good|prevalence|case|reject)|\b[Aa] approv", domain_glossary.apply(message, text)
        )
    all_text = "\n".join(text for message, text in general_messages.items() if message not in domain_glossary.messages)
    assert [term for term in domain_glossary.terms if Glossary({term: "?"}, {}).apply("", all_text) == all_text] == []


def test_terms_match_whole_words_keep_case_and_skip_placeholders():
    domain_glossary = Glossary({"events": "bads", "flagged": "rejected", "not flagged": "approved"}, {})
    reworded = domain_glossary.apply("", "Events: {events}. It prevents n_events that is not flagged, or flagged.")
    assert reworded == "Bads: {events}. It prevents n_events that is approved, or rejected."


def test_glossary_is_not_applied_to_user_text():
    with override_locale("en", "lending"):
        assert (
            _("Flagged only by {challenger}", challenger="events flagged")
            == "Swap out: rejected only by events flagged"
        )
    assert _("Event rate") == "Event rate"


def test_chinese_has_a_space_beside_latin_and_none_beside_chinese():
    with override_locale("zh"):
        assert [_("{metric} by model", metric=name) for name in ("AUC", "准确率")] == ["各模型的 AUC", "各模型的准确率"]
        assert [_("Threshold of {model}", model=name) for name in ("pd", "A卡")] == ["pd 的阈值", "A卡的阈值"]


def test_lazy_string_is_translated_when_converted():
    text = LazyString("{metric}, macro", metric=LazyString("Recall"))
    with override_locale("zh"):
        assert str(text) == "召回率（宏平均）"
    assert str(text) == "Recall, macro"


def test_the_help_explains_every_metric():
    with override_locale("zh"):
        page = build_help_html()
        assert [metric.key for metric in FAMILY_BY_METRIC if str(metric.description) not in page] == []
