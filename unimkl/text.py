"""Text that the standard output can take, whatever its encoding."""

import re
import sys
import unicodedata

_PLAIN = {
    **{"α": "alpha", "β": "beta", "δ": "delta", "θ": "theta", "μ": "mu", "ξ": "xi", "φ": "phi"},
    **{"Θ": "Theta", "Ω": "Omega", "Σ": "sum", "∂": "d", "∞": "inf", "∘": "*", "ö": "oe"},
    **{"−": "-", "–": "-", "≤": "<=", "≥": ">=", "∈": " in ", "√": "sqrt ", "…": "...", "±": "+/-"},
    **{"‖": "||", "⟨": "<", "⟩": ">", "½": "(1/2)", "⅓": "(1/3)", "⅔": "(2/3)", "¼": "(1/4)"},
    "¾": "(3/4)",
}
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾"


def printable(text: str) -> str:
    """The text itself or, if printing it would fail, with its symbols spelt out."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = re.sub(f"[{_RAISED}]+", lambda m: "^" + unicodedata.normalize("NFKC", m[0]), text)
        text = text.translate(str.maketrans(_PLAIN))
        return text.encode(encoding, "backslashreplace").decode(encoding)
    return text
