"""g++ accepts much that MetaEditor does not. These checks keep the kit out of that part of C++."""

import re

import pytest

from tests.metatrader.program import sources

STRUCTURES = r"(?:Mql|Barcast)[A-Z]\w+|Watch"
NOT_MQL5 = {
    r"::|->|\]\s*\(|\b(?:auto|nullptr|constexpr|using|inline|unsigned|goto|try)\b": "auto x = 1;",
    r"\b(?:Array|Value|call|critical|units|items|utf8)\b": "text.units.size();",
    r"\b(?:color|group|pack|sinput|matrix|vector|complex|export|interface)\b": "int group = 1;",
    r"\b(?:Digits|Point|Period|Symbol|Bars|_[A-Z]\w+)\b(?!\()": "int Digits = 5;",
    r"\b(?:and|or|not|xor|signed|typedef|static_cast|long long)\b": "if(a and b)",
    r"^#\s*(?:if|elif|pragma|error)\b": "#pragma once",
    r"\bfor\s*\([^;()]*:": "for(int x : xs)",
    r"^\s*(?:const )?\w+ &\w+ =": "Watch &watch = g_watches[0];",
    rf"[(,]\s*(?:const )?(?:{STRUCTURES}) \w+[,)]": "void F(MqlTick tick)",
    rf"^\s*(?:{STRUCTURES}) \w+\(": "BarcastOrder F()",
    r"[(,]\s*(?:const )?\w+ \w+\[\]": "void F(double prices[])",
    r"^\s*\w+ m_\w+\s*[={]": "int m_at = 0;",
}
"""Patterns, each with a line that it forbids."""


def code_of(path):
    return re.sub(r"""'(?:\\.|.)'|"(?:\\.|[^"\\])*"|//.*""", '""', path.read_text(encoding="ascii"))


@pytest.mark.parametrize("pattern", NOT_MQL5, ids=NOT_MQL5.values())
def test_the_kit_has_nothing_like(pattern):
    assert re.search(pattern, NOT_MQL5[pattern])
    found = {path.name: re.findall(pattern, code_of(path), re.MULTILINE) for path in sources()}
    assert len(found) > 5
    assert {name: matches for name, matches in found.items() if matches} == {}


def test_each_inputs_label_fits_the_terminals_dialog():
    text = "".join(path.read_text(encoding="ascii") for path in sources())
    assert max(len(label) for label in re.findall(r"^input .*; +// (.*)", text, re.MULTILINE)) <= 63
