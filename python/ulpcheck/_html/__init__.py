"""The report as one self-contained page."""

from ulpcheck._html.page import PageBuilder
from ulpcheck._html.report import HtmlReport, html_report

__all__ = ["HtmlReport", "PageBuilder", "html_report"]
