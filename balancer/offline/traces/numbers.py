"""How a table spells its numbers, as SQL that reads them, giving NULL for anything else."""

import re
from collections.abc import Callable

from zonemesh.errors import InputError
from zonemesh.text import quoted

_SPACES = "[ \u00a0\u202f'’]"
_GROUPED = {
    ",": r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?",
    ".": r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?",
}
_SPACED = rf"[-+]?\d{{1,3}}({_SPACES}\d{{3}})+"
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")


def plain(text: str) -> str | None:
    """A number's text without padding or spaces between its digits; None if it is no number."""
    text = text.strip().replace("−", "-")
    text = re.sub(_SPACES, "", text) if re.match(_SPACED, text) else text
    return text if _NUMERIC.fullmatch(text) else None


def number_reader(positions: set[str], times: set[str], separator: str) -> Callable[[str], str]:
    """From a sample of cells, a function from a text column to the SQL for its value."""
    decimal, sure = _decimal_mark(_numbers(positions), _numbers(times), separator)
    group = "," if decimal == "." else "."
    grouped = rf"{_SPACED}(\{decimal}\d*)?" + (f"|{_GROUPED[group]}" if sure else "")

    def sql(column: str) -> str:
        text = f"replace(trim({column}, ' \t\u00a0'), '−', '-')"
        careful = f"""try_cast(replace(CASE
            WHEN regexp_full_match({text}, $${grouped}$$)
                THEN regexp_replace({text}, '[^-+0-9{decimal}]', '', 'g')
            WHEN NOT contains({column}, '{group}') THEN {text} END, ',', '.') AS DOUBLE)"""
        if decimal == ".":
            return f"coalesce(try_cast({column} AS DOUBLE), {careful})"
        quick = f"CASE WHEN NOT contains({column}, '.') THEN replace({column}, ',', '.') END"
        return f"coalesce(try_cast({quick} AS DOUBLE), {careful})"

    return sql


def _numbers(cells: set[str]) -> list[str]:
    return [number for cell in cells if (number := plain(cell))]


def _decimal_mark(positions: list[str], times: list[str], separator: str) -> tuple[str, bool]:
    """The decimal mark, and whether the cells prove it, so that the other mark groups digits."""
    numbers = positions + times
    proofs = {
        mark: [each for each in numbers if mark in each and not re.fullmatch(grouped, each)]
        for mark, grouped in _GROUPED.items()
    }
    if proofs[","] or proofs["."]:
        decimal = max(".,", key=lambda mark: len(proofs[mark]))
        return decimal, not (proofs[","] and proofs["."])
    # Every mark is followed by three digits. That is a fixed precision if no position lacks one.
    usual, other = ",." if separator == ";" else ".,"
    doubtful = sorted(each for each in numbers if other in each)
    if not doubtful:
        return usual if any(usual in each for each in numbers) else ".", False
    if separator != "," and all(other in each for each in positions):
        return other, False
    raise InputError(
        f"is {quoted(doubtful[0])} {doubtful[0].replace(other, '')} or "
        f"{doubtful[0].replace(other, ' point ')}? Save the numbers with a decimal point "
        "and no thousands separator, in a file split by commas"
    )
