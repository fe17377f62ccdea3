"""The citable numbers as LaTeX macros, as Quarto variables, and as a table of their keys."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import resources

from sim.exporting.numbers import Entry
from sim.freezing.exported import SECTION_BREAK
from sim.output.tex_text import PREAMBLE, escaped
from sim.output.text import csv_text, printable

NUMBERS, VARIABLES = "numbers.tex", "_variables.yml"
_STUDY = re.compile(r"% The frozen numbers of the study (.*), written by trajsim export")
_UNSAFE_IN_A_MACRO = re.compile(r"[%#&$~\\{}\x00-\x1f\x7f-\xa0]|\^(?=\^)|(?<= ) |^ | $")
_IN_WORDS = {"^": "_", "@": "_at_", "+": "plus", "<": "under", " - ": "_minus_"}
# Pandoc reads more as markup than report.md's readers do: superscripts, citations and dashes.
_MARKDOWN = re.compile(r"""[\\`*_{}\[\]<>#|$&~^@"']|(?<=-)-|^[-+](?!\d)|(?<=\d)[.)](?= |$)""")
_FIELDS_THAT_ARE_DATA = ("raw", "rawlow", "rawhigh")


def latex_key(key: str) -> str:
    """The key itself, with a hyphen for each character that a macro's argument cannot carry."""
    return _UNSAFE_IN_A_MACRO.sub("-", key)


def quarto_key(key: str) -> str:
    """Letters, digits and underscores, since a dot would nest and a space would end it."""
    for symbol, word in _IN_WORDS.items():
        key = key.replace(symbol, word)
    key = re.sub(r"[^A-Za-z0-9]+", "_", key).strip("_")
    is_number = re.fullmatch(r"\d+(e\d+)?|0x[0-9a-f]+", key, re.IGNORECASE)
    return f"n{key}" if is_number else key  # Quarto takes a number for a place in a list


def quarto_scope(study: str) -> str:
    """What a study's variables start with, if it is not the first in its folder."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", study):
        return f"study_{study}"
    return f"study_{quarto_key(study)}_{_short_hash(study)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def _distinct(entries: Sequence[Entry], key_of: Callable[[str], str]) -> list[str]:
    """Keys that would clash end in a hash of their names, so that none cites another's number."""
    keys = [key_of(entry.key) for entry in entries]
    counts = Counter((entry.group, key) for entry, key in zip(entries, keys, strict=True))
    distinct = []
    for entry, key in zip(entries, keys, strict=True):
        if key and (counts[entry.group, key] == 1 or key == entry.key):
            distinct.append(key)
        else:
            distinct.append(f"{key}_{_short_hash(entry.key)}")
    return distinct


def latex(study: str, fingerprint: str, entries: Sequence[Entry]) -> str:
    macros = resources.files("sim.exporting").joinpath("macros.tex").read_text(encoding="utf-8")
    name = latex_key(study)
    lines = [
        f"% The frozen numbers of the study {name}, written by trajsim export.",
        f"% Fingerprint: {fingerprint}",
        PREAMBLE + macros,
        rf"\simbeginstudy{{{name}}}{{{fingerprint}}}",
    ]
    keyed = list(zip(entries, _distinct(entries, latex_key), strict=True))
    in_capitals = Counter((entry.group, key.upper()) for entry, key in keyed)
    for entry, key in keyed:
        # In capitals, one of two names that differ only in case would cite the other's number.
        define = "simdefinetoo" if in_capitals[entry.group, key.upper()] == 1 else "simdefine"
        for field, text in entry.fields.items():
            shown = text if field in _FIELDS_THAT_ARE_DATA else escaped(text)
            lines.append(rf"\{define}{{{field}}}{{{key}}}{{{shown}}}")
    return "\n".join(lines) + "\n"


def study_of(numbers: str) -> str | None:
    """Whose numbers.tex this is."""
    found = _STUDY.match(numbers)
    return found[1] if found else None


def quarto(fingerprint: str, entries: Sequence[Entry], scope: str = "") -> str:
    """One study's section of _variables.yml.

    Quarto reads each value as Markdown. A JSON string is a YAML one too.
    """
    by_field: dict[str, list[str]] = {}
    for entry, key in zip(entries, _distinct(entries, quarto_key), strict=True):
        for field, text in entry.fields.items():
            value = json.dumps(_MARKDOWN.sub(r"\\\g<0>", printable(text)), ensure_ascii=False)
            by_field.setdefault(field, []).append(f'  "{key}": {value}')
    lines = [line for field, values in by_field.items() for line in (f"{field}:", *values)]
    title = "# Frozen numbers, written by trajsim export."
    if scope:
        title = f"# Frozen numbers under {scope}, written by trajsim export."
        lines = [f"{scope}:", *(f"  {line}" for line in lines)]
    return "\n".join([title, f"# Fingerprint: {fingerprint}", *lines])


def with_section(variables: str, section: str) -> str:
    """_variables.yml, with this section in place of the one that has the same first line."""
    sections = [*variables.strip().split(SECTION_BREAK), section]
    by_title = {each.partition("\n")[0]: each for each in sections if each}
    return SECTION_BREAK.join(by_title.values()) + "\n"


def key_table(entries: Sequence[Entry], guest: str | None = None) -> str:
    """A row for each thing that can be cited. A `guest` study shares its folder, and is named."""
    study, scope = (f"[{latex_key(guest)}]", f"{quarto_scope(guest)}.") if guest else ("", "")
    keys = zip(entries, _distinct(entries, latex_key), _distinct(entries, quarto_key), strict=True)
    rows = [
        (
            entry.key,
            field,
            text,
            rf"\sim{field}{study}{{{in_latex}}}",
            f"{{{{< var {scope}{field}.{name} >}}}}",
        )
        for entry, in_latex, name in keys
        for field, text in entry.fields.items()
    ]
    return csv_text(("name", "field", "text", "latex", "quarto"), rows)
