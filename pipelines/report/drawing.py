"""What all figures share: colours, literal text, a page's size, and saving. None changes a global setting."""

import warnings
from functools import cache
from io import BytesIO
from textwrap import wrap
from typing import Any
from unicodedata import east_asian_width

from matplotlib import font_manager, rc_context
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator, ScalarFormatter

COLOURS = ("#0b5cad", "#d55e00", "#00875f", "#b0509a", "#8a6d00", "#3aa0d8", "#555555", "#b3122e")
GREY, AMBER = "#8a929c", "#f0b429"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
FIGURE_FORMATS = ("png", "svg", "pdf")
PAGE_INCHES, PAGE_POINTS = 4.7, 9.5  # on a phone's 366 px, that is text of 10.3 px

_CJK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Hiragino Sans",
    "PingFang SC",
    "Microsoft YaHei",
    "Yu Gothic",
)
_METADATA = {"png": ["Software"], "svg": ["Creator", "Date"], "pdf": ["Creator", "Producer", "CreationDate"]}
_FILLER = "\0"


def png(figure: Figure, dpi: int = 150) -> bytes:
    return saved(figure, "png", dpi)


def saved(figure: Figure, format: str, dpi: int = 300) -> bytes:
    """Text stays text: a browser draws any script, and a journal gets embedded TrueType."""
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "doselab", "pdf.fonttype": 42}
    with rc_context(settings), BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format=format, dpi=dpi, metadata=dict.fromkeys(_METADATA[format]))
        return buffer.getvalue()


def for_page(figure: Figure) -> Figure:
    """Narrow, with text of one size, so that it can be read on a phone."""
    figure.set_size_inches(PAGE_INCHES, min(figure.get_figheight(), 4.1))
    for axes in figure.axes:
        axes.tick_params(labelsize=PAGE_POINTS)
        if isinstance(locator := axes.xaxis.get_major_locator(), AutoLocator):
            locator.set_params(nbins=4 if max(map(abs, axes.get_xlim())) > 1e4 else 6)
    for text in figure.findobj(Text):
        text.set_fontsize(PAGE_POINTS)
    return figure


def readable_ticks(axis: Axis) -> None:
    """No offset in a corner, and millions as 600M. Call it once the data are drawn."""
    if max(map(abs, axis.get_data_interval())) >= 1e6:
        axis.set_major_formatter(lambda value, _: f"{value / 1e6:,.9g}M".replace("-", "−") if value else "0")
    else:
        axis.set_major_formatter(plain := ScalarFormatter(useOffset=False))
        plain.set_powerlimits((-5, 9))


def literal(text: str, width: int) -> dict[str, Any]:
    """The properties of a label that shows a user's text, with any installed font for the scripts in it."""
    fonts = {"fontfamily": ["sans-serif", *_installed_cjk_fonts()]} if any(map(_is_wide, text)) else {}
    return {"text": wrapped(text, width), **LITERAL, **fonts}


def wrapped(text: str, width: int) -> str:
    """A CJK character is two wide. An SVG cannot hold control characters, so they become spaces."""
    padded = "".join(c + _FILLER * _is_wide(c) if c.isprintable() else " " for c in text)
    return "\n".join(wrap(padded, width, max_lines=6, placeholder="…")).replace(_FILLER, "")


def _is_wide(character: str) -> bool:
    return east_asian_width(character) in "WF"


@cache
def _installed_cjk_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _CJK_FONTS if name in installed]
