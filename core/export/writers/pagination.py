"""Split a vertical sequence of unbreakable boxes into pages."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import cast


@dataclass(frozen=True)
class PageBox:
    """An unbreakable horizontal piece of a page, such as a paragraph or a table row."""

    height: float
    _: KW_ONLY
    keep_with_next: bool = False
    starts_page: bool = False
    header: PageBox | None = None  # Repeated above this box if it is the first on a page.
    section_heading: str = ""  # The heading of the section that this box starts, if any.

    @property
    def is_spacer(self) -> bool:
        """Whether the box is dropped at the top of a page."""
        return False


def paginate[Box: PageBox](boxes: Sequence[Box], height: float) -> list[list[Box]]:
    """Split `boxes` into pages of `height`, honouring `keep_with_next` and repeating table headers."""
    pages: list[list[Box]] = [[]]
    used_height = 0.0
    for index, box in enumerate(boxes):
        group_end = next(
            (next_index for next_index in range(index, len(boxes)) if not boxes[next_index].keep_with_next), index
        )
        required_height = sum(grouped_box.height for grouped_box in boxes[index : group_end + 1])
        # Keeping such a tall group together would leave most of a page empty.
        if required_height >= 0.6 * height:
            required_height = box.height
        if pages[-1] and (box.starts_page or used_height + required_height > height):
            pages.append([cast(Box, box.header)] if box.header else [])
            used_height = sum(header.height for header in pages[-1])
        if not box.is_spacer or pages[-1]:
            pages[-1].append(box)
            used_height += box.height
    return [page for page in pages if page]


def get_section_page_numbers(pages: Sequence[Sequence[PageBox]]) -> dict[str, int]:
    """Return the number of the page on which each section starts, by its heading."""
    return {box.section_heading: number for number, page in enumerate(pages, 1) for box in page if box.section_heading}
