"""Tell which trained symbol a broker's name stands for."""

from collections.abc import Collection, Mapping

_ACCOUNT_SUFFIXES = frozenset({"M", "MICRO", "MINI", "PRO", "ECN", "RAW"})


def match_symbol(sent: str, known: Collection[str], aliases: Mapping[str, str]) -> str | None:
    """`EURUSDm`, `EURUSD.a`, `#EURUSD` and `eurusd` are EURUSD. `EURUSDT` and `US300` are other markets.

    `known` and both sides of `aliases` are in upper case. An alias may carry a broker's suffix too.
    """
    if sent in known:
        return sent
    for name in sorted((*known, *aliases), key=len, reverse=True):
        if _is_decorated(sent, name) or _is_decorated(sent.lstrip("#.@_"), name):
            symbol = name if name in known else aliases[name]
            return symbol if symbol in known else None
    return None


def _is_decorated(sent: str, name: str) -> bool:
    stem, suffix = sent[: len(name)], sent[len(name) :]
    if stem.upper() != name:
        return False
    if not suffix or not suffix[0].isalnum() or suffix.upper() in _ACCOUNT_SUFFIXES:
        return True
    return stem == name and suffix[0].islower()
