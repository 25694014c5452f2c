"""Taking credentials out of a line that other agents will read. In doubt, it removes."""

import re

MARK = "[redacted]"

_NAME = (
    r"[\w.-]{0,40}(?:passw(?:or)?d|passphrase|pwd|pass|secret|token|credentials?|(?:api|access|private)[ _-]?key|_key)"
)
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|`[^`]*`?|[^\s,;]+)"""
_ODD_VALUE = r"""(?:"[^"]*"|'[^']*'|`[^`]*`|(?=\S*[\d!@#$%^&*])\S{6,})"""

# In each, the first group is kept and the rest of the match goes.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"()-----BEGIN [A-Z ]+-----.*",
        r"(://)(?:[^\s/]+|[^\s:/]+:(?!\d+/)\S+)(?=@)",
        rf"(?i)(\b{_NAME}(?:\s+\S+){{1,4}}?(?:\s+is|\s*[:=])\s+)(?!#\d+\b|[\d.]+\b){_ODD_VALUE}",
        r"(\b(?:mysql\w*|mariadb|sshpass)\b.{0,100}?\s-p ?)\S+",
        r"(?i)(hooks\.slack\.com/|discord(?:app)?\.com/api/webhooks/)\S+",
        r"(?i)([?&](?:sig|signature|key|code|auth)=)[^\s&]+",
        r"(?i)(\bauthorization:\s*(?:\w+\s+)?|\bcookie:\s*)\S+",
        rf"(?i)(\b(?:bearer|basic)\s+){_ODD_VALUE}",
        rf"""(?i)(\b{_NAME}\w{{0,20}}["']?\s*=>?\s*|\b{_NAME}["']\s*:\s*|--{_NAME}\s+){_VALUE}""",
        rf"(?i)(\b[\w.-]{{0,40}}(?:passw(?:or)?d|passphrase|secret|api[ _-]?key)\s*:\s*){_VALUE}",
        rf"(?i)(\b(?:{_NAME}|key)(?:\s*:\s*|\s+is\s+|\s+to\s+|\s+))(?!#\d+\b|\S+[./][a-z]{{1,4}}\b){_ODD_VALUE}",
        r"(\s(?:-u|--user)\s+[^\s:]+:)\S+",
        r"()\b(?:[sr]k[-_]|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|npm_|pypi-|hf_|ya29\.|SG\.)[\w.-]{12,}",
        r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{20,}|eyJ[\w-]{6,}\.[\w.-]{6,})",
    )
]
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_=-]{20,}")
_CHARACTER_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")


def redact(line: str) -> str:
    for pattern in _PATTERNS:
        line = pattern.sub(lambda match: match[1] + MARK, line)
    return _LONG_WORD.sub(lambda match: MARK if _looks_random(match[0]) else match[0], line)


def _looks_random(word: str) -> bool:
    """Names and paths are made of words. A key changes between digits, capitals and small letters all the time."""
    runs = _CHARACTER_RUN.findall(word)
    if re.search(r"[0-9a-fA-F]{24}", word):
        return True
    return len(runs) >= 7 and sum(map(len, runs)) / len(runs) < 3.2 and any(map(str.isdigit, runs))
