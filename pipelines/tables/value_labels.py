"""The one rule for Stata, SPSS and R, where a number may stand for a label or for a missing answer."""

import re
from collections.abc import Mapping

import pandas as pd

from doselab.models.data.validation.cells import ROW, Cells, counted
from doselab.models.data.validation.names import Header
from doselab.models.data.validation.numerals import YES_NO
from doselab.pipelines.tables.request import ReadRequest, Table

Meanings = Mapping[float, str]

_NO_ANSWER = re.compile(
    r"\W*(\d+\W+)?((missing( data| value)?|refused|refusal|do(n.?t| not) know|dk|n/?a"
    r"|no (answer|response)|unknown|niu|inapp\w*|(refused|declined|prefer not) to (answer|say)"
    r"|not (applicable|answered|asked|ascertained|available|in universe|known|reported|stated))"
    r"\s*([/(,.].*)?)",
    re.IGNORECASE,
)


def labelled_table(frame: pd.DataFrame, labels: Mapping[str, Meanings], request: ReadRequest) -> Table:
    """Each column's labels are read by its role. Values that the file declares missing are already NaN."""
    header, notes = Header(frame.columns), list[str]()
    frame.index = pd.RangeIndex(1, len(frame) + 1, name=ROW)
    numbers, categories = header.resolve(request.numbers), header.resolve(request.labels)
    for name, meanings in labels.items():
        if meanings and name in frame and pd.api.types.is_numeric_dtype(frame[name]):
            plain = _without_numbering(meanings)
            frame[name] = _apply_labels(frame[name], plain, name in numbers, name in categories, notes)
    return Table(frame, notes)


def _without_numbering(meanings: Meanings) -> Meanings:
    """Labels like "1. Yes" and "[2] No" repeat their codes. "1.5 mg", "1-2 times" and "1 mg" do not."""
    words = "|".join(word for pair in YES_NO for word in pair if len(word) > 1)
    mark = rf"(\.(?!\d)|\s*[)\]=]|\s*:(?!\d)|\s+[-–](?!\s*\d)|-(?=[^\W\d])|(?=\s+({words})$))\s*(?=\S)"
    return {
        code: re.sub(rf"^[(\[]?0*{re.escape(f'{code:.15g}')}{mark}", "", text.strip(), flags=re.IGNORECASE)
        for code, text in meanings.items()
    }


def _apply_labels(
    codes: pd.Series, meanings: Meanings, number: bool, category: bool, notes: list[str]
) -> pd.Series:
    everything = sorted(codes.dropna().unique())
    unanswered = [code for code in everything if _NO_ANSWER.fullmatch(meanings.get(code, ""))]
    if set(everything) == {0, 1}:  # "Refused" is then the event itself
        unanswered = []
    present = [code for code in everything if code not in unanswered]
    used = {code: meanings[code].strip() for code in present if code in meanings}
    # As `encode` leaves them: the codes are ranks, and the labels hold the values.
    spelt_out = len(used) == len(present) > 0 and _are_values({text.lower() for text in used.values()})
    if not number and (category or (not spelt_out and 2 * len(used) > len(present))):
        texts = {code: meanings.get(code) or str(code) for code in everything}
        if len(set(texts.values())) < len(texts):
            texts = {code: f"{text} ({code:.15g})" for code, text in texts.items()}
        return codes.map(texts).astype("category")
    if unanswered:
        rows = counted(int(codes.isin(unanswered).sum()), "row")
        notes.append(f"{codes.name!r} is labelled as unanswered in {rows}, which was read as missing.")
        codes = codes.mask(codes.isin(unanswered))
    if spelt_out:
        return codes.map(used).astype("str")
    if used:
        _refuse_misleading_codes(codes, used, [code for code in present if code not in used])
        notes.append(f"{codes.name!r} has value labels, and was read as its numeric codes.")
    return codes


def _are_values(words: set[str]) -> bool:
    return any(words <= set(pair) for pair in YES_NO) or all(
        re.fullmatch(r"-?[\d.,]+", word) for word in words
    )


def _refuse_misleading_codes(codes: pd.Series, used: Meanings, plain: list[float]) -> None:
    for code, text in used.items():
        stated = [float(digits) for digits in re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))]
        if abs(code) in stated:
            continue
        if plain:
            flag = re.fullmatch(r"9+[6-9]", f"{code:.15g}") and code > max(plain) + 1
            misleading = bool(flag) or code < 0 <= min(plain)
        else:
            misleading = bool(stated) or (len(used) == 2 and set(used) != {0, 1})
        if misleading:
            Cells.of(str(codes.name), codes).refuse(
                (codes == code).to_numpy(),
                f"Its label is {text!r}, so the code is not the amount. Recode the column to the numbers "
                "meant (0 and 1 for two values), or to missing.",
            )
