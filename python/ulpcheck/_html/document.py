"""The frame of a page that works offline: its heading, style, scripts and data."""

import html
import json
from collections.abc import Iterable
from importlib import resources

from ulpcheck._base.words import plain

_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{verdict}</title>
<style>{style}</style>
</head>
<body>
<header><h1 class="{status}">{verdict}</h1>{remarks}</header>
<noscript><p>The tables and plots need JavaScript.</p></noscript>
<main></main>
<script type="application/json" id="tensors">[{tensors}]</script>
<script>{script}</script>
</body>
</html>"""


def document(
    verdict: str, passed: bool, remarks: Iterable[str], data: Iterable[str], scripts: Iterable[str]
) -> str:
    """Each entry of ``data`` is from :func:`embedded`. ``scripts`` names files of this folder."""
    files = resources.files(__package__)
    return _PAGE.format(
        verdict=_escaped(verdict),
        status="pass" if passed else "fail",
        remarks="".join(f"<p>{_escaped(line)}</p>" for line in remarks),
        tensors=",".join(data),
        style=(files / "page.css").read_text("utf-8"),
        script="".join((files / name).read_text("utf-8") for name in scripts),
    )


def embedded(entry: object) -> str:
    """As JSON with "<" escaped, so that a name cannot close the script element."""
    return json.dumps(entry, separators=(",", ":")).replace("<", "\\u003c")


def in_a_frame(page: str) -> str:
    """For a notebook."""
    style = "width: 100%; height: 900px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _escaped(line: str) -> str:
    return html.escape(plain(line[:50_000]))
