"""Follow docs/metatrader.md as a new user would, with the starter model."""

import re
import shlex
from pathlib import Path

from tests.metatrader.broker import Market
from tests.metatrader.desk import BARS, NOW, Desk, barcast
from tests.metatrader.program import KIT, compile_program
from tests.support.gateway import Gateway
from tests.support.processes import wait_until

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "metatrader.md").read_text(encoding="utf-8")
REFERENCE = (DOCS / "metatrader-reference.md").read_text(encoding="utf-8")


def test_the_page_leads_from_an_export_to_the_tester_and_a_live_ea(programs, tmp_path, monkeypatch):
    commands = [shlex.split(line) for line in re.findall(r"^\$ barcast (.*)", PAGE, re.MULTILINE)]
    (serve,) = [words for words in commands if words[0] == "serve"]
    monkeypatch.setenv("BARCAST_DATA_DIR", str(tmp_path / "data"))
    with Gateway(*serve[1:]) as gateway:
        desk = Desk(programs, tmp_path, {"EURUSD": Market(BARS)}, gateway.url)
        desk.set_up(None, NOW)
        desk.key_file.unlink()
        try:
            for index in range(50, NOW, 4):
                desk.mark(index, BARS.close[index] > BARS.close[index - 41])
            desk.export(NOW + 20)
            monkeypatch.chdir(desk.folder)
            printed = "".join(barcast(*words) for words in commands if words != serve)
            assert re.search(r"^Clock +mt5.*^Edge ", printed, re.MULTILINE | re.DOTALL)
            assert all(
                Path(name).exists() for name in re.findall(r"`((?:replay-|EURUSD-)[\w-]+\.csv)`", PAGE)
            )

            desk.tester = True
            expert = desk.attach("BarcastEA")
            desk.run(expert, range(NOW, NOW + 20))
            expert.fire("OnDeinit")
            assert desk.said("barcast replayed 20 bars; 0 more")

            desk.tester = False
            desk.broker.open_bar(NOW + 20)
            desk.load("BarcastSelfTest", InpGateway=gateway.url).fire("OnStart")
            assert desk.said("self-test: 0 failed"), desk.log
            wait_until(lambda: "flag" in gateway.http.get("/models").text)
            desk.attach("BarcastEA", InpGateway=gateway.url, InpClock="mt5", InpPatternModel="flag").fire(
                "OnTimer"
            )
            assert re.search(
                r"trading is off\n.*samformer: .* signal \w+\n.*flag: .* pattern \d", desk.comment
            )
            assert len(desk.objects) > 5 * 24

            (example,) = re.findall(r"```cpp\n(.*?)```", REFERENCE, re.DOTALL)
            source = example.replace("http://127.0.0.1:8000", gateway.url)
            programs["Example"] = compile_program(programs["BarcastEA"].parent, "Example", source)
            desk.load("Example").fire("OnStart")
            assert desk.log[-1].startswith("Signal: ")
        finally:
            desk.crash()


def test_the_reference_lists_every_input_of_the_ea():
    source = (KIT / "Experts" / "Barcast" / "BarcastEA.mq5").read_text(encoding="ascii")
    documented = re.findall(r"^\| `(Inp\w+)`", REFERENCE, re.MULTILINE)
    assert documented == re.findall(r"^input \w+ +(\w+)", source, re.MULTILINE)
