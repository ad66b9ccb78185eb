"""The tables in Markdown and LaTeX. Whatever a name holds, it comes out as text."""

import re
import unicodedata
from collections.abc import Sequence

from nadirlab.study.analysis import Analysis
from nadirlab.study.report import wording
from nadirlab.study.report.tables import Table

_LONG_NAME = 24  # bytes; a longer one would push a LaTeX table off the page
_MARKDOWN_SIGNS = re.compile(r"[\\`*_|$~#]|(?<=\])[(\[:]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[*-`"},  # no optional argument after \\, no ligature
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\fontencoding{T1}\selectfont\textquotedbl}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "–": "--",
}
_LATEX_OPENING = r"""% \input this file into a document that loads booktabs, or compile it as it is.
\def\nadirend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs}
  \def\nadirend{\end{document}}\begin{document}
\fi
"""
# pdfLaTeX stops at a letter that it has no font for, so that one is shown by its code.
_LATEX_LETTERS = r"""\providecommand\nadirchar[2]{\ifdefined\Umathchar#1\else
  \ifcsname u8:\detokenize{#1}\endcsname{\fontencoding{T1}\selectfont#1}\else[U+#2]\fi\fi}
"""


def markdown(analysis: Analysis, tables: Sequence[Table]) -> str:
    results = analysis.results
    parts = [f"# {_markdown(results.manifest.name)}"]
    parts += [f"> **{_markdown(warning)}**" for warning in wording.warnings(results)]
    if analysis.headline:
        parts.append(
            "\n".join(
                f"- **{_markdown(wording.verdict_lead(finding))}:** "
                + _markdown(wording.verdict(analysis, finding))
                for finding in analysis.headline
            )
        )
    parts.append(_markdown(wording.caption(results)))
    for table in filter(None, tables):
        rule = [":--" if i in table.words else "--:" for i in range(len(table.header))]
        header, *rows = ([_markdown(cell) for cell in row] for row in (table.header, *table.rows))
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        parts += [f"## {_markdown(table.title)}", grid, _markdown(table.note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(analysis: Analysis, tables: Sequence[Table]) -> str:
    caption = wording.caption(analysis.results)
    warnings = [text for text in wording.warnings(analysis.results) if text not in caption]
    body = "\n".join(_latex_table(table, [*warnings, caption]) for table in filter(None, tables))
    letters = _LATEX_LETTERS if r"\nadirchar" in body else ""
    return f"{_LATEX_OPENING}{letters}\n{body}\n\\nadirend\n"


def _latex_table(table: Table, context: Sequence[str]) -> str:
    """Each caption is whole, since a paper may take one table alone."""

    def line(row: Sequence[str]) -> str:
        cells = [_latex(c) if i in table.words else _latex_number(c) for i, c in enumerate(row)]
        if len(row[0].encode()) > _LONG_NAME:
            breakable = re.sub(r"[+.=]", r"\g<0>\\allowbreak{}", cells[0])
            cells[0] = rf"\parbox[t]{{12em}}{{\raggedright {breakable}\strut}}"
        return " & ".join(cells) + r" \\"

    columns = "".join("l" if i in table.words else "r" for i in range(len(table.header)))
    caption = " ".join([f"{table.title}.", table.note, *context])
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{_latex(caption)}}}\smallskip",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _one_line(text)).translate(_ENTITIES)


def _latex(text: str) -> str:
    return "".join(
        _LATEX_SIGNS.get(c, c if c.isascii() else rf"\nadirchar{{{c}}}{{{ord(c):04X}}}")
        for c in unicodedata.normalize("NFC", _one_line(text))
    )


def _latex_number(text: str) -> str:
    return _latex(text).replace("{-}", "$-$").replace("{[}", "[")


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
