"""g++ accepts much that MetaEditor does not. These checks keep the kit out of that part of C++."""

import re

import pytest

from tests.metatrader.program import sources

STRUCTURES = r"(?:Mql|Barcast)[A-Z]\w+|Watch"
NOT_MQL5 = {
    "C++ syntax": r"::|->|\[\s*[&=]?\s*\]\s*\(|\b(?:auto|nullptr|constexpr|using|inline|unsigned|goto|try)\b",
    "a name from the stand-ins": r"\b(?:Array|Value|call|critical|units|items|utf8)\b",
    "a word that MQL5 reserves": r"\b(?:color|group|pack|sinput|matrix|vector|complex|export|interface)\b",
    "a range-based loop": r"\bfor\s*\([^;()]*:",
    "a reference that is no parameter": r"^\s*(?:const )?\w+ &\w+ =",
    "a structure passed by value": rf"[(,]\s*(?:const )?(?:{STRUCTURES}) \w+[,)]",
    "a structure returned": rf"^\s*(?:{STRUCTURES}) \w+\(",
    "an array passed by value": r"[(,]\s*(?:const )?\w+ \w+\[\]",
    "a member with an initial value": r"^\s*\w+ m_\w+\s*[={]",
}


def code_of(path):
    return re.sub(r"""'(?:\\.|.)'|"(?:\\.|[^"\\])*"|//.*""", '""', path.read_text(encoding="ascii"))


@pytest.mark.parametrize("fault", NOT_MQL5)
def test_the_kit_has_none_of(fault):
    found = {path.name: re.findall(NOT_MQL5[fault], code_of(path), re.MULTILINE) for path in sources()}
    assert len(found) > 5
    assert {name: matches for name, matches in found.items() if matches} == {}


def test_each_inputs_label_fits_the_terminals_dialog():
    text = "".join(path.read_text(encoding="ascii") for path in sources())
    assert max(len(label) for label in re.findall(r"^input .*; +// (.*)", text, re.MULTILINE)) <= 63
