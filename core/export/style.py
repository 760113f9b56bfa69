"""The colours of exported documents."""

from core.settings.evaluation_config import AlertLevel
from core.views.table import Table

TEXT_COLOUR, MUTED_COLOUR, BORDER_COLOUR, ACCENT_COLOUR = "#1d2733", "#5d6875", "#dde2e8", "#2878bd"
PANEL_COLOUR, WARNING_COLOUR = "#f3f6f9", "#fdf0d9"
_BLUE, _ORANGE = (40, 120, 189), (224, 120, 40)
_MAX_TINT = 0.6  # The default text colour would be hard to read on a darker shade.
# The text colour and the background of each level that has a colour.
_STATUS_COLOURS = {
    AlertLevel.GREEN: ("#1e7a46", "#e6f4ec"),
    AlertLevel.AMBER: ("#a86400", WARNING_COLOUR),
    AlertLevel.RED: ("#c0271d", "#fbe7e5"),
}
_ALARM_BULLETS = {AlertLevel.AMBER: "▲", AlertLevel.RED: "■"}


def get_status_colours(level: AlertLevel) -> tuple[str, str]:
    """Return the text colour and the background colour of `level`."""
    return _STATUS_COLOURS.get(level, (MUTED_COLOUR, PANEL_COLOUR))


def get_bullet(alarm_level: AlertLevel | None) -> tuple[str, str]:
    """Return the character and the colour of a list item's bullet. `alarm_level` is None for a plain item."""
    if alarm_level is None:
        return "•", ACCENT_COLOUR
    return _ALARM_BULLETS[alarm_level], get_status_colours(alarm_level)[0]


def compute_shade_colour(intensity: float, is_blue: bool, background: tuple[int, int, int] = (255, 255, 255)) -> str:
    """Return the hex colour of `background` blended towards blue or orange by `intensity`, from 0 to 1."""
    pairs = zip(background, _BLUE if is_blue else _ORANGE, strict=True)
    return "#" + bytes(round(base + (tint - base) * _MAX_TINT * intensity) for base, tint in pairs).hex()


def get_cell_background(table: Table, row_index: int, column_index: int) -> str | None:
    """Return the cell's shading colour, the warning colour for a flagged row, or None."""
    if (shading := table.shades.get((row_index, column_index))) and shading.intensity:
        return compute_shade_colour(*shading)
    return WARNING_COLOUR if row_index in table.warning_rows else None
