"""Synchronize resources/translations/zh.po with the source: add new messages empty, drop obsolete ones."""

import ast
from pathlib import Path

import polib

ROOT = Path(__file__).resolve().parent.parent
CATALOGUE_PATH = ROOT / "resources" / "translations" / "zh.po"


def extract_messages() -> list[str]:
    """Return the sorted, unique string literals passed to `_` or `LazyString` in `core` and `gui`."""
    files = sorted(file for package in ("core", "gui") for file in (ROOT / package).rglob("*.py"))
    calls = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.Call))
    first_arguments = (
        call.args[0] for call in calls if isinstance(call.func, ast.Name) and call.func.id in ("_", "LazyString")
    )
    return sorted({str(message.value) for message in first_arguments if isinstance(message, ast.Constant)})


def main() -> None:
    translations = {entry.msgid: entry.msgstr for entry in polib.pofile(str(CATALOGUE_PATH))}
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.metadata = {"Language": "zh_CN", "Content-Type": "text/plain; charset=UTF-8"}
    catalogue.extend(
        polib.POEntry(msgid=message, msgstr=translations.get(message, "")) for message in extract_messages()
    )
    catalogue.save(str(CATALOGUE_PATH))
    print(f"Left to translate: {len(catalogue.untranslated_entries())}")


if __name__ == "__main__":
    main()
