"""A repository's origin, in a form that is the same for every way of cloning it."""

import re

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\s*\](.*)')
_URL_ENTRY = re.compile(r'(?i)\s*url\s*=((?:"(?:[^"\\]|\\.)*"|\\.|[^"#;\\])*)')
_URL = re.compile(r"(?i)[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^\]]*\]|[^/:]*)(?::\d*)?(.*)")
_SCP = re.compile(r"(?:[^/]*@)?([^/:]+):(.*)")


def read_origin(git_config: str) -> str | None:
    """The first `remote.origin.url`. Asking git would cost more than the rest of a hook."""
    in_origin = False
    for line in git_config.splitlines():
        if section := _SECTION.match(line):
            name, subsection, line = section.groups()
            in_origin = (name.lower(), subsection) in (("remote", "origin"), ("remote.origin", None))
        if in_origin and (entry := _URL_ENTRY.match(line)):
            return re.sub(r'\\(.)|"', lambda match: match[1] or "", entry[1].strip()) or None
    return None


def local_path(url: str) -> str | None:
    if url.lower().startswith("file://"):
        return url[len("file://") :]
    return None if _URL.match(url) or _SCP.match(url) else url


def normalize(url: str) -> str:
    """`host/owner/name`, with no scheme, credentials, port, `.git` or capitals. A local path stays a path."""
    url = url.strip()
    if (path := local_path(url)) is None and (remote := _URL.match(url) or _SCP.match(url)):
        path = f"{remote[1]}/{remote[2].lstrip('/')}"
    path = (path or url).rstrip("/").removesuffix(".git").rstrip("/")
    return path if path.startswith("/") else path.lower()
