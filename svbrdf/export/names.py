"""A material's name, made fit for file systems and for the formats' identifiers."""

import hashlib
import re
import unicodedata


def printable(name: str) -> str:
    """Without control characters, or the lone surrogates that stand for bytes that are not UTF-8."""
    unfit = ("Cc", "Cs", "Cn", "Zl", "Zp")
    return "".join("_" if unicodedata.category(letter) in unfit else letter for letter in name)


def file_stem(name: str) -> str:
    """Without what Windows forbids, or what USD and MaterialX take for a token inside a path."""
    stem = re.sub(r'[<>:"/\\|?*@`\[\]{}]', "_", printable(name))
    # Most file systems allow 255 bytes, and the longest ending needs some of them.
    return stem.encode()[:200].decode(errors="ignore").strip(". ") or "material"


def identifier(name: str) -> str:
    """ASCII letters, digits and underscores, with no digit first."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    word = re.sub(r"\W+", "_", plain).strip("_") or "material"
    return f"material_{word}" if word[0].isdigit() else word


def distinct_identifier(name: str) -> str:
    """For programs that keep all materials under their names: a name that had to change gets a digest of itself."""
    word = identifier(name)
    digest = hashlib.sha256(unicodedata.normalize("NFC", printable(name)).encode()).hexdigest()
    return word if word == name else f"{word}_{digest[:6]}"
